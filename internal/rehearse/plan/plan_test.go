package plan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/object/mask"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
)

func planOf(t *testing.T, text string) *Pod {
	c := fixture.Case{Text: "# offline\n" + text}
	scope, live := c.Objects(t)
	facts := c.Checker(t, live).Facts(t.Context(), scope)
	images := map[string]Image{"app": {Name: "web@sha256:1", Config: v1.Config{Entrypoint: []string{"serve"}, User: "web"}}}
	return Build(facts.Workloads[0], Setting{Facts: facts, Addresses: &Addresses{}, Images: images, Address: PodAddress(1)})
}

func TestVariablesAreTheKubelets(t *testing.T) {
	pod := planOf(t, `
{apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {RAW: $(A), A: first}}
---
{apiVersion: v1, kind: Service, metadata: {name: my-db}, spec: {ports: [{name: sql, port: 5432}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: peers}, spec: {clusterIP: None, ports: [{port: 1}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  serviceName: peers
  template:
    spec:
      containers:
      - name: app
        args: [$(B), $$(B), $(NONE)]
        resources: {limits: {memory: 100Mi, cpu: 1500m}}
        securityContext: {runAsGroup: 5}
        envFrom: [{configMapRef: {name: site}}]
        env:
        - {name: B, value: "$(A):$(MY_DB_SERVICE_PORT_SQL):$(LATER)"}
        - {name: A, value: second}
        - {name: LATER, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: MIB, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
        - {name: GONE, valueFrom: {configMapKeyRef: {name: site, key: none, optional: true}}}
`)
	c := pod.Containers[0]
	for _, want := range []string{"A=second", "B=first:5432:$(LATER)", "RAW=$(A)", "LATER=web-0", "CPUS=2", "MIB=100", "MY_DB_PORT_5432_TCP_PROTO=tcp"} {
		if !slices.Contains(c.Env, want) {
			t.Errorf("no %s in %q", want, c.Env)
		}
	}
	if all := strings.Join(c.Env, " "); strings.Contains(all, "GONE") || strings.Contains(all, "PEERS") {
		t.Errorf("too many variables: %s", all)
	}
	if want := []string{"serve", "first:5432:$(LATER)", "$(B)", "$(NONE)"}; !slices.Equal(c.Command, want) || c.User != "web:5" {
		t.Errorf("it runs %q as %s", c.Command, c.User)
	}
	if !strings.Contains(pod.Hosts, "10.244.1.2\tweb-0.peers.default.svc.cluster.local\tweb-0\n") {
		t.Errorf("hosts: %s", pod.Hosts)
	}
}

const withSecret = `
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {KEY: MARKER}}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  volumes: [{name: keys, secret: {secretName: db}}]
  containers: [{name: app, envFrom: [{secretRef: {name: db}}], volumeMounts: [{name: keys, mountPath: /keys}]}]
`

func TestOnlyTheInputsSecretsEnterAContainer(t *testing.T) {
	given, inCluster := planOf(t, withSecret), planOf(t, "# live"+withSecret)
	if !slices.Contains(given.Containers[0].Env, "KEY=MARKER") || !slices.Contains(given.Secrets, "MARKER") || len(given.MadeUp) > 0 {
		t.Errorf("the input's value is not used: %+v", given)
	}
	whole, _ := json.Marshal(inCluster)
	if strings.Contains(string(whole), "MARKER") || strings.Contains(string(whole), "TUFSS0VS") || len(inCluster.MadeUp) == 0 {
		t.Errorf("made up %v in %s", inCluster.MadeUp, whole)
	}
}

func TestTheFingerprintFollowsWhatAContainerSees(t *testing.T) {
	first := planOf(t, withSecret).Fingerprint()
	for old, changed := range map[string]struct {
		to      string
		matters bool
	}{
		"MARKER":        {"OTHER", true},
		"/keys":         {"/etc/keys", true},
		"{name: web}\n": {"{name: web, annotations: {note: new}}\n", false},
	} {
		if differs := planOf(t, strings.Replace(withSecret, old, changed.to, 1)).Fingerprint() != first; differs != changed.matters {
			t.Errorf("%q for %q changes it: %v", changed.to, old, differs)
		}
	}
}

func TestCapabilities(t *testing.T) {
	got := capabilities(&corev1.Capabilities{Drop: []corev1.Capability{"all", "KILL"}, Add: []corev1.Capability{"CAP_CHOWN", "kill", "setuid"}})
	if !slices.Equal(got, []string{"CHOWN", "SETUID"}) {
		t.Errorf("got %v", got)
	}
}

func TestWhatWouldBreakTheSealIsAnObstacle(t *testing.T) {
	for spec, field := range map[string]string{
		"hostNetwork: true, containers: [{name: app}]":                                     "spec.hostNetwork",
		"hostPID: true, containers: [{name: app}]":                                         "spec.hostPID",
		"containers: [{name: app, securityContext: {capabilities: {add: [ALL]}}}]":         "spec.containers[0].securityContext.capabilities.add",
		"containers: [{name: app, securityContext: {capabilities: {add: [sys_admin]}}}]":   "spec.containers[0].securityContext.capabilities.add",
		"containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}}]":              "spec.containers[0].resources.limits[nvidia.com/gpu]",
		"containers: [{name: app}], volumes: [{name: unused, hostPath: {path: /var/log}}]": "",
	} {
		got := ""
		if obstacle := ObstacleOf(planOf(t, "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {"+spec+"}}").Workload); obstacle != nil {
			got = string(obstacle.Field)
		}
		if got != field {
			t.Errorf("%s: got %q", spec, got)
		}
	}
}

func TestWhatASnapshotWithholdsIsMadeUp(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, args: [%q]}]}}`
	for value, want := range map[string]bool{"quick": false, mask.Text("quick"): true} {
		if made := planOf(t, fmt.Sprintf(pod, value)).MadeUp; len(made) > 0 != want {
			t.Errorf("%s: got %v", value, made)
		}
	}
}
