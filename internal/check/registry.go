package check

import (
	"context"

	"github.com/kcheck-dev/kcheck/registry"
)

// Registry is what rules may ask of a registry.Client.
type Registry interface {
	Resolve(ctx context.Context, ref registry.Reference, credential registry.Credential) (*registry.Image, error)
	Select(ctx context.Context, image *registry.Image, node registry.Node) (*registry.Variant, error)
	Tags(ctx context.Context, ref registry.Reference, credential registry.Credential) ([]string, error)
}

// ParsePlatforms reads the text form of Settings.Platforms.
func ParsePlatforms(texts []string) ([]registry.Node, error) {
	var nodes []registry.Node
	for _, text := range texts {
		node, err := registry.ParseNode(text)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}
