package storage

import (
	"fmt"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

var claimUsedTwice = &check.Rule{
	Name:     "claim-used-twice",
	Stage:    check.StageStorage,
	Predicts: []check.Status{check.FailedMount},
	Summary:  "Two volumes of a pod name the same claim.",
	Doc: "Before 1.35 the kubelet sets up only one of them. The pod stays in `ContainerCreating`, often with no event. " +
		"Keep one volume, and mount it twice.\n\nIt is a warning if the cluster's version is unknown.",
	NeverHeals: true,
	Check: func(pass *check.Pass) {
		minor := pass.Cluster.Target.Minor
		if apis.ClaimSharedByVolumes.In(minor) {
			return
		}
		for _, w := range pass.Workloads {
			mounts := binding.Of(pass.Facts).Mounts[w]
			for i, mount := range mounts {
				first := slices.IndexFunc(mounts[:i], func(other binding.Mount) bool {
					return other.Name == mount.Name && other.Volume != mount.Volume && w.SetsUp(other.Volume) && !other.FromTemplate
				})
				if first < 0 || !w.SetsUp(mount.Volume) {
					continue
				}
				finding := check.Finding{
					Object: w.Object, Field: mount.Path,
					Message: fmt.Sprintf("the volumes %q and %q both name the claim %q, and the kubelet sets up only one",
						mounts[first].Volume, mount.Volume, mount.Name),
					Help: fmt.Sprintf("remove this volume, and use %q in its mounts", mounts[first].Volume),
				}
				if minor == 0 {
					finding.Doubt(check.DependsOnCluster, fmt.Sprintf("Kubernetes allows this from 1.%d on.", apis.ClaimSharedByVolumes))
				}
				pass.Report(finding)
			}
		}
	},
}
