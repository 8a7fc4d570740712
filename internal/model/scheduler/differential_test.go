//go:build e2e

package scheduler_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	clientcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rules/schedule"
	"github.com/kcheck-dev/kcheck/internal/testkit/apitest"
)

// TestDifferential compares kcheck with kube-scheduler. In each round, every
// world gets one workload, whose scheduled pods load its nodes from then on.
// KCHECK_SEED tries other worlds.
func TestDifferential(t *testing.T) {
	const worlds, rounds, apps = 50, 10, 4
	seed, _ := strconv.ParseUint(os.Getenv("KCHECK_SEED"), 10, 64)
	g, api := seeded(seed), startAPI(t)
	var nodes []*object.Object
	for i := range worlds {
		world := fmt.Sprintf("world-%d", i)
		must(api.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: world}}, metav1.CreateOptions{}))
		for n := range 2 + g.IntN(6) {
			nodes = append(nodes, object.Of(must(api.Nodes().Create(t.Context(), g.node(world, n), metav1.CreateOptions{}))))
		}
	}
	// Started last, it has seen every node before it takes a pod.
	api.run(t)

	var load []*object.Object
	var pods, pending, predicted, asErrors, idleWarnings int
	for round := range rounds {
		target := &cluster.Target{Origin: cluster.Snapshot, Source: cluster.NewStatic(slices.Concat(nodes, load), nil)}
		checker := &check.Checker{Rules: schedule.Rules(), Target: target, OnPanic: func(_ string, err error, stack []byte) { t.Errorf("%v\n%s", err, stack) }}
		var deployments []*appsv1.Deployment
		for i := range worlds {
			deployment := g.deployment(fmt.Sprintf("world-%d", i), fmt.Sprintf("round-%d", round), apps)
			deployments, pods = append(deployments, deployment), pods+int(*deployment.Spec.Replicas)
			for replica := range *deployment.Spec.Replicas {
				pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
				pod.Name = fmt.Sprintf("%s-%d", deployment.Name, replica)
				must(api.Pods(deployment.Namespace).Create(t.Context(), pod, metav1.CreateOptions{}))
			}
		}
		var left map[string]int
		load, left = api.settle(t)
		for _, deployment := range deployments {
			findings := checker.Check(t.Context(), &object.Scope{Objects: []*object.Object{object.Of(deployment)}}).Findings
			stuck, severity := left[deployment.Namespace], check.Severity(0)
			if len(findings) > 0 {
				severity = findings[0].Severity
			}
			pending += stuck
			switch {
			case severity == check.Error && stuck == 0:
				t.Errorf("scheduled despite %q:\n%s", findings[0].Message, must(yaml.Marshal(deployment)))
			case severity == check.Error:
				predicted, asErrors = predicted+stuck, asErrors+stuck
			case severity == check.Warning && stuck == 0:
				idleWarnings++
			case severity == check.Warning:
				predicted += stuck
			case stuck > 0:
				t.Logf("%d Pending, with no finding:\n%s", stuck, must(yaml.Marshal(deployment)))
			}
		}
	}
	t.Logf("%d pods of %d workloads on %d nodes: %d stayed Pending; %d predicted, %d of them by errors; %d warnings on workloads that were scheduled",
		pods, worlds*rounds, len(nodes), pending, predicted, asErrors, idleWarnings)
	if pods < 500 || pending < pods/10 || pending > pods*9/10 {
		t.Error("the sample is too small or too one-sided to tell anything")
	}
	if predicted*100 < pending*98 {
		t.Error("under 98% of the Pending pods were predicted")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type controlPlane struct {
	*clientcorev1.CoreV1Client
	kubeconfig string
}

func startAPI(t *testing.T) controlPlane {
	t.Helper()
	environment := &envtest.Environment{}
	// No controller runs to make accounts, or to take the not-ready taint off new nodes.
	environment.ControlPlane.GetAPIServer().Configure().Set("disable-admission-plugins", "ServiceAccount,TaintNodesByCondition")
	config := apitest.Start(t, environment)
	return controlPlane{must(clientcorev1.NewForConfig(config)), apitest.Kubeconfig(t, environment, "scheduler", "system:masters")}
}

// run starts kube-scheduler, which ends with the test.
func (c controlPlane) run(t *testing.T) {
	t.Helper()
	config := filepath.Join(t.TempDir(), "scheduler.yaml")
	text := fmt.Sprintf(`{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration,
  leaderElection: {leaderElect: false}, clientConnection: {kubeconfig: %q, qps: 1000, burst: 1000}}`, c.kubeconfig)
	if err := os.WriteFile(config, []byte("---\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	scheduler := exec.CommandContext(t.Context(), apitest.Program(t, "kube-scheduler"), "--config", config, "--secure-port", "0")
	if err := scheduler.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = scheduler.Wait() })
}

// settle waits for a verdict on every pod. It returns those that have a node,
// and deletes the others, counting them by namespace. Replicas are alike, so
// none that was refused can fit later.
func (c controlPlane) settle(t *testing.T) (scheduled []*object.Object, pending map[string]int) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		unbound := must(c.Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="}))
		return !slices.ContainsFunc(unbound.Items, func(pod corev1.Pod) bool {
			return len(pod.Status.Conditions) == 0 || pod.Status.Conditions[0].Reason != corev1.PodReasonUnschedulable
		}), nil
	})
	if err != nil {
		t.Fatalf("the scheduler left pods without a verdict: %v", err)
	}
	pending = map[string]int{}
	for _, pod := range must(c.Pods("").List(t.Context(), metav1.ListOptions{})).Items {
		if pod.Spec.NodeName != "" {
			scheduled = append(scheduled, object.Of(&pod))
			continue
		}
		pending[pod.Namespace]++
		if err := c.Pods(pod.Namespace).Delete(t.Context(), pod.Name, *metav1.NewDeleteOptions(0)); err != nil {
			t.Fatal(err)
		}
	}
	return scheduled, pending
}
