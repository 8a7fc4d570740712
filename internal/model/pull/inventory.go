package pull

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/registry"
)

// The kubelet reports only so many images, and so many names for each.
const (
	listedImagesCap = 50
	listedNamesCap  = 5
)

// Indexing all images costs about as much as this many searches for one. A
// webhook, whose nodes keep changing, seldom needs that many between changes.
const searchesBeforeIndex = 16

// inventory is the images that nodes list.
type inventory struct {
	nodes nodeset.Set
	// capped are the nodes that may hold more images than they list.
	capped   nodeset.Set
	searches atomic.Int64
	whole    func() imageIndex
}

type imageIndex struct {
	byName map[string][]*corev1.Node
	// tags are those of each repository.
	tags map[string][]string
}

type inventoryKey struct{}

func inventoryOf(view *cluster.View) *inventory {
	return nodeset.Derive(view, inventoryKey{}, func(table *nodeset.Table) *inventory {
		all := &inventory{nodes: table.All(), capped: table.All().Where(func(node *corev1.Node) bool { return !listsEverything(node) })}
		all.whole = sync.OnceValue(func() imageIndex { return all.index("") })
		return all
	})
}

// covering gives an index that has at least the image's repository.
func (all *inventory) covering(ref registry.Reference) imageIndex {
	if all.searches.Add(1) > searchesBeforeIndex {
		return all.whole()
	}
	return all.index(storedRepositories(ref)...)
}

func (all *inventory) index(prefixes ...string) imageIndex {
	index := imageIndex{map[string][]*corev1.Node{}, map[string][]string{}}
	for node := range all.nodes.All() {
		for _, image := range node.Status.Images {
			for _, name := range image.Names {
				if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
					index.byName[name] = append(index.byName[name], node)
				}
			}
		}
	}
	for name := range index.byName {
		if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") && !strings.Contains(name, "@") {
			index.tags[name[:colon]] = append(index.tags[name[:colon]], name[colon+1:])
		}
	}
	return index
}

// listsEverything is false at either cap, and where the list is switched off.
func listsEverything(node *corev1.Node) bool {
	images := node.Status.Images
	return len(images) > 0 && len(images) < listedImagesCap &&
		!slices.ContainsFunc(images, func(image corev1.ContainerImage) bool { return len(image.Names) >= listedNamesCap })
}

// storedRepositories are how containerd, Docker and CRI-O list an image's repository.
func storedRepositories(ref registry.Reference) []string {
	return []string{ref.Name(), ref.Familiar(), "localhost/" + ref.Familiar()}
}

func storedNames(ref registry.Reference) []string {
	suffix := ":" + ref.Tag
	if ref.Digest != "" {
		suffix = "@" + ref.Digest
	}
	names := storedRepositories(ref)
	for i := range names {
		names[i] += suffix
	}
	return names
}
