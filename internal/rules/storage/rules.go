// Package storage predicts claims that never get a usable volume.
package storage

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Rules lists the rules of this stage.
func Rules() []*check.Rule {
	return []*check.Rule{
		claimNotFound, storageClassNotFound, noMatchingVolume, provisionerNotInstalled, accessModeUnsupported,
		volumeNodeConflict, volumeDriverNotFound, volumePluginRemoved, hostPathNotOnNode, volumeModeMismatch, claimUsedTwice, volumeMediumInvalid,
	}
}

// reportClaim puts a finding where its claim is written. For a claim that is
// only in the cluster, it goes to each pod that mounts it.
func reportClaim(pass *check.Pass, claim *binding.Claim, field object.Path, finding check.Finding) {
	if claim.Owner != nil {
		runs := slices.ContainsFunc(claim.Users, func(w *workload.Workload) bool { return w.Replicas > 0 })
		if finding.Certain() && !runs && len(pass.Workloads) > 0 {
			finding.Doubts |= check.NotYet
			finding.Help += "\nNo pod of this deploy mounts the claim, so none waits for it."
		}
		finding.Object, finding.Field = claim.Owner, claim.Template.Field(field)
		pass.Report(finding)
		return
	}
	finding.Message, finding.Fix = fmt.Sprintf("claim %q cannot bind: %s", claim.Name, finding.Message), nil
	for _, w := range claim.Users {
		for _, mount := range binding.Of(pass.Facts).Mounts[w] {
			if slices.Contains(mount.Claims, claim) {
				finding.Object, finding.Field = w.Object, mount.Path
				pass.Report(finding)
			}
		}
	}
}

// classField is the field that names the class. The annotation overrides the other.
func classField(claim *binding.Claim) object.Path {
	if _, ok := claim.Annotations[corev1.BetaStorageClassAnnotation]; ok {
		return object.Path("metadata.annotations").Key(corev1.BetaStorageClassAnnotation)
	}
	return "spec.storageClassName"
}
