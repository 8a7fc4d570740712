package rollout

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
)

var volumeOnSeveralNodes = &check.Rule{
	Name:     "volume-on-several-nodes",
	Stage:    check.StageRollout,
	Predicts: rolloutStuck,
	Summary:  "Replicas on several nodes share a ReadWriteOnce disk.",
	Doc: "A `ReadWriteOnce` disk attaches to one node. The scheduler does not know that, " +
		"and spreads the replicas; those on other nodes stay in ContainerCreating with `Multi-Attach error`.\n\n" +
		"It is an error if the pods cannot share a node, and a warning if they may by luck. Nothing is reported where they have one node to go to, " +
		"or where the volume is not attached to nodes, as with NFS and local paths.",
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			if w.Replicas < 2 && !w.IsDaemonSet() || !scheduler.Starts(w) {
				continue
			}
			for field, claim := range scheduler.SharedClaims(pass.Cluster, w) {
				clash, unknown := attachClash(pass, w, claim)
				if unknown != nil {
					pass.Report(unverified(w, field, unknown))
					break
				}
				if clash == never {
					continue
				}
				finding := check.Finding{
					Doubts: check.SomeNodes, Object: w.Object, Field: field,
					Message: fmt.Sprintf("claim %q is ReadWriteOnce, so only the pods that happen to share its node can start", claim.Name),
					Help:    "give each pod its own claim, as a StatefulSet's volumeClaimTemplates do, or use a ReadWriteMany volume",
				}
				// A Job's pods get the disk in turn.
				if clash == always && !scheduler.Passing(w.Pod) {
					finding.Doubts = check.NoDoubt
					finding.Message = fmt.Sprintf("claim %q is ReadWriteOnce, and the pods cannot share a node, so only one can start", claim.Name)
				}
				pass.Report(finding)
				break
			}
		}
	},
}
