package pull

import (
	"path"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/registry"
)

// NodesLogIn reports that nodes are declared to have their own access to the registry.
func (p *Pull) NodesLogIn(facts *check.Facts) bool {
	return slices.ContainsFunc(facts.Settings.NodeCredentials, func(pattern string) bool {
		matched, _ := path.Match(pattern, p.Ref.Host) // A malformed pattern matches nothing.
		return matched
	})
}

// mayBeHidden reports a 404 that nodes may not get. Some registries, such as
// Artifactory, answer so for a repository that the caller has no access to.
func (p *Pull) mayBeHidden(facts *check.Facts) bool {
	if !p.NodesLogIn(facts) || p.Ref.Official() {
		return false
	}
	if p.Err.Reason != registry.TagMissing && p.Err.Reason != registry.DigestMissing {
		return p.Err.Reason == registry.RepositoryMissing
	}
	// Not every registry tells a missing tag from a missing repository, and Docker Hub refuses what it hides.
	if len(p.Tried) > 0 || p.Ref.Host == registry.DockerHub {
		return false
	}
	tags, _ := facts.Registry.Tags(facts.Context, p.Ref, p.Access) // Only a tag proves that the repository is in sight.
	return len(tags) == 0
}
