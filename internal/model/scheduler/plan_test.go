package scheduler_test

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func TestAllNodesAtOnceAgreeWithEachNode(t *testing.T) {
	const workloads = 25
	misses := map[scheduler.Reason]int{}
	for seed := range uint64(120) {
		g := seeded(seed)
		nodes := pick(g, 1, 3, 12, 40, 140)
		live, deploy := g.cluster(nodes, nodes*5, g.oneIn(4)), g.deploy(workloads, nodes*5)
		for _, o := range live {
			if pod, ok := o.Value.(*corev1.Pod); ok && g.oneIn(8) {
				pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: fmt.Sprintf("web-%d-old", g.IntN(workloads)), Controller: new(true)}}
			}
		}
		for _, o := range deploy {
			*o.Value.(*appsv1.Deployment).Spec.Replicas *= pick[int32](g, 1, 1, 5, 40)
		}
		checker := check.Checker{Target: &cluster.Target{Origin: cluster.Snapshot, Source: cluster.NewStatic(live, nil)}}
		// The second deploy starts from what the first has shared.
		for _, objects := range [][]*object.Object{deploy[:workloads/2], deploy[workloads/2:]} {
			scheduler.CompareWithEachNode(t, checker.Facts(t.Context(), &object.Scope{Objects: objects}), misses)
		}
		if t.Failed() {
			t.Fatalf("with the seed %d", seed)
		}
	}
	for reason := scheduler.NotSelected; reason <= scheduler.Unwelcome; reason++ {
		if misses[reason] == 0 && reason != scheduler.VolumeElsewhere {
			t.Errorf("no workload missed for reason %d", reason)
		}
	}
}
