package check

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// DoubtIdleWorkloads lowers the errors of workloads that start no pod for now.
func DoubtIdleWorkloads(findings []Finding, facts *Facts) {
	idle := map[*object.Object]string{}
	unit := facts.Cluster.Unit()
	for _, w := range facts.Workloads {
		if unit.StepOf(w.Object).InstallOnly() && unit.IsInstalled() {
			idle[w.Object] = "The release is installed already, and this hook does not run on an upgrade."
		} else if w.Idle != "" {
			idle[w.Object] = w.Idle
		} else if w.Replicas == 0 {
			idle[w.Object] = "It has no replicas now, so this shows when it is scaled up."
		} else if w.IsDaemonSet() && selectsNoNode(facts, w) {
			idle[w.Object] = "The DaemonSet matches no node now, so this shows when it does."
		} else if hasRun(w) {
			idle[w.Object] = "It has finished, and applying it again starts nothing. This shows when it is made anew."
		}
	}
	for i := range findings {
		if f := &findings[i]; f.Predicts != Rejected && idle[f.Object] != "" {
			f.Doubt(NotYet, idle[f.Object])
		}
	}
}

// hasRun reports that a manifest repeats a Job or Pod that has finished.
func hasRun(w *workload.Workload) bool {
	if w.Before == nil || w.Object.JSON == nil || w.Recreated {
		return false
	}
	finished := false
	switch live := w.Before.Value.(type) {
	case *corev1.Pod:
		finished = workload.Finished(live)
	case *batchv1.Job:
		finished = workload.JobEnd(live) != nil
	}
	return finished && w.HasImagesOf(&workload.TemplateOf(w.Before).Spec)
}

func selectsNoNode(facts *Facts, w *workload.Workload) bool {
	nodes, spec := nodeset.Of(facts.Cluster), &w.Pod.Spec
	return !nodes.All().Empty() && nodes.Selected(&corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: spec.Affinity}).Empty()
}
