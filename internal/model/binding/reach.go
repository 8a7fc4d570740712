package binding

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

// Reach is the nodes on which all volumes of a replica may be usable. It has
// every node where that is unknown. Nobody changes it.
func (b *Bindings) Reach(w *workload.Workload, replica int) nodeset.Set {
	nodes := nodeset.Of(b.facts.Cluster).All()
	for _, mount := range b.Mounts[w] {
		if claim := mount.Of(replica); claim != nil {
			nodes = nodes.And(b.ClaimReach(claim))
		}
	}
	return nodes
}

// ClaimReach is Reach for one claim.
func (b *Bindings) ClaimReach(c *Claim) nodeset.Set {
	table := nodeset.Of(b.facts.Cluster)
	provisioned := c.Outcome == Dynamic
	if provisioned && len(c.Class.AllowedTopologies) == 0 || !provisioned && (c.Outcome != Static || len(c.Volumes) == 0) {
		return table.All()
	}
	return b.claimReach.Get(c, func() nodeset.Set {
		nodes := table.None()
		for _, v := range c.Volumes {
			nodes.AddAll(b.volumeReach.Get(v, func() nodeset.Set { return usableOn(table, v) }))
		}
		if provisioned {
			for _, term := range c.Class.AllowedTopologies {
				nodes.AddAll(inTopology(table, term))
			}
		}
		return nodes
	})
}

// Waits reports that the claim binds only once the scheduler picks a node.
func (c *Claim) Waits() bool {
	reserved := len(c.Volumes) == 1 && c.Volumes[0].Spec.ClaimRef != nil
	return c.Spec.VolumeName == "" && !reserved && c.Class != nil &&
		ptr.Deref(c.Class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

var topologyLabels = map[string]string{
	corev1.LabelTopologyZone: corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone: corev1.LabelTopologyZone,
	corev1.LabelTopologyRegion: corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
}

func usableOn(table *nodeset.Table, v *corev1.PersistentVolume) nodeset.Set {
	nodes := table.All()
	// Older volumes give their zones in a label. It binds only nodes that have it, or its newer name.
	for key, newer := range topologyLabels {
		if zones := v.Labels[key]; zones != "" {
			outside := func(label string) nodeset.Set {
				return table.Label(label).Covered().Without(table.Label(label).With(append(strings.Split(zones, "__"), "")...))
			}
			nodes = nodes.Without(outside(key)).Without(outside(newer).Without(table.Label(key).Covered()))
		}
	}
	var distinctions []nodeset.Set
	if affinity := v.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		for _, term := range affinity.Required.NodeSelectorTerms {
			distinctions = append(distinctions, table.Distinctions(term)...)
		}
	}
	return nodes.Sift(distinctions, func(node *corev1.Node) bool { return volume.CheckNodeAffinity(v, node.Labels) == nil })
}

func inTopology(table *nodeset.Table, term corev1.TopologySelectorTerm) nodeset.Set {
	nodes := table.All()
	for _, r := range term.MatchLabelExpressions {
		label := table.Label(r.Key)
		meeting := label.With(r.Values...)
		// CSI migration translates the deprecated keys, which nodes may lack.
		if strings.HasPrefix(r.Key, "failure-domain.") {
			meeting.AddAll(nodes.Without(label.Covered()))
		}
		nodes = nodes.And(meeting)
	}
	return nodes
}
