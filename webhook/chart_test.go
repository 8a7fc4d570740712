package webhook

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"sigs.k8s.io/yaml"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/webhook/internal/admit"
)

const ownImage = "image: {repository: registry.test/kcheck}\n"

func tryRender(t *testing.T, valuesYAML string) ([]*object.Object, error) {
	t.Helper()
	chart, err := loader.Load("../charts/kcheck")
	var chosen common.Values
	if err := cmp.Or(err, yaml.Unmarshal([]byte(valuesYAML), &chosen)); err != nil {
		t.Fatal(err)
	}
	values, err := chartutil.ToRenderValues(chart, chosen, common.ReleaseOptions{Name: "kcheck", Namespace: "kcheck", IsInstall: true}, &common.Capabilities{})
	if err != nil {
		return nil, err
	}
	files, err := engine.Render(chart, values)
	var objects []*object.Object
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, ".yaml") {
			objects = append(objects, readObjects(t, files[name])...)
		}
	}
	return objects, err
}

func readObjects(t testing.TB, text string) []*object.Object {
	t.Helper()
	file := manifest.Read("test.yaml", []byte(text), manifest.Options{Namespace: "default"})
	for _, o := range file.Objects {
		file.Problems = append(file.Problems, o.Problems...)
	}
	if len(file.Problems) > 0 {
		t.Fatalf("%s in\n%s", file.Problems[0].Message, text)
	}
	return file.Objects
}

func render(t *testing.T, values string) []*object.Object {
	t.Helper()
	objects, err := tryRender(t, ownImage+values)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func only[T object.Value](t *testing.T, objects []*object.Object) (found T) {
	t.Helper()
	for _, o := range objects {
		if value, ok := o.Value.(T); ok {
			return value
		}
	}
	t.Fatalf("the chart has no %T", found)
	return found
}

// configOf reads the Deployment's arguments as the program would.
func configOf(t *testing.T, objects []*object.Object) *Config {
	t.Helper()
	config, flags := NewConfig(), pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	if err := cmp.Or(flags.Parse(only[*appsv1.Deployment](t, objects).Spec.Template.Spec.Containers[0].Args), config.Validate()); err != nil {
		t.Fatal(err)
	}
	return config
}

func TestChartDefaults(t *testing.T) {
	objects := render(t, "")
	pod := only[*appsv1.Deployment](t, objects).Spec.Template
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		t.Fatal(err)
	}
	restricted := psa.LevelVersion{Level: psa.LevelRestricted, Version: psa.LatestVersion()}
	if result := policy.AggregateCheckResults(evaluator.EvaluatePod(restricted, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
		t.Errorf("the pod is not restricted: %s", result.ForbiddenDetail())
	}
	if config, defaults := configOf(t, objects), NewConfig(); config.Deadline != defaults.Deadline || config.Policy.Mode != ModeEnforce {
		t.Errorf("%+v", config)
	}

	hook := only[*admissionv1.ValidatingWebhookConfiguration](t, objects).Webhooks[0]
	if *hook.FailurePolicy != admissionv1.Ignore || *hook.ClientConfig.Service.Path != validatePath ||
		!slices.Equal(hook.NamespaceSelector.MatchExpressions[0].Values, []string{"kcheck", "kube-system"}) {
		t.Errorf("%+v", hook)
	}
	exempt := `["` + strings.Join(admit.BuiltinControllers(), `","`) + `"]`
	if !strings.Contains(hook.MatchConditions[0].Expression, exempt) {
		t.Errorf("the chart and the program exempt different controllers: %s", hook.MatchConditions[0].Expression)
	}

	for _, rule := range slices.Concat(only[*rbacv1.ClusterRole](t, objects).Rules, only[*rbacv1.Role](t, objects).Rules) {
		allowed := []string{"get", "list", "watch"}
		if slices.Contains(rule.Resources, "secrets") {
			allowed = allowed[:1]
		}
		if len(rule.ResourceNames) == 0 && slices.ContainsFunc(rule.Verbs, func(verb string) bool { return !slices.Contains(allowed, verb) }) {
			t.Errorf("too much is granted: %+v", rule)
		}
	}
}

// These values are released, and must keep working.
const everyValue = `
mode: off
rules: {wrong-type: off, unknown-field: deny}
controllers: {users: ["system:serviceaccount:argo:*"], groups: [operators]}
existing: [{kind: Secret, name: regcred}]
registry:
  offline: true
  deep: true
  deepBudget: 500Mi
  allowed: [a.test, "*.b.test"]
  mirrors: {docker.io: ["https://m1.test", "https://m2.test"]}
  plainHTTP: ["c.test:5000"]
  builtLater: [a.test/later]
nodes:
  credentialHosts: [d.test]
  preloadedImages: [pause]
  emulation: true
  pools: [{name: gpu, labels: {a: b}, taints: [{key: gpu, effect: NoSchedule}], allocatable: {cpu: 8}}]
failurePolicy: Fail
webhook:
  timeoutSeconds: 10
  deadline: 7s
  excludeNamespaces: [istio-system]
  objectSelector: {matchLabels: {a: b}}
  extraResources: [{apiGroups: [argoproj.io], apiVersions: [v1alpha1], resources: [rollouts]}]
  annotations: {a: b}
certificate: {lifetime: 720h, certManager: {enabled: true}}
rbac: {readSecrets: false, extraRules: [{apiGroups: [a], resources: [b], verbs: [list]}]}
imagePullSecrets: [{name: own}]
replicaCount: 3
podDisruptionBudget: {maxUnavailable: 50%}
drainSeconds: 10
logLevel: debug
extraEnv: [{name: NO_PROXY, value: a}]
podAnnotations: {a: b}
podLabels: {a: b}
priorityClassName: high
tolerations: [{operator: Exists}]
affinity: {nodeAffinity: {}}
topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
customResources: [{group: example.com, kind: Worker, template: spec.pod}]
networkPolicy: {enabled: true, admissionFrom: [{ipBlock: {cidr: 10.0.0.0/24}}], metricsFrom: [{podSelector: {}}]}
`

func TestEveryValueReachesTheProgram(t *testing.T) {
	objects := render(t, everyValue)
	config := configOf(t, objects)
	wantPolicy := Policy{
		Mode: ModeOff, Actions: map[string]Action{"wrong-type": ActionOff, "unknown-field": ActionDeny},
		ControllerUsers: []string{"system:serviceaccount:argo:*"}, ControllerGroups: []string{"operators"},
	}
	if diff := gocmp.Diff(wantPolicy, config.Policy); diff != "" {
		t.Error(diff)
	}
	settings := config.Checker
	got := slices.Concat(settings.NodeCredentials, settings.Preloaded, settings.BuiltLater,
		config.AllowedRegistries, settings.Mirrors["docker.io"], settings.PlainHTTP,
		[]string{object.Ref(settings.Existing[0]).String(), settings.CustomResources[0].Template, settings.NodePools[0].Taints[0].Key,
			settings.NodePools[0].Allocatable.Cpu().String(), config.Deadline.String(), config.CertDir})
	want := "d.test pause a.test/later a.test *.b.test https://m1.test https://m2.test c.test:5000 Secret regcred spec.pod gpu 8 7s /etc/kcheck/tls"
	if strings.Join(got, " ") != want || !settings.Emulation || !settings.Offline || !settings.Deep || settings.DeepBudget != 500<<20 {
		t.Errorf("got %q", got)
	}
	var kinds []string
	for _, o := range objects {
		kinds = append(kinds, o.GVK.Kind)
	}
	for kind, want := range map[string]bool{"Certificate": true, "Issuer": true,
		"ServiceMonitor": true, "NetworkPolicy": true, "Role": false, "Secret": false} {
		if slices.Contains(kinds, kind) != want {
			t.Errorf("%s is wanted: %v; the chart has %v", kind, want, kinds)
		}
	}
}

func TestANumericTagStaysWhole(t *testing.T) {
	objects, err := tryRender(t, "image: {repository: a.test/kcheck, tag: 20261225}")
	if err != nil {
		t.Fatal(err)
	}
	if image := only[*appsv1.Deployment](t, objects).Spec.Template.Spec.Containers[0].Image; image != "a.test/kcheck:20261225" {
		t.Error(image)
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for values, want := range map[string]string{
		"{}":                                       "image.repository is required",
		ownImage + "mode: audit":                   "mode",
		ownImage + "failurepolicy: Fail":           "failurepolicy",
		ownImage + "rules: {wrong-type: block}":    "wrong-type",
		ownImage + "registry: {caBundle: ./a.pem}": "caBundle",
	} {
		if _, err := tryRender(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", values, err)
		}
	}
}

func TestTheAuditHasItsOwnPodAndRights(t *testing.T) {
	all := render(t, everyValue+"audit: {enabled: true, interval: 6h, prometheusRule: {enabled: true, labels: {release: prometheus}}}")
	own := slices.DeleteFunc(slices.Clone(all), func(o *object.Object) bool { return o.Name() != "kcheck-audit" })
	if config := configOf(t, own); config.AuditEvery.String() != "6h0m0s" || !slices.Equal(config.Checker.NodeCredentials, []string{"d.test"}) {
		t.Errorf("%+v", config)
	}
	// The admission Service must never send a request to it.
	if component := only[*appsv1.Deployment](t, own).Spec.Template.Labels["app.kubernetes.io/component"]; component != "audit" {
		t.Errorf("its pod is labelled %q", component)
	}
	for _, rule := range only[*rbacv1.ClusterRole](t, own).Rules {
		if slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" }) {
			t.Errorf("too much is granted: %+v", rule)
		}
	}
	if !slices.ContainsFunc(all, func(o *object.Object) bool {
		return o.GVK.Kind == "PrometheusRule" && strings.Contains(string(o.JSON), "kcheck_audit_findings")
	}) {
		t.Error("the alerts are missing")
	}
}
