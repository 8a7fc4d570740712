package storage

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var noMatchingVolume = &check.Rule{
	Name:     "no-matching-volume",
	Stage:    check.StageStorage,
	Predicts: []check.Status{check.FailedScheduling},
	Summary:  "A claim can bind only an existing PersistentVolume, and none matches.",
	Doc: "No volume is created for a claim that has `storageClassName: \"\"` or a `volumeName`, " +
		"or whose StorageClass has no provisioner or does not exist. A volume matches if it has the same class and volume mode, is large enough, " +
		"has every access mode, fits the selector, and is free. Each volume serves one claim, so a StatefulSet needs one for each replica.\n\n" +
		"A claim with `volumeName` and no class is given the default class, and then no longer matches a volume without one.",
	Check: func(pass *check.Pass) {
		for _, claim := range binding.Of(pass.Facts).Claims {
			named := claim.Spec.VolumeName != ""
			switch {
			case claim.Status.Phase == corev1.ClaimLost:
			case claim.Unknown != nil && (claim.Outcome == binding.NoVolume || named):
				reportClaim(pass, claim, classField(claim), check.Finding{
					Message: "the claim needs an existing volume, which was not looked up", Unknown: claim.Unknown,
				})
			case claim.Outcome == binding.NoVolume,
				(claim.Outcome == binding.NoClass || claim.Outcome == binding.NoDefault) && nearestVolume(pass, claim) != nil:
				field, finding := unmatched(pass, claim)
				reportClaim(pass, claim, field, finding)
			}
		}
	},
}

func unmatched(pass *check.Pass, claim *binding.Claim) (object.Path, check.Finding) {
	finding := check.Finding{Absent: &object.Ref{Kind: "PersistentVolume", Name: claim.Spec.VolumeName}}
	if claim.Unknown != nil {
		finding.Doubts |= check.MayBeSupplied
	}
	nearest := nearestVolume(pass, claim)
	switch {
	case claim.Outbid:
		finding.Message = fmt.Sprintf("there are more claims than volumes: only %s can serve them", suggest.Count(len(claim.Volumes), "volume"))
		finding.Help = "a volume binds one claim: create one for each claim and replica"
	case len(claim.Taken) > 0:
		taken := claim.Taken[0]
		finding.Message = fmt.Sprintf("no volume is left for the claim: PersistentVolume %q belongs to the claim %q", taken.Name, taken.Spec.ClaimRef.Name)
		finding.Help = "a volume binds one claim: create one for each claim and replica"
	case nearest != nil:
		field, difference, help := differ(claim, nearest)
		finding.Message, finding.Help = fmt.Sprintf("no volume matches the claim: PersistentVolume %q %s", nearest.Name, difference), help
		return field, finding
	case claim.Spec.VolumeName != "":
		finding.Message = fmt.Sprintf("PersistentVolume %q does not exist", claim.Spec.VolumeName)
		finding.Help = "create it, or remove volumeName to have one provisioned"
		return "spec.volumeName", finding
	case claim.ClassName == "":
		finding.Message = `storageClassName "" asks for an existing volume without a class, and none is free`
		finding.Help = "create a PersistentVolume for the claim, or remove the field to use the default class"
	default:
		finding.Message = fmt.Sprintf("StorageClass %q provisions nothing, and has no free volume", claim.ClassName)
		finding.Help = "create a PersistentVolume of that class for each claim"
	}
	return classField(claim), finding
}

// nearestVolume finds the volume that the claim was probably meant for. Those
// bound to other claims are left out: they are other people's.
func nearestVolume(pass *check.Pass, claim *binding.Claim) *corev1.PersistentVolume {
	if claim.Spec.VolumeName != "" {
		return cluster.Get[*corev1.PersistentVolume](pass.Cluster, "", claim.Spec.VolumeName).Value
	}
	volumes := cluster.List[*corev1.PersistentVolume](pass.Cluster, "").Items
	i := slices.IndexFunc(volumes, func(v *corev1.PersistentVolume) bool {
		if ref := v.Spec.ClaimRef; ref != nil {
			return ref.Namespace == claim.Namespace && ref.Name == claim.Name
		}
		return volume.GetPersistentVolumeClass(v) == claim.ClassName
	})
	if i < 0 {
		return nil
	}
	return volumes[i]
}

// differ names the first thing that keeps a claim from a volume.
func differ(claim *binding.Claim, v *corev1.PersistentVolume) (field object.Path, difference, help string) {
	const either = "change the claim or the volume so that they agree"
	capacity, request := v.Spec.Capacity.Storage(), claim.Spec.Resources.Requests.Storage()
	class := volume.GetPersistentVolumeClass(v)
	selector, err := metav1.LabelSelectorAsSelector(claim.Spec.Selector)
	switch {
	case v.Status.Phase == corev1.VolumeReleased && v.Spec.ClaimRef != nil:
		return "spec", "is Released, and still reserved for a deleted claim",
			fmt.Sprintf("to use it again, with its data:\n  kubectl patch pv %s --type json -p '[{\"op\":\"remove\",\"path\":\"/spec/claimRef\"}]'", v.Name)
	case v.Spec.ClaimRef != nil && !volume.IsVolumeBoundToClaim(v, claim.PersistentVolumeClaim):
		return "spec.volumeName", "is reserved for another claim", "use another volume"
	case capacity.Cmp(*request) < 0:
		return "spec.resources.requests.storage", fmt.Sprintf("holds %s, and the claim asks for %s", capacity, request), either
	case !volume.CheckAccessModes(claim.PersistentVolumeClaim, v):
		return "spec.accessModes", fmt.Sprintf("offers %v, and the claim asks for %v", v.Spec.AccessModes, claim.Spec.AccessModes), either
	case volume.CheckVolumeModeMismatches(&claim.Spec, &v.Spec):
		return "spec.volumeMode", fmt.Sprintf("has the volumeMode %s, and the claim asks for %s",
			ptr.Deref(v.Spec.VolumeMode, corev1.PersistentVolumeFilesystem), ptr.Deref(claim.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)), either
	case class != claim.ClassName && claim.Defaulted():
		return classField(claim), fmt.Sprintf("has the class %q, and the claim gets the default class %q", class, claim.ClassName),
			fmt.Sprintf("set storageClassName: %q in the claim", class)
	case class != claim.ClassName:
		return classField(claim), fmt.Sprintf("has the class %q, and the claim asks for %q", class, claim.ClassName), either
	case claim.Spec.Selector != nil && (err != nil || !selector.Matches(labels.Set(v.Labels))):
		return "spec.selector", "lacks the labels that the claim selects", either
	}
	return "spec", "is being deleted, has failed, or has another volumeAttributesClassName", "use another volume"
}
