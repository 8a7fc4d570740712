package pull

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/nodeset"
	"github.com/kcheck-dev/kcheck/internal/registry"
)

// The kubelet reports only so many images, and so many names for each.
const (
	listedImagesCap = 50
	listedNamesCap  = 5
)

// inventory is the images that nodes list, so that no image need try every node.
type inventory struct {
	byName map[string][]*corev1.Node
	// tags are those of each repository.
	tags map[string][]string
	// capped are the nodes that may hold more images than they list.
	capped nodeset.Set
}

type inventoryKey struct{}

func inventoryOf(view *cluster.View) *inventory {
	return nodeset.Derive(view, inventoryKey{}, func(table *nodeset.Table) *inventory {
		all := &inventory{byName: map[string][]*corev1.Node{}, tags: map[string][]string{}}
		all.capped = table.All().Where(func(node *corev1.Node) bool { return !listsEverything(node) })
		for node := range table.All().All() {
			for _, image := range node.Status.Images {
				for _, name := range image.Names {
					all.byName[name] = append(all.byName[name], node)
				}
			}
		}
		for name := range all.byName {
			if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") && !strings.Contains(name, "@") {
				all.tags[name[:colon]] = append(all.tags[name[:colon]], name[colon+1:])
			}
		}
		return all
	})
}

// listsEverything is false at either cap, and where the list is switched off.
func listsEverything(node *corev1.Node) bool {
	images := node.Status.Images
	return len(images) > 0 && len(images) < listedImagesCap &&
		!slices.ContainsFunc(images, func(image corev1.ContainerImage) bool { return len(image.Names) >= listedNamesCap })
}

// holders are the nodes that list one image.
type holders struct {
	nodes    nodeset.Set
	byDigest map[string]nodeset.Set
}

type holdersKey struct{ ref registry.Reference }

func holdersOf(view *cluster.View, ref registry.Reference) (_ holders, some bool) {
	all, names := inventoryOf(view), storedNames(ref)
	if !slices.ContainsFunc(names, func(name string) bool { return len(all.byName[name]) > 0 }) {
		return holders{}, false
	}
	return nodeset.Derive(view, holdersKey{ref}, func(table *nodeset.Table) holders {
		h := holders{table.None(), map[string]nodeset.Set{}}
		for _, name := range slices.Compact(slices.Clone(names)) {
			for _, node := range all.byName[name] {
				h.note(table, node, ref, names)
			}
		}
		return h
	}), true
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

// storedNames are how containerd, Docker and CRI-O list an image.
func storedNames(ref registry.Reference) []string {
	suffix := ":" + ref.Tag
	if ref.Digest != "" {
		suffix = "@" + ref.Digest
	}
	return []string{ref.Name() + suffix, ref.Familiar() + suffix, "localhost/" + ref.Familiar() + suffix}
}
