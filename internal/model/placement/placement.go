// Package placement works out which nodes a pod may land on, by its selector,
// affinity and tolerations. Whether it fits there is the scheduler rules' job.
package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/registry"
)

// Placement is where one pod may land. Nobody changes it.
type Placement struct {
	// Unknown is set if the nodes cannot be seen. The sets are then empty.
	Unknown *cluster.Unknown
	// Selected are the nodes that match nodeName, selector and affinity.
	Selected nodeset.Set
	// Eligible are those of Selected whose taints the pod tolerates.
	Eligible nodeset.Set
	// Platforms are those of Likely, in the order of their names.
	Platforms []registry.Node
	*Tolerance
}

// Likely gives the eligible nodes or, while taints keep the pod off all of
// them, the selected ones.
func (p *Placement) Likely() nodeset.Set {
	if p.Eligible.Empty() {
		return p.Selected
	}
	return p.Eligible
}

var noNodes = nodeset.New(nil).All()

type constraintKey string

// Of places a pod. Pods with the same constraints share one answer.
func Of(view *cluster.View, pod *corev1.Pod) *Placement {
	if unknown := view.Nodes().Unknown; unknown != nil {
		return &Placement{Unknown: unknown, Selected: noNodes, Eligible: noNodes}
	}
	pod = Admitted(view, pod)
	constraints := corev1.PodSpec{NodeName: pod.Spec.NodeName, NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if affinity := pod.Spec.Affinity; affinity != nil {
		constraints.Affinity = &corev1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
	key, _ := constraints.Marshal() // Generated code, which sorts maps and cannot fail.
	return nodeset.Derive(view, constraintKey(key), func(table *nodeset.Table) *Placement {
		p := &Placement{Selected: table.Selected(&pod.Spec), Tolerance: toleranceOf(view, pod)}
		p.Eligible = p.Selected.And(p.Tolerated)
		for platform := range byPlatform(view).Split(p.Likely()) {
			p.Platforms = append(p.Platforms, platform)
		}
		slices.SortStableFunc(p.Platforms, func(a, b registry.Node) int { return strings.Compare(a.String(), b.String()) })
		return p
	})
}

type platformsKey struct{}

func byPlatform(view *cluster.View) *nodeset.Partition[registry.Node] {
	return nodeset.Derive(view, platformsKey{}, func(table *nodeset.Table) *nodeset.Partition[registry.Node] {
		return nodeset.Group(table, func(node *corev1.Node) (registry.Node, bool) { return PlatformOf(node), true })
	})
}
