package audit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/app/audit"
	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
)

const (
	working   = "registry.test/shop/web:1.4.2"
	withdrawn = "registry.test/shop/web:1.4.1"
	private   = "private.registry.test/team-a/api:1.0"
)

func spec(image, more string) string {
	return "{" + more + "containers: [{name: app, image: '" + image + "', imagePullPolicy: IfNotPresent}]}"
}

func owned(apiVersion, kind, uid string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: web, uid: %s, controller: true}]", apiVersion, kind, uid)
}

func templated(kind, metadata, podSpec string) string {
	return "{apiVersion: apps/v1, kind: " + kind + ", metadata: {" + metadata +
		"}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: " + podSpec + "}}}"
}

func deployment(podSpec string) string { return templated("Deployment", "name: web, uid: d", podSpec) }

func replicaSet(podSpec string) string {
	return templated("ReplicaSet", "name: web-1, uid: r, "+owned("apps/v1", "Deployment", "d"), podSpec)
}

func pod(name, owner, podSpec string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + ", uid: " + name + ", " + owner + "}, spec: " + podSpec + `,
  status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: app, imageID: "sha256:1"}]}}`
}

// running is a Deployment whose pod came out of admission as given.
func running(template, admitted string) []string {
	return []string{deployment(template), replicaSet(template), pod("web-1-a", owned("apps/v1", "ReplicaSet", "r"), admitted)}
}

func nodeHolding(image string) string {
	repository := image[:strings.LastIndex(image, ":")]
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}},
  status: {allocatable: {cpu: "1", memory: 1Gi, pods: "9"}, conditions: [{type: Ready, status: "True"}],
    images: [{names: ["%s@sha256:%064d", "%s"]}]}}`, repository, 1, image)
}

func pullSecret(password string) string {
	return `{apiVersion: v1, kind: Secret, metadata: {name: regcred}, type: kubernetes.io/dockerconfigjson,
  stringData: {.dockerconfigjson: '{"auths": {"private.registry.test": {"username": "ci", "password": "` + password + `"}}}'}}`
}

func run(t *testing.T, namespace, settings string, documents []string) (*report.Report, error) {
	t.Helper()
	c := fixture.Case{Text: settings + "\n# live\n" + strings.Join(documents, "\n---\n# live\n")}
	_, live := c.Objects(t)
	return audit.Run(t.Context(), c.Checker(t, live), audit.Options{Namespace: namespace})
}

func TestFindings(t *testing.T) {
	const withSecret, kafka = "imagePullSecrets: [{name: regcred}], ", "kafka.example.com/v1"
	mutating := func(resource string) []string {
		return append(running(spec(private, ""), spec(private, withSecret+"serviceAccountName: default, ")), pullSecret("correct-horse"),
			`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: m},
  webhooks: [{name: m.example.com, rules: [{operations: [CREATE], apiGroups: ["*"], apiVersions: [v1], resources: [`+resource+`]}]}]}`)
	}
	same := func(podSpec string, more ...string) []string { return append(running(podSpec, podSpec), more...) }
	for name, c := range map[string]struct {
		settings  string
		cluster   []string
		workloads int
		want      string
	}{
		"healthy":                    {"", same(spec(working, "")), 1, ""},
		"withdrawn tag":              {"", same(spec(withdrawn, "")), 1, "error image-not-found Deployment"},
		"withdrawn tag in the cache": {"", same(spec(withdrawn, ""), nodeHolding(withdrawn)), 1, "error image-not-found Deployment"},
		"the same on minikube": {"# target: live minikube",
			same(spec(withdrawn, ""), nodeHolding(withdrawn)), 1, "warning image-only-on-nodes Deployment"},
		"a bare pod keeps its node": {"", []string{pod("p", "", spec(withdrawn, "nodeName: n1, ")), nodeHolding(withdrawn)},
			1, "warning image-only-on-nodes Pod"},
		"working secret": {"", same(spec(private, withSecret), pullSecret("correct-horse")), 1, ""},
		"expired secret": {"", same(spec(private, withSecret), pullSecret("old"), nodeHolding(private)),
			1, "error pull-secret-refused Deployment"},
		"deleted secret":               {"", same(spec(private, withSecret), nodeHolding(private)), 1, "error pull-secret-not-found Deployment"},
		"pulled with the node's login": {"", same(spec(private, "")), 1, "warning pull-secret-required Deployment"},
		"the account lost its secret": {"", append(running(spec(private, ""), spec(private, withSecret+"serviceAccountName: default, ")),
			pullSecret("correct-horse")), 1, "error pull-secret-required Deployment"},
		"a webhook adds the secret":    {"", mutating("pods"), 1, ""},
		"a webhook that sees no pods":  {"", mutating("certificates"), 1, "error pull-secret-required Deployment"},
		"a webhook rewrites the image": {"", running(spec(withdrawn, ""), spec(working, "")), 1, ""},
		"an old pod proves nothing": {"", append(running(spec(working, ""), spec(working, ""))[1:], deployment(spec(withdrawn, ""))),
			1, "error image-not-found Deployment"},
		"its node label is gone": {"", same(spec(working, "nodeSelector: {disk: ssd}, ")), 1, "error no-matching-node Deployment"},
		"an operator's pods are one": {"", []string{pod("a", owned(kafka, "Kafka", "k"), spec(withdrawn, "")),
			pod("b", owned(kafka, "Kafka", "k"), spec(withdrawn, ""))}, 1, "error image-not-found Pod"},
		"a rollout's ReplicaSet": {"", []string{templated("ReplicaSet", "name: r, uid: r, "+owned("argoproj.io/v1alpha1", "Rollout", "x"),
			spec(withdrawn, ""))}, 1, "error image-not-found ReplicaSet"},
		"a static pod":              {"", []string{pod("etcd", owned("v1", "Node", "n1"), spec(withdrawn, ""))}, 0, ""},
		"a pod that never restarts": {"", []string{pod("once", "", spec(withdrawn, "restartPolicy: Never, "))}, 0, ""},
		"suppressed by its annotation": {"", []string{templated("Deployment",
			"name: web, annotations: {kcheck.dev/ignore: image-not-found on a mirror}", spec(withdrawn, ""))}, 1, ""},
		"a kind that may not be listed": {"# forbid: cronjobs", same(spec(working, "")), 1, "unverified not-audited "},
		"a finished Job needs no images": {"", []string{`{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {template: {spec: ` +
			spec(withdrawn, "") + `}}, status: {conditions: [{type: Complete, status: "True"}]}}`}, 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result, err := run(t, "", c.settings, c.cluster)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, f := range result.Findings {
				if f.Severity > check.Unverified || f.Rule == audit.NotAudited.Name {
					got = append(got, fmt.Sprint(f.Severity, " ", f.Rule, " ", f.Ref().Kind))
					t.Log(f.Message)
				}
			}
			if strings.Join(got, "; ") != c.want || result.Checked.Workloads != c.workloads {
				t.Errorf("got %q in %d workloads, want %q in %d", got, result.Checked.Workloads, c.want, c.workloads)
			}
		})
	}
}

func TestAnAuditOfNothingDoesNotPass(t *testing.T) {
	cluster := []string{deployment(spec(working, ""))}
	if _, err := run(t, "shpo", "", cluster); err == nil || !strings.Contains(err.Error(), `no namespace "shpo"`) {
		t.Errorf("a misspelt namespace gives %v", err)
	}
	const all = "# forbid: deployments statefulsets daemonsets cronjobs jobs replicasets replicationcontrollers pods"
	if _, err := run(t, "", all, cluster); err == nil || !strings.Contains(err.Error(), "forbidden") {
		t.Errorf("no rights give %v", err)
	}
	result, err := run(t, "default", "", append(cluster, templated("Deployment", "name: other, namespace: other", spec(withdrawn, ""))))
	if err != nil || result.Checked.Workloads != 1 || slices.ContainsFunc(result.Findings, func(f check.Finding) bool { return f.Ref().Namespace == "other" }) {
		t.Errorf("one namespace gives %+v, %v", result, err)
	}
}
