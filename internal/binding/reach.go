package binding

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

// Reaches reports whether the claim's volume may be usable on the node.
func (c *Claim) Reaches(node *corev1.Node) bool {
	if slices.ContainsFunc(c.Volumes, func(v *corev1.PersistentVolume) bool { return usableOn(v, node) }) {
		return true
	}
	if c.Outcome == Dynamic {
		terms := c.Class.AllowedTopologies
		return len(terms) == 0 || slices.ContainsFunc(terms, func(term corev1.TopologySelectorTerm) bool { return inTopology(term, node) })
	}
	return c.Outcome != Static || len(c.Volumes) == 0
}

// Waits reports that the claim binds only once the scheduler picks a node.
func (c *Claim) Waits() bool {
	reserved := len(c.Volumes) == 1 && c.Volumes[0].Spec.ClaimRef != nil
	return c.Spec.VolumeName == "" && !reserved && c.Class != nil &&
		ptr.Deref(c.Class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

func usableOn(v *corev1.PersistentVolume, node *corev1.Node) bool {
	// Older volumes give their zones in a label. It binds only nodes that have one.
	for _, label := range []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion} {
		if zones, here := v.Labels[label], node.Labels[label]; zones != "" && here != "" && !slices.Contains(strings.Split(zones, "__"), here) {
			return false
		}
	}
	return volume.CheckNodeAffinity(v, node.Labels) == nil
}

func inTopology(term corev1.TopologySelectorTerm, node *corev1.Node) bool {
	return !slices.ContainsFunc(term.MatchLabelExpressions, func(r corev1.TopologySelectorLabelRequirement) bool {
		// CSI migration translates the deprecated keys, which nodes may lack.
		value, labelled := node.Labels[r.Key]
		return !slices.Contains(r.Values, value) && (labelled || !strings.HasPrefix(r.Key, "failure-domain."))
	})
}
