package rollout

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
)

var volumeBlocksRollout = &check.Rule{
	Name:     "volume-blocks-rollout",
	Stage:    check.StageRollout,
	Predicts: rolloutStuck,
	Summary:  "A rolling update's new pod needs a volume that the old pod holds.",
	Doc: "A one-replica Deployment starts its new pod before it stops the old one. A `ReadWriteOncePod` claim never allows that. " +
		"A `ReadWriteOnce` disk allows it only if the new pod happens to land on the same node, and otherwise gives `Multi-Attach error`. " +
		"Use the `Recreate` strategy, or a StatefulSet.\n\n" +
		"It is an error if this deploy is the update and no node could work. Nothing is reported where the pod has one node to go to, " +
		"or where the volume is not attached to nodes, as with NFS and local paths.",
	YieldsTo: []string{"no-room-for-surge"},
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			if w.Replicas != 1 || w.IsDaemonSet() || !scheduler.SurgesFirst(w) || !scheduler.Starts(w) {
				continue
			}
			for field, claim := range scheduler.SharedClaims(pass.Cluster, w) {
				var finding check.Finding
				if slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) {
					finding = stuck(pass, w, field, fmt.Sprintf("the old pod keeps the ReadWriteOncePod claim %q until the new one is ready", claim.Name))
				} else {
					switch clash, unknown := attachClash(pass, w, claim); {
					case unknown != nil:
						pass.Report(unverified(w, field, unknown))
						continue
					case clash == never:
						continue
					case clash == always:
						finding = stuck(pass, w, field,
							fmt.Sprintf("the new pod must go to another node, and the old one keeps the ReadWriteOnce claim %q", claim.Name))
					default:
						finding = check.Finding{
							Doubts: check.SomeNodes, Object: w.Object, Field: field,
							Message: fmt.Sprintf("an update hangs whenever the new pod lands on another node, "+
								"since the old one keeps the ReadWriteOnce claim %q", claim.Name),
						}
					}
				}
				finding.Help, finding.Fix = "stop the old pod first:\n  strategy: {type: Recreate}", recreate(w)
				pass.Report(finding)
				break
			}
		}
	},
}

// recreate gives maxUnavailable where rollingUpdate is set, in the manifest or
// by the cluster's defaults, since the API server refuses it beside Recreate.
func recreate(w *workload.Workload) *check.Fix {
	if deployment, ok := w.Object.Value.(*appsv1.Deployment); ok && deployment.Spec.Strategy.RollingUpdate == nil && w.Before == nil {
		return &check.Fix{Title: "set the strategy to Recreate", Edits: []check.Edit{{Field: "spec.strategy.type", Value: "Recreate"}}}
	}
	return allowUnavailable()
}
