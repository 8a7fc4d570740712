package why

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kcheck-dev/kcheck/internal/cluster/live"
)

// The value of the Secret in the scene exit-1.
const password = "tr0ub4dor-and-3"

func shown(d *Diagnosis) string {
	var all strings.Builder
	for _, f := range d.Findings {
		fmt.Fprintln(&all, f.Message, f.Help, f.Unknown, f.Observed)
	}
	return all.String()
}

func TestLogsAreShownSafely(t *testing.T) {
	for line, hidden := range map[string]string{
		"using " + password:                                    password,
		"using tr0ub4\x1b[1mdor-and-3":                         "dor-and-3",
		"encoded dHIwdWI0ZG9yLWFuZC0z":                         "dHIwdWI0",
		strings.Repeat("x ", 146) + password:                   "tr0ub4",
		"dial mysql://root:p@ss@db/shop":                       "ss@db",
		`{"api_key": "MARKER one"}`:                            "MARKER",
		"DB_PASSWORD=MARKER":                                   "MARKER",
		"password: MARKER":                                     "MARKER",
		"Authorization: Bearer MARKERMARKER":                   "MARKER",
		"got eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.MARKER":       "MARKER",
		"-----BEGIN EC " + "PRIVATE KEY-----\nMARKER\ncut off": "MARKER",
		"title \x1b]0;x\a":                                     "\x1b",
		"back\rwards \u202e":                                   "\u202e",
	} {
		s := sceneNamed(t, "exit-1")
		for key := range s.logs {
			s.logs[key] = "starting\n" + line + "\n"
		}
		if text := shown(s.examine(t)); strings.Contains(text, hidden) || !strings.Contains(text, "starting") {
			t.Errorf("%q is shown as %q", line, text)
		}
	}
}

func TestMaskingOneSecretDoesNotUncoverAnother(t *testing.T) {
	for line, values := range map[string][]string{
		"token=MARKER":                       {"token"},
		"DB_PASSWORD=MARKER":                 {"WORD"},
		"Authorization: Bearer MARKERMARKER": {"Bearer"},
		"using overlapping-MARKER":           {"using overlapping", "ping-MARKER"},
		"password=two MARKER":                {"two MARKER"},
		"using MARKER\x1b[1m-end":            {"MARKER\x1b[1m-end"},
	} {
		s := sceneNamed(t, "exit-1")
		for i, value := range values {
			each[*corev1.Secret](s)[0].Data[fmt.Sprint("key", i)] = []byte(value)
		}
		for key := range s.logs {
			s.logs[key] = "starting\n" + line + "\n"
		}
		if text := shown(s.examine(t)); strings.Contains(text, "MARKER") || !strings.Contains(text, "starting") {
			t.Errorf("%q is shown as %q", line, text)
		}
	}
}

func TestALogIsWithheldUnlessItCanBeMasked(t *testing.T) {
	for _, resource := range []string{"secrets", "pods/log"} {
		s := sceneNamed(t, "exit-1")
		s.forbidden = []string{resource}
		d := s.examine(t)
		expect(t, d, "error CrashLoopBackOff container exit code 1.*kubectl logs")
		if text := shown(d); strings.Contains(text, "FATAL") || strings.Contains(text, password) || !strings.Contains(text, "you may not read "+resource) {
			t.Errorf("without %s: %s", resource, text)
		}
	}
}

func TestAProbesOutputIsMaskedToo(t *testing.T) {
	for _, forbidden := range [][]string{nil, {"secrets"}} {
		s := sceneNamed(t, "start-probe-command-missing")
		s.noRules, s.forbidden = true, forbidden
		s.put(each[*corev1.Secret](sceneNamed(t, "exit-1"))[0])
		secret := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "db"}}
		each[*corev1.Pod](s)[0].Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: secret}}
		for _, event := range each[*corev1.Event](s) {
			event.Message = "Readiness probe failed: login with " + password + " refused"
		}
		if text := shown(s.examine(t)); strings.Contains(text, password) || !strings.Contains(text, "Readiness probe failed") {
			t.Error(text)
		}
	}
}

func TestACommandMadeFromASecretIsNotQuoted(t *testing.T) {
	for _, forbidden := range [][]string{nil, {"secrets"}} {
		for variable, secret := range map[string]bool{"PASSWORD": true, "URL": true, "MODE": false} {
			s := sceneNamed(t, "start-command-one-string")
			s.noRules, s.forbidden = true, forbidden
			s.remove("Event")
			s.put(each[*corev1.Secret](sceneNamed(t, "exit-1"))[0])
			c := &each[*corev1.Pod](s)[0].Spec.Containers[0]
			c.Command, c.Env = []string{"login $(" + variable + ")"}, []corev1.EnvVar{
				{
					Name:      "PASSWORD",
					ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "db"}}},
				},
				{Name: "URL", Value: "$(PASSWORD)"},
				{Name: "MODE", Value: "quick"},
			}
			value := map[bool]string{true: password, false: "quick"}[secret]
			said := `exec: "login ` + value + `": executable file not found in $PATH`
			status := &each[*corev1.Pod](s)[0].Status.ContainerStatuses[0]
			status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "RunContainerError", Message: said}}
			d := s.examine(t)
			expect(t, d, "error CrashLoopBackOff container list item of its own")
			if text := shown(d); strings.Contains(text, value) == secret {
				t.Errorf("$(%s), forbidding %v: %s", variable, forbidden, text)
			}
		}
	}
}

func TestLiveLogsDropALineThatWasCut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s\n%s", r.URL, strings.Repeat("x", 256<<10))
	}))
	defer server.Close()
	client, err := live.NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	text, err := LiveLogs{client}.Tail(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}, "app", true, 7)
	if want := "/api/v1/namespaces/shop/pods/web/log?container=app&limitBytes=262144&previous=true&tailLines=7\n"; err != nil || text != want {
		t.Errorf("got %.200q, %v", text, err)
	}
}
