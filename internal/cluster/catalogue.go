package cluster

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

// Catalogue is a Source that can list every API version that it serves.
type Catalogue interface {
	Versions(ctx context.Context) ([]schema.GroupVersion, error)
}

// AllServed gives the kinds of every API version. A version that does not
// answer, such as a broken aggregated API, has none.
func (t *Target) AllServed(ctx context.Context) (served map[schema.GroupVersion][]object.Kind, known bool) {
	const versionsAtOnce = 16
	catalogue, ok := t.Source.(Catalogue)
	if !ok {
		return nil, false
	}
	versions, err := catalogue.Versions(ctx)
	if err != nil {
		return nil, false
	}
	served = map[schema.GroupVersion][]object.Kind{}
	for i, kinds := range parallel.Map(versions, versionsAtOnce, func(version schema.GroupVersion) []object.Kind {
		kinds, _ := t.Source.Served(ctx, version)
		return kinds
	}) {
		if left := t.stillServed(kinds); len(left) > 0 || len(kinds) == 0 {
			served[versions[i]] = left
		}
	}
	return served, true
}

// stillServed leaves out the kinds that a supposed release has removed.
func (t *Target) stillServed(kinds []object.Kind) []object.Kind {
	if !t.Supposed {
		return kinds
	}
	return slices.DeleteFunc(slices.Clone(kinds), func(kind object.Kind) bool {
		removal, removed := apis.Removed(kind.GroupVersionKind)
		return removed && removal.Minor <= t.Minor
	})
}

// Versions implements Catalogue.
func (s *Static) Versions(context.Context) ([]schema.GroupVersion, error) {
	all, err := s.kinds(schema.GroupVersion{})
	var versions []schema.GroupVersion
	for _, kind := range all {
		if !slices.Contains(versions, kind.GroupVersion()) {
			versions = append(versions, kind.GroupVersion())
		}
	}
	return versions, err
}
