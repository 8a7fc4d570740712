package storage

import (
	"fmt"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var storageClassNotFound = &check.Rule{
	Name:     "storage-class-not-found",
	Stage:    check.StageStorage,
	Predicts: []check.Status{check.ProvisioningFailed},
	Summary:  "A claim names a StorageClass that does not exist, or names none where there is no default.",
	Doc: "Class names differ between clusters: `standard` on minikube and kind, `local-path` on k3s, `gp2` on EKS. " +
		"EKS clusters from 1.30 have no default.\n\n" +
		"If an existing PersistentVolume matches the claim, the StorageClass need not exist, and nothing is reported. " +
		"It is a warning if volumes cannot be listed, or if the deploy has pods and none of them mounts the claim.",
	NeverHeals: true,
	Check: func(pass *check.Pass) {
		for _, claim := range binding.Of(pass.Facts).Claims {
			switch {
			case claim.Outcome == binding.Unknown && claim.Spec.VolumeName == "":
				message := fmt.Sprintf("StorageClass %q was not looked up", claim.ClassName)
				if claim.ClassName == "" {
					message = "the default StorageClass was not looked up"
				}
				reportClaim(pass, claim, classField(claim), check.Finding{Message: message, Unknown: claim.Unknown})
			case (claim.Outcome == binding.NoClass || claim.Outcome == binding.NoDefault) && nearestVolume(pass, claim) == nil:
				reportClaim(pass, claim, classField(claim), absentClass(pass, claim))
			}
		}
	},
}

func absentClass(pass *check.Pass, claim *binding.Claim) check.Finding {
	finding := check.Finding{
		Message: fmt.Sprintf("StorageClass %q does not exist", claim.ClassName),
		Absent:  &object.Ref{Kind: "StorageClass", Name: claim.ClassName},
	}
	if claim.Outcome == binding.NoDefault {
		finding.Message = "the claim names no StorageClass, and the cluster has no default"
	}
	names := cluster.List[*storagev1.StorageClass](pass.Cluster, "").Names()
	meant := suggest.Nearest(claim.ClassName, names)
	switch {
	case meant != "":
		finding.Help = fmt.Sprintf("did you mean %q? The classes are %s", meant, suggest.List(names, 8))
	case len(names) > 0:
		finding.Help = "set storageClassName to one that exists: " + suggest.List(names, 8)
		if len(names) == 1 {
			meant = names[0]
		}
	default:
		finding.Help = "the cluster has no StorageClass at all: install a provisioner, or create a PersistentVolume that matches the claim"
	}
	if meant != "" {
		finding.Fix = check.Guess(claim.Template.Field(classField(claim)), meant)
	}
	if claim.Unknown != nil {
		finding.Doubts |= check.MayBeSupplied
		finding.Help += "\nAn existing volume may still match, but " + claim.Unknown.Cause + "."
	}
	return finding
}
