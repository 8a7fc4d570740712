package admit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rules"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
	"github.com/kcheck-dev/kcheck/webhook/internal/watch/watchtest"
)

const (
	good    = "registry.test/web:1.0"
	missing = "registry.test/web:9.9"
	private = "private.registry.test/web:1.0"
)

const stockCluster = `
apiVersion: v1
kind: Node
metadata: {name: a, labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64, kubernetes.io/hostname: a}}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
  images: [{names: [registry.test/pause:1]}]
`

// rig is a handler with all rules, a cluster in memory and real registries.
type rig struct {
	t          testing.TB
	api        *watchtest.API
	registries *registrytest.Server
	options    Options
	handler    *Handler
	patience   time.Duration
}

func newRig(t testing.TB, adjust ...func(*Options)) *rig {
	registries, err := registrytest.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(registries.Close)
	r := &rig{t: t, api: watchtest.New(), registries: registries, patience: time.Minute}
	r.push("1.0", "linux/amd64")
	r.put(stockCluster)
	for name, mode := range map[string]string{"default": "", "other": "", "lenient": "warn", "unchecked": "off", "strict": "enforce", "mistyped": "Warn"} {
		r.putNamespace(name, mode)
	}
	options := registries.Options()
	options.Reuse, options.Guard = time.Minute, &registry.Guard{}
	client, err := registry.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	r.options = Options{
		Policy: Policy{Mode: ModeEnforce, Actions: map[string]Action{}}, Cluster: r.api.Start(t), Minor: 34, MaxInFlight: 4,
		Checker: check.Checker{
			Rules: rules.All(), Registry: client, Settings: check.Settings{Spelling: ChartValues},
			OnPanic: func(_ string, cause error, stack []byte) { t.Errorf("%v\n%s", cause, stack) },
		},
	}
	for _, change := range adjust {
		change(&r.options)
	}
	r.handler = New(r.options)
	return r
}

func (r *rig) push(tag, platform string) {
	spec := registrytest.ImageSpec{Repository: "web", Tags: []string{tag}, Platforms: []string{platform}, Index: true, Config: registrytest.WebConfig()}
	if _, err := r.registries.Push(spec); err != nil {
		r.t.Fatal(err)
	}
}

// put makes objects that the webhook's watches never hear of, once it runs.
func (r *rig) put(text string) {
	file := manifest.Read("live.yaml", []byte(text), manifest.Options{Namespace: "default"})
	if len(file.Objects) == 0 || len(file.Problems) > 0 {
		r.t.Fatalf("cannot read %s", text)
	}
	r.api.Put(file.Objects...)
}

func (r *rig) putNamespace(name, mode string) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if mode != "" {
		namespace.Labels = map[string]string{ModeLabel: mode}
	}
	r.api.Put(object.Of(namespace), object.Of(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "default"}}))
}

func (r *rig) putPullSecret() {
	r.put(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: regcred}, type: kubernetes.io/dockerconfigjson,
  stringData: {.dockerconfigjson: '{"auths": {"private.registry.test": {"username": "ci", "password": %q}}}'}}`, registrytest.Password))
}

// attempt is a request, with its objects in YAML.
type attempt struct {
	object, old                  string
	namespace, user, subresource string
	groups                       []string
	dryRun                       bool
}

func (a attempt) request(t testing.TB) *admissionv1.AdmissionRequest {
	request := &admissionv1.AdmissionRequest{
		Operation: admissionv1.Create, Namespace: cmp.Or(a.namespace, "default"), SubResource: a.subresource, DryRun: &a.dryRun,
	}
	request.UserInfo.Username, request.UserInfo.Groups = cmp.Or(a.user, "alice"), a.groups
	toJSON := func(text string) []byte {
		document, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return document
	}
	request.Object.Raw = toJSON(a.object)
	if a.old != "" {
		request.Operation, request.OldObject.Raw = admissionv1.Update, toJSON(a.old)
	}
	var kind metav1.TypeMeta
	if err := json.Unmarshal(request.Object.Raw, &kind); err != nil {
		t.Fatal(err)
	}
	request.Kind = metav1.GroupVersionKind(kind.GroupVersionKind())
	return request
}

// expect makes the attempt, and checks its outcome and some words of the response.
func (r *rig) expect(a attempt, outcome Outcome, words ...string) Decision {
	r.t.Helper()
	decision := r.handler.Decide(r.t.Context(), a.request(r.t), time.Now().Add(r.patience))
	response := decision.Response()
	said := decision.refusal + "\n" + strings.Join(response.Warnings, "\n") + fmt.Sprint(response.AuditAnnotations)
	if decision.Outcome != outcome || response.Allowed != (outcome != Denied) {
		r.t.Errorf("%s, want %s: %s", decision.Outcome, outcome, said)
	}
	for _, word := range words {
		if !strings.Contains(said, word) {
			r.t.Errorf("%q is missing from: %s", word, said)
		}
	}
	return decision
}

// deployment writes a Deployment, and then replaces each old text by the new.
func deployment(image string, oldNew ...string) string {
	return strings.NewReplacer(oldNew...).Replace(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
  spec: {replicas: 1, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
    spec: {containers: [{name: app, image: "` + image + `"}]}}}}`)
}

func withPullSecret() string {
	return deployment(private, "containers:", "imagePullSecrets: [{name: regcred}], containers:")
}

func pod(image string, oldNew ...string) string {
	return strings.NewReplacer(oldNew...).Replace(`{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "` +
		image + `"}]}}`)
}

func claim(class string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {storageClassName: ` + class + `, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
}
