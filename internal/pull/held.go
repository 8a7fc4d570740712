package pull

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/registry"
)

// The kubelet reports only so many images, and so many names for each.
const (
	listedImagesCap = 50
	listedNamesCap  = 5
)

var cappedList = &cluster.Unknown{
	Cause:  "nodes list only some of their images",
	Remedy: "look with `crictl images` on a node",
}

// Held says which of the nodes that a pod may land on hold an image.
type Held struct {
	// On counts the nodes that are known to hold it, out of Of.
	On, Of     int
	Everywhere bool
	// Declared means that the user says that every node holds it.
	Declared bool
	// Unknown is set if more nodes may hold it.
	Unknown *cluster.Unknown
	// Digests are those under which a node pulled it. A side-loaded image has
	// none.
	Digests []string
	// InDocker means that the Docker on the user's machine holds it.
	InDocker bool
}

// Somewhere reports that at least one node holds the image.
func (h Held) Somewhere() bool { return h.On > 0 || h.Everywhere }

// listedOnAll is the cheap look: it stops at the first node that lacks it.
func listedOnAll(facts *check.Facts, p *Pull) Held {
	if Matches(facts.Settings.Preloaded, p.Ref) {
		return Held{Everywhere: true, Declared: true}
	}
	nodes := p.Placement.Likely()
	held := Held{Of: len(nodes), Unknown: p.Placement.Unknown}
	if len(nodes) == 0 {
		return held
	}
	names := storedNames(p.Ref)
	for _, node := range nodes {
		if !held.note(node, p.Ref, names) {
			return held
		}
	}
	held.Everywhere = true
	return held
}

// search looks at every node, and asks the user's own tools.
func search(facts *check.Facts, p *Pull) Held {
	nodes := p.Placement.Likely()
	held := Held{Of: len(nodes), Unknown: p.Placement.Unknown}
	if len(nodes) > 0 {
		names, among := storedNames(p.Ref), rosterOf(facts.Cluster, p.Placement)
		capped := among.capped
		for _, node := range listing(facts.Cluster, names) {
			if among.names[node.Name] && held.note(node, p.Ref, names) && !listsEverything(node) {
				capped--
			}
		}
		if capped > 0 {
			held.Unknown = cappedList
		}
	}
	target, local := facts.Cluster.Target, facts.Cluster.Local()
	if target.Origin == cluster.Profile {
		held.Unknown = cluster.AssumedOnly
	}
	if target.Host == nil || local.Product == "" {
		return held
	}
	if loaded, known := target.Host.Loaded(facts.Context, local, p.Ref); known {
		held.Unknown = nil
		// The list merges all nodes, and loading goes to all of them too.
		held.Everywhere = loaded && held.On == 0
	}
	if !held.Somewhere() {
		held.InDocker = target.Host.InDocker(facts.Context, p.Ref)
		if held.InDocker && local.Desktop() {
			held.Unknown = &cluster.Unknown{Cause: string(local.Product) + " may share Docker's images", Remedy: "apply it and see"}
			held.Everywhere = local.Product == cluster.DockerDesktop || local.Product == cluster.OrbStack
		}
	}
	return held
}

func (h *Held) note(node *corev1.Node, ref registry.Reference, names []string) bool {
	// Only CRI-O finds "localhost/app" when asked for "app".
	if !strings.HasPrefix(node.Status.NodeInfo.ContainerRuntimeVersion, "cri-o:") {
		names = names[:2]
	}
	for _, image := range node.Status.Images {
		if !slices.ContainsFunc(image.Names, func(name string) bool { return slices.Contains(names, name) }) {
			continue
		}
		h.On++
		for _, name := range image.Names {
			repository, digest, pinned := strings.Cut(name, "@")
			if pinned && (repository == ref.Name() || repository == ref.Familiar()) && !slices.Contains(h.Digests, digest) {
				h.Digests = append(h.Digests, digest)
			}
		}
		return true
	}
	return false
}

// OtherTags lists the tags of the image's repository that its nodes hold.
func (p *Pull) OtherTags() []string {
	var tags []string
	full, short := p.Ref.Name()+":", p.Ref.Familiar()+":"
	for _, node := range p.Placement.Likely() {
		for _, image := range node.Status.Images {
			for _, name := range image.Names {
				if !strings.HasPrefix(name, full) && !strings.HasPrefix(name, short) {
					continue
				}
				if tag := name[strings.LastIndex(name, ":")+1:]; tag != p.Ref.Tag && !strings.Contains(tag, "/") && !slices.Contains(tags, tag) {
					tags = append(tags, tag)
				}
			}
		}
	}
	slices.Sort(tags)
	return tags
}

// storedNames are how containerd, Docker and CRI-O list an image.
func storedNames(ref registry.Reference) []string {
	suffix := ":" + ref.Tag
	if ref.Digest != "" {
		suffix = "@" + ref.Digest
	}
	return []string{ref.Name() + suffix, ref.Familiar() + suffix, "localhost/" + ref.Familiar() + suffix}
}

// listsEverything is false at either cap, and where the list is switched off.
func listsEverything(node *corev1.Node) bool {
	images := node.Status.Images
	return len(images) > 0 && len(images) < listedImagesCap &&
		!slices.ContainsFunc(images, func(image corev1.ContainerImage) bool { return len(image.Names) >= listedNamesCap })
}
