package pull

import (
	"slices"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
)

var cappedList = &cluster.Unknown{
	Cause:  "nodes list only some of their images",
	Remedy: "list a node's images with `crictl images`",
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

// listed goes by the settings and the nodes' own lists.
func listed(facts *check.Facts, p *Pull) Held {
	if Matches(facts.Settings.Preloaded, p.Ref) {
		return Held{Everywhere: true, Declared: true}
	}
	nodes := p.Placement.Likely()
	held := Held{Of: nodes.Len(), Unknown: p.Placement.Unknown}
	if held.Of == 0 {
		return held
	}
	holders := holdersOf(facts.Cluster, p.Ref)
	held.On, held.Digests = nodes.Common(holders.nodes), holders.digestsOn(nodes)
	held.Everywhere = held.On == held.Of
	if !nodes.And(inventoryOf(facts.Cluster).capped).Within(holders.nodes) {
		held.Unknown = cappedList
	}
	return held
}

// search adds what the user's own tools know.
func search(facts *check.Facts, p *Pull) Held {
	held := p.Held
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
			held.Unknown = &cluster.Unknown{
				Cause: string(local.Product) + " may share Docker's images", Remedy: "apply the manifest, and see whether the pod starts",
			}
			held.Everywhere = local.Product == cluster.DockerDesktop || local.Product == cluster.OrbStack
		}
	}
	return held
}

// OtherTags lists the tags of the image's repository that its nodes hold.
func (p *Pull) OtherTags(view *cluster.View) []string {
	nodes := p.Placement.Likely()
	if nodes.Empty() {
		return nil
	}
	var tags []string
	index := inventoryOf(view).covering(p.Ref)
	for _, repository := range []string{p.Ref.Name(), p.Ref.Familiar()} {
		for _, tag := range index.tags[repository] {
			if tag != p.Ref.Tag && slices.ContainsFunc(index.byName[repository+":"+tag], nodes.Has) {
				tags = append(tags, tag)
			}
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}
