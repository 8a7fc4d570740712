package binding

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// NoProvisioner marks a class whose volumes are made by hand.
const NoProvisioner = "kubernetes.io/no-provisioner"

func resolve(view *cluster.View, claims []*Claim) {
	var needVolumes []*Claim
	for _, claim := range claims {
		if claim.Outcome == Static {
			continue
		}
		resolveClass(view, claim)
		if claim.Spec.VolumeName != "" {
			resolveNamed(view, claim)
			continue
		}
		if claim.Outcome == Unknown && claim.ClassName == "" {
			continue // The default class decides which volumes match.
		}
		volumes := volumesByClass(view)
		claim.Volumes = volumes.matching(view, claim)
		switch {
		case len(claim.Volumes) > 0 && claim.Outcome == Dynamic:
		case len(claim.Volumes) > 0:
			needVolumes = append(needVolumes, claim)
		case claim.Outcome != Dynamic && claim.Outcome != Unknown:
			claim.Unknown = volumes.unknown
			if claim.Class == nil {
				claim.Taken = volumes.taken(claim)
			}
			if len(claim.Taken) > 0 {
				claim.Outcome = NoVolume
			}
		}
	}
	share(needVolumes, volumesByClass(view).unknown)
}

// resolveClass sets the outcome that holds if no existing volume matches.
func resolveClass(view *cluster.View, claim *Claim) {
	claim.ClassName = volume.GetPersistentVolumeClaimClass(claim.PersistentVolumeClaim)
	_, annotated := claim.Annotations[corev1.BetaStorageClassAnnotation]
	switch {
	case claim.ClassName != "":
		found := cluster.Get[*storagev1.StorageClass](view, "", claim.ClassName)
		if claim.Class, claim.Outcome = found.Value, NoClass; !found.Present() && found.Unknown != nil {
			claim.Outcome, claim.Unknown = Unknown, found.Unknown
		}
	case annotated || claim.Spec.StorageClassName != nil:
		claim.Outcome = NoVolume
	default:
		classes := cluster.List[*storagev1.StorageClass](view, "")
		if claim.Class, claim.Outcome = DefaultClass(classes.Items), NoDefault; claim.Class == nil && classes.Unknown != nil {
			claim.Outcome, claim.Unknown = Unknown, classes.Unknown
		}
	}
	if claim.Class != nil {
		if claim.ClassName, claim.Outcome = claim.Class.Name, Dynamic; claim.Class.Provisioner == NoProvisioner {
			claim.Outcome = NoVolume
		}
	}
}

// IsDefault reports whether the class is marked as a default one.
func IsDefault(class *storagev1.StorageClass) bool {
	return class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
		class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
}

// DefaultClass is the newest of those marked, and then the first by name.
func DefaultClass(classes []*storagev1.StorageClass) *storagev1.StorageClass {
	marked := slices.DeleteFunc(slices.Clone(classes), func(class *storagev1.StorageClass) bool { return !IsDefault(class) })
	if len(marked) == 0 {
		return nil
	}
	return slices.MinFunc(marked, func(a, b *storagev1.StorageClass) int {
		// One that is only written so far will be the newest.
		if a.CreationTimestamp.IsZero() != b.CreationTimestamp.IsZero() {
			return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
		}
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
}

// resolveNamed handles a claim that names its volume, as every bound one does.
func resolveNamed(view *cluster.View, claim *Claim) {
	found := cluster.Get[*corev1.PersistentVolume](view, "", claim.Spec.VolumeName)
	defaultUnknown := claim.Outcome == Unknown && claim.ClassName == ""
	bound := claim.Status.Phase == corev1.ClaimBound
	switch {
	case found.Present() && found.Object.Declared, bound && !found.Present():
		claim.Outcome, claim.Unknown = Static, nil
	case !found.Present():
		if claim.Outcome, claim.Unknown = NoVolume, found.Unknown; found.Unknown != nil {
			claim.Outcome = Unknown
		}
	case bound, volume.IsVolumeBoundToClaim(found.Value, claim.PersistentVolumeClaim), accepts(view, claim, found.Value):
		claim.Outcome, claim.Unknown, claim.Volumes = Static, nil, []*corev1.PersistentVolume{found.Value}
	case !defaultUnknown:
		claim.Outcome, claim.Unknown = NoVolume, nil
	}
}

// accepts asks Kubernetes' own matcher about one volume.
func accepts(view *cluster.View, claim *Claim, candidate *corev1.PersistentVolume) bool {
	asked, offered := *claim.PersistentVolumeClaim, *candidate
	if offered.Status.Phase == "" || offered.Status.Phase == corev1.VolumePending ||
		offered.Status.Phase == corev1.VolumeReleased && offered.Spec.ClaimRef == nil {
		offered.Status.Phase = corev1.VolumeAvailable // It is about to be.
	}
	if asked.Spec.VolumeName != "" {
		asked.Spec.Selector = nil
	}
	for _, class := range claim.possibleClasses(view) {
		asked.Spec.StorageClassName = &class
		match, _ := volume.FindMatchingVolume(&asked, []*corev1.PersistentVolume{&offered}, nil, nil, false, true)
		if match != nil && volume.CheckAccessModes(&asked, &offered) {
			return true
		}
	}
	return false
}

// possibleClasses adds "" where the claim may arrive before its default class.
func (c *Claim) possibleClasses(view *cluster.View) []string {
	if c.Defaulted() && !cluster.Before[*storagev1.StorageClass](view, "", c.ClassName).Present() {
		return []string{c.ClassName, ""}
	}
	return []string{c.ClassName}
}

// Defaulted reports that the claim names no class, and gets the default.
func (c *Claim) Defaulted() bool {
	return c.ClassName != volume.GetPersistentVolumeClaimClass(c.PersistentVolumeClaim)
}

type volumeIndex struct {
	unknown  *cluster.Unknown
	free     map[string][]*corev1.PersistentVolume
	reserved map[[2]string][]*corev1.PersistentVolume
	// handMade are the reserved ones that no provisioner has made, by class.
	handMade map[string][]*corev1.PersistentVolume
}

type volumeIndexKey struct{}

func volumesByClass(view *cluster.View) volumeIndex {
	return cluster.Derive(view, volumeIndexKey{}, []object.Kind{object.KindOf[*corev1.PersistentVolume]()}, func() (volumeIndex, bool) {
		volumes := cluster.List[*corev1.PersistentVolume](view, "")
		index := volumeIndex{
			unknown: volumes.Unknown, free: map[string][]*corev1.PersistentVolume{},
			reserved: map[[2]string][]*corev1.PersistentVolume{}, handMade: map[string][]*corev1.PersistentVolume{},
		}
		for _, v := range volumes.Items {
			class := volume.GetPersistentVolumeClass(v)
			if ref := v.Spec.ClaimRef; ref != nil {
				key := [2]string{ref.Namespace, ref.Name}
				index.reserved[key] = append(index.reserved[key], v)
				if v.Annotations[volume.AnnDynamicallyProvisioned] == "" {
					index.handMade[class] = append(index.handMade[class], v)
				}
			} else {
				index.free[class] = append(index.free[class], v)
			}
		}
		return index, volumes.Unknown == nil
	})
}

// taken gives the volumes which show that a claim's class needs no object. Those of other namespaces are other people's.
func (x volumeIndex) taken(claim *Claim) []*corev1.PersistentVolume {
	if len(x.free[claim.ClassName]) > 0 || len(x.reserved[[2]string{claim.Namespace, claim.Name}]) > 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(x.handMade[claim.ClassName]), func(v *corev1.PersistentVolume) bool {
		return v.Spec.ClaimRef.Namespace != claim.Namespace
	})
}

func (x volumeIndex) matching(view *cluster.View, claim *Claim) []*corev1.PersistentVolume {
	for _, reserved := range x.reserved[[2]string{claim.Namespace, claim.Name}] {
		if accepts(view, claim, reserved) {
			return []*corev1.PersistentVolume{reserved}
		}
	}
	var matches []*corev1.PersistentVolume
	for _, class := range claim.possibleClasses(view) {
		for _, free := range x.free[class] {
			if accepts(view, claim, free) {
				matches = append(matches, free)
			}
		}
	}
	return matches
}

// share gives each claim a volume of its own. Which claim binds first is a
// race, so a claim goes without only if no order serves them all.
func share(claims []*Claim, moreVolumes *cluster.Unknown) {
	holder := map[*corev1.PersistentVolume]*Claim{}
	var seat func(claim *Claim, tried map[*corev1.PersistentVolume]bool) bool
	seat = func(claim *Claim, tried map[*corev1.PersistentVolume]bool) bool {
		if i := slices.IndexFunc(claim.Volumes, func(v *corev1.PersistentVolume) bool { return holder[v] == nil }); i >= 0 {
			holder[claim.Volumes[i]] = claim
			return true
		}
		for _, v := range claim.Volumes {
			if !tried[v] {
				if tried[v] = true; seat(holder[v], tried) {
					holder[v] = claim
					return true
				}
			}
		}
		return false
	}
	for _, claim := range claims {
		switch {
		case seat(claim, map[*corev1.PersistentVolume]bool{}):
			claim.Outcome, claim.Unknown = Static, nil
		case claim.Outcome != Unknown:
			claim.Outcome, claim.Outbid, claim.Unknown = NoVolume, true, moreVolumes
		}
	}
}
