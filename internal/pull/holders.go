package pull

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/placement"
)

func nodeKind() []object.Kind { return []object.Kind{object.KindOf[*corev1.Node]()} }

type holdersKey struct{}

// listing finds the nodes that list any of the names, by an index, so that each
// image need not try every node.
func listing(view *cluster.View, names []string) []*corev1.Node {
	type index struct {
		nodes  []*corev1.Node
		byName map[string][]int32
	}
	all := cluster.Derive(view, holdersKey{}, nodeKind(), func() (index, bool) {
		nodes := view.Nodes()
		byName := map[string][]int32{}
		for i, node := range nodes.Items {
			for _, image := range node.Status.Images {
				for _, name := range image.Names {
					byName[name] = append(byName[name], int32(i))
				}
			}
		}
		return index{nodes.Items, byName}, nodes.Unknown == nil
	})
	var places []int32
	for _, name := range names {
		places = append(places, all.byName[name]...)
	}
	slices.Sort(places)
	var nodes []*corev1.Node
	for _, place := range slices.Compact(places) {
		nodes = append(nodes, all.nodes[place])
	}
	return nodes
}

// roster is the nodes that a pod is likely to land on.
type roster struct {
	names map[string]bool
	// capped counts those that may hold more images than they list.
	capped int
}

type rosterKey struct{ of *placement.Placement }

func rosterOf(view *cluster.View, of *placement.Placement) roster {
	return cluster.Derive(view, rosterKey{of}, nodeKind(), func() (roster, bool) {
		r := roster{names: make(map[string]bool, len(of.Likely()))}
		for _, node := range of.Likely() {
			if r.names[node.Name] = true; !listsEverything(node) {
				r.capped++
			}
		}
		return r, true
	})
}
