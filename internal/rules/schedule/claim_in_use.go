package schedule

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
)

var claimInUse = &check.Rule{
	Name:     "claim-in-use",
	Stage:    check.StageSchedule,
	Traits:   check.AboutVolume,
	Predicts: failedScheduling,
	Summary:  "Several pods need a claim that is ReadWriteOncePod.",
	Doc: "The scheduler lets one pod in the whole cluster use such a claim, and leaves the others Pending. " +
		"Give each replica its own through a StatefulSet's `volumeClaimTemplates`, or use `ReadWriteOnce`, which pods on one node can share.\n\n" +
		"Where one of the pods belongs to a Job, they may take turns, and nothing is reported unless the other is running and stays.",
	Check: func(pass *check.Pass) {
		type claimName struct{ namespace, name string }
		users := map[claimName]*workload.Workload{}
		for _, w := range pass.Workloads {
			for field, claim := range scheduler.SharedClaims(pass.Cluster, w) {
				if !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) || !scheduler.Starts(w) || w.Pod.Spec.NodeName != "" {
					continue
				}
				name := claimName{w.Namespace(), claim.Name}
				rival, doubts := rivalFor(pass, w, claim, users[name])
				if !scheduler.Passing(w.Pod) {
					users[name] = w
				}
				if rival != "" {
					pass.Report(check.Finding{
						Doubts: doubts, Object: w.Object, Field: field,
						Message: fmt.Sprintf("claim %q is ReadWriteOncePod, but %s", claim.Name, rival),
						Help:    "give each pod a claim of its own, as a StatefulSet's volumeClaimTemplates do, or use ReadWriteOnce on one node",
					})
				}
			}
		}
	},
}

// rivalFor says who else needs the claim. earlier is a workload of the deploy that does.
func rivalFor(pass *check.Pass, w *workload.Workload, claim *corev1.PersistentVolumeClaim, earlier *workload.Workload) (string, check.Doubts) {
	plan := scheduler.Of(pass.Facts)
	switch {
	case scheduler.Passing(w.Pod):
	case w.Replicas > 1:
		return fmt.Sprintf("%d replicas need it", w.Replicas), check.NoDoubt
	case w.IsDaemonSet() && plan.Outcomes[w].Wanted > 1:
		return "a pod on each node needs it", check.NoDoubt
	case earlier != nil && earlier.Object.Ref() != w.Object.Ref():
		return fmt.Sprintf("%s %s needs it too", earlier.Object.GVK.Kind, earlier.Object.Name()), check.NoDoubt
	}
	if w.Custom || plan.Outcomes[w].Settled {
		return "", check.NoDoubt
	}
	for _, pod := range plan.Mounting(w.Namespace(), claim.Name) {
		switch {
		case scheduler.Owns(w, pod) || scheduler.Passing(pod):
		case scheduler.Passing(w.Pod) || w.Pod.Spec.PriorityClassName != "":
			return "pod " + pod.Name + " uses it now", check.DependsOnOrder
		default:
			return "pod " + pod.Name + " uses it", check.NoDoubt
		}
	}
	return "", check.NoDoubt
}
