package pull

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/registry"
)

// holders are the nodes that list one image.
type holders struct {
	nodes    nodeset.Set
	byDigest map[string]nodeset.Set
}

type holdersKey struct{ ref registry.Reference }

func holdersOf(view *cluster.View, ref registry.Reference) holders {
	return nodeset.Derive(view, holdersKey{ref}, func(table *nodeset.Table) holders {
		h := holders{table.None(), map[string]nodeset.Set{}}
		index, names := inventoryOf(view).covering(ref), storedNames(ref)
		for _, name := range slices.Compact(slices.Clone(names)) {
			for _, node := range index.byName[name] {
				h.note(table, node, ref, names)
			}
		}
		return h
	})
}

func (h holders) note(table *nodeset.Table, node *corev1.Node, ref registry.Reference, names []string) {
	// Only CRI-O finds "localhost/app" when asked for "app".
	if !strings.HasPrefix(node.Status.NodeInfo.ContainerRuntimeVersion, "cri-o:") {
		names = names[:2]
	}
	for _, image := range node.Status.Images {
		if !slices.ContainsFunc(image.Names, func(name string) bool { return slices.Contains(names, name) }) {
			continue
		}
		h.nodes.Add(node)
		for _, name := range image.Names {
			repository, digest, pinned := strings.Cut(name, "@")
			if !pinned || repository != ref.Name() && repository != ref.Familiar() {
				continue
			}
			if _, met := h.byDigest[digest]; !met {
				h.byDigest[digest] = table.None()
			}
			h.byDigest[digest].Add(node)
		}
		return
	}
}

func (h holders) digestsOn(nodes nodeset.Set) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(h.byDigest)), func(digest string) bool { return nodes.Common(h.byDigest[digest]) == 0 })
}
