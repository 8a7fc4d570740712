// Package placement works out which nodes a pod may land on, by its selector,
// affinity and tolerations. Whether it fits there is the scheduler rules' job.
package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/labelindex"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/registry"
)

// Placement is where one pod may land. Nobody changes it.
type Placement struct {
	// Unknown is set if the nodes cannot be seen.
	Unknown *cluster.Unknown
	// Selected are the nodes that match nodeName, selector and affinity.
	Selected []*corev1.Node
	// Eligible are those of Selected whose taints the pod tolerates.
	Eligible []*corev1.Node
	// Platforms groups Likely by platform, in the order of their names.
	Platforms []Group
}

// Group is the nodes of one platform.
type Group struct {
	Platform registry.Node
	Nodes    []*corev1.Node
}

// Likely gives the eligible nodes or, while taints keep the pod off all of
// them, the selected ones.
func (p *Placement) Likely() []*corev1.Node {
	if len(p.Eligible) > 0 {
		return p.Eligible
	}
	return p.Selected
}

type constraintKey string

// Of places a pod. Pods with the same constraints share one answer.
func Of(view *cluster.View, pod *corev1.Pod) *Placement {
	nodes := view.Nodes()
	if nodes.Unknown != nil {
		return &Placement{Unknown: nodes.Unknown}
	}
	pod = Admitted(view, pod)
	constraints := corev1.PodSpec{NodeName: pod.Spec.NodeName, NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if affinity := pod.Spec.Affinity; affinity != nil {
		constraints.Affinity = &corev1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
	key, _ := constraints.Marshal() // Generated code, which sorts maps and cannot fail.
	return cluster.Derive(view, constraintKey(key), nodeKind(), func() (*Placement, bool) {
		return place(pod, selected(view, constraints)), true
	})
}

type selectionKey string

// selected is shared by pods that differ only in their tolerations.
func selected(view *cluster.View, constraints corev1.PodSpec) []*corev1.Node {
	constraints.Tolerations = nil
	key, _ := constraints.Marshal()
	return cluster.Derive(view, selectionKey(key), nodeKind(), func() ([]*corev1.Node, bool) {
		var nodes []*corev1.Node
		affinity := nodeaffinity.NewRequiredNodeAffinity(nil, constraints.Affinity)
		for _, node := range labelled(view, constraints.NodeSelector) {
			// An invalid term matches nothing, and is reported on its own.
			if matches, _ := affinity.Match(node); matches && (constraints.NodeName == "" || constraints.NodeName == node.Name) {
				nodes = append(nodes, node)
			}
		}
		return nodes, true
	})
}

func nodeKind() []object.Kind { return []object.Kind{object.KindOf[*corev1.Node]()} }

type labelIndexKey struct{}

// labelled finds the nodes of a selector by an index, so that many pods with
// different selectors do not each try every node.
func labelled(view *cluster.View, selector map[string]string) []*corev1.Node {
	nodes := view.Nodes().Items
	if len(selector) == 0 {
		return nodes
	}
	index := cluster.Derive(view, labelIndexKey{}, nodeKind(), func() (*labelindex.Items[*corev1.Node], bool) {
		index := &labelindex.Items[*corev1.Node]{}
		for _, node := range nodes {
			index.Add(node.Labels, node)
		}
		return index, true
	})
	return slices.Collect(index.Matching(labels.SelectorFromValidatedSet(selector)))
}

func place(pod *corev1.Pod, nodes []*corev1.Node) *Placement {
	placement := &Placement{Selected: nodes}
	for _, node := range nodes {
		if _, repelled := Untolerated(pod, node); !repelled {
			placement.Eligible = append(placement.Eligible, node)
		}
	}
	for _, node := range placement.Likely() {
		platform := PlatformOf(node)
		i := slices.IndexFunc(placement.Platforms, func(g Group) bool { return g.Platform == platform })
		if i < 0 {
			i, placement.Platforms = len(placement.Platforms), append(placement.Platforms, Group{Platform: platform})
		}
		placement.Platforms[i].Nodes = append(placement.Platforms[i].Nodes, node)
	}
	slices.SortStableFunc(placement.Platforms, func(a, b Group) int { return strings.Compare(a.Platform.String(), b.Platform.String()) })
	return placement
}
