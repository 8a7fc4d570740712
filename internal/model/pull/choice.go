package pull

import (
	"slices"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/registry"
)

// Choice is what the nodes of one platform take from an image.
type Choice struct {
	Platform registry.Node
	// Assumed means that nothing is known of the nodes, and that this is only
	// the likeliest platform on which the image runs.
	Assumed bool
	// Either Variant or Err is set.
	Variant *registry.Variant
	Err     *registry.Error
}

// Foreign reports that the nodes pull the image and cannot execute it.
func (c Choice) Foreign() bool {
	if c.Variant == nil {
		return false
	}
	// No runtime matches the variant of an image without an index, and current CPUs run amd64/v3 and its like.
	built := c.Variant.Platform
	if built.Architecture == "amd64" || built.Architecture == "arm64" {
		built.Variant = ""
	}
	return !c.Platform.Runs(c.Variant.Platform) && !c.Platform.Runs(built)
}

// Common are the platforms of nearly all nodes, the likelier first.
var Common = []registry.Node{{OS: "linux", Architecture: "amd64"}, {OS: "linux", Architecture: "arm64"}}

// Permits reports whether the pod's selector and affinity allow a platform.
func (p *Pod) Permits(platform registry.Node) bool {
	return placement.Permits(p.Workload.Pod, cluster.PlatformLabels(platform.OS, platform.Architecture))
}

// Homes lists the node platforms that can run the image, likeliest first.
func (p *Pull) Homes() []registry.Node {
	var homes []registry.Node
	for _, common := range Common {
		if slices.ContainsFunc(p.Resolved.Platforms, common.Runs) {
			homes = append(homes, common)
		}
	}
	for _, offered := range p.Resolved.Platforms {
		if !slices.ContainsFunc(homes, func(home registry.Node) bool {
			return home.OS == offered.OS && home.Architecture == offered.Architecture
		}) {
			homes = append(homes, registry.Node{OS: offered.OS, Architecture: offered.Architecture, Variant: offered.Variant})
		}
	}
	return homes
}

func (p *Pull) choose(facts *check.Facts) {
	for _, platform := range p.Placement.Platforms {
		if platform.Architecture != "" {
			p.Choices = append(p.Choices, Choice{Platform: platform})
		}
	}
	if len(facts.Cluster.Nodes().Items) == 0 {
		for _, platform := range facts.Settings.Platforms {
			if p.Permits(platform) {
				p.Choices = append(p.Choices, Choice{Platform: platform})
			}
		}
	}
	if len(p.Choices) == 0 {
		homes := p.Homes()
		if i := slices.IndexFunc(homes, p.Permits); i >= 0 {
			p.Choices = []Choice{{Platform: homes[i], Assumed: true}}
		}
	}
	for i := range p.Choices {
		variant, err := facts.Registry.Select(facts.Context, p.Resolved, p.Choices[i].Platform)
		p.Choices[i].Variant, p.Choices[i].Err = variant, classified(err)
	}
}
