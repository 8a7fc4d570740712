package check

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/nodeset"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/workload"
)

// spareIdle lowers the errors of workloads that start no pod for now.
func spareIdle(findings []Finding, facts *Facts) {
	idle := map[*object.Object]string{}
	for _, w := range facts.Workloads {
		if w.Replicas == 0 {
			idle[w.Object] = "It has no replicas now, so this shows when it is scaled up."
		} else if w.IsDaemonSet() && selectsNoNode(facts, w) {
			idle[w.Object] = "The DaemonSet matches no node now, so this shows when it does."
		}
	}
	for i := range findings {
		if f := &findings[i]; f.Predicts != Rejected && idle[f.Object] != "" {
			f.Lower(idle[f.Object])
		}
	}
}

func selectsNoNode(facts *Facts, w *workload.Workload) bool {
	nodes, spec := nodeset.Of(facts.Cluster), &w.Pod.Spec
	return !nodes.All().Empty() && nodes.Selected(&corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: spec.Affinity}).Empty()
}
