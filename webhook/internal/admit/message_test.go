package admit

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
)

// deliverable fails on what the API server would drop or cut, and on what
// would act on a terminal.
func deliverable(t *testing.T, response admissionv1.AdmissionResponse) {
	t.Helper()
	total := 0
	for _, warning := range response.Warnings {
		total += utf8.RuneCountInString(warning)
		if _, err := utilnet.NewWarningHeader(299, "-", warning); err != nil || utf8.RuneCountInString(warning) > 256 || total > 4096 {
			t.Errorf("%q would not arrive whole: %v", warning, err)
		}
	}
	if response.Result != nil && strings.ContainsFunc(response.Result.Message, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		t.Errorf("the refusal holds a control character: %q", response.Result.Message)
	}
}

func TestLongAndHostileTextStaysWithinLimits(t *testing.T) {
	request, err := decodeRequest(attempt{object: deployment(good)}.request(t))
	if err != nil {
		t.Fatal(err)
	}
	findings := []check.Finding{{Severity: check.Unverified, Unknown: &cluster.Unknown{Cause: "the least of them"}}}
	for i := range 100 {
		findings = append(findings, check.Finding{
			Rule: "some-rule", Severity: check.Error, Predicts: check.Rejected, Object: request.object,
			Message: fmt.Sprint(i, "\x1b[2J\n2. forged \xff", strings.Repeat("é", 5000)), Help: "run:\n  a command",
		})
	}
	decision := Decision{Grounds: findings[1:], Others: findings}
	decision.enforce(request, ModeEnforce)
	response := decision.Response()
	deliverable(t, response)
	if first, last := response.Warnings[0], response.Warnings[len(response.Warnings)-1]; !strings.HasSuffix(first, "[some-rule]") ||
		!strings.Contains(last, "more") {
		t.Errorf("the warnings run from %q to %q", first, last)
	}
	if text := response.Result.Message; !strings.Contains(text, "And 80 more") ||
		strings.Contains(text, "\n2. forged") || !strings.Contains(text, "\n             a command") {
		t.Errorf("the refusal is %s", text)
	}
}

func TestUnverifiedFindingsWithOneCauseShareAWarning(t *testing.T) {
	unknown := &cluster.Unknown{Cause: "no answer"}
	lines := warnings(nil, []check.Finding{{Severity: check.Unverified, Message: "a", Unknown: unknown},
		{Severity: check.Unverified, Message: "b", Unknown: unknown}}, true)
	if len(lines) != 1 || lines[0] != "kcheck: admitted, unverified: no answer" {
		t.Errorf("%q", lines)
	}
}

// FuzzRequest reaches only the test's own registries, whatever an image names.
func FuzzRequest(f *testing.F) {
	kinds := []metav1.GroupVersionKind{
		{Group: "apps", Version: "v1", Kind: "Deployment"}, {Version: "v1", Kind: "Pod"}, {Version: "v1", Kind: "PersistentVolumeClaim"},
		{Group: "apps", Version: "v1", Kind: "StatefulSet"}, {Group: "apps", Version: "v1", Kind: "DaemonSet"},
		{Group: "batch", Version: "v1", Kind: "Job"}, {Group: "batch", Version: "v1", Kind: "CronJob"},
		{Version: "v1", Kind: "ReplicationController"}, {Group: "argoproj.io", Version: "v1alpha1", Kind: "Rollout"},
	}
	for i, text := range []string{withPullSecret(), pod(missing), claim("gp3"), deployment(good), deployment("a b")} {
		document := attempt{object: text}.request(f).Object.Raw
		f.Add(uint8(i), document, []byte(nil), false)
		f.Add(uint8(i), document, []byte("{}"), i == 1)
		f.Add(uint8(len(kinds)-1-i), document, document, false)
	}
	r := newRig(f)
	f.Fuzz(func(t *testing.T, kind uint8, document, old []byte, ephemeral bool) {
		options := r.options
		options.Checker.OnPanic = func(_ string, cause error, stack []byte) { t.Errorf("%v\n%s", cause, stack) }
		request := &admissionv1.AdmissionRequest{Operation: admissionv1.Create, Namespace: "default", Kind: kinds[int(kind)%len(kinds)]}
		request.Object.Raw = document
		if len(old) > 0 {
			request.Operation, request.OldObject.Raw = admissionv1.Update, old
		}
		if ephemeral {
			request.SubResource = ephemeralContainers
		}
		decision := New(options).Decide(t.Context(), request, time.Now().Add(time.Second))
		response := decision.Response()
		deliverable(t, response)
		if !response.Allowed && (len(decision.Grounds) == 0 || string(document) == string(old)) {
			t.Errorf("refused with nothing new: %s", decision.refusal)
		}
	})
}
