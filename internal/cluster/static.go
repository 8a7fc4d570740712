package cluster

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Gaps says what a Static source does not know. It returns nil where the
// source's objects are the whole truth. The name is empty for a listing, and
// all but the kind's API version is empty for discovery.
type Gaps func(kind object.Kind, namespace, name string) *Unknown

// UnknownFor knows nothing, for one reason.
func UnknownFor(reason *Unknown) Gaps {
	return func(object.Kind, string, string) *Unknown { return reason }
}

// Static is a Source over objects in memory.
type Static struct {
	// Kinds are those served. If nil, they are the built-in kinds and those of
	// the objects and their definitions.
	Kinds []object.Kind

	objects index
	gaps    Gaps
}

// NewStatic serves the objects. With nil gaps, all else is absent.
func NewStatic(objects []*object.Object, gaps Gaps) *Static {
	if gaps == nil {
		gaps = UnknownFor(nil)
	}
	return &Static{objects: newIndex(objects), gaps: gaps}
}

// Get implements Source.
func (s *Static) Get(_ context.Context, kind object.Kind, namespace, name string) (*object.Object, error) {
	if found := s.objects.get(kind, namespace, name); found != nil {
		return found, nil
	}
	if unknown := s.gaps(kind, namespace, name); unknown != nil {
		return nil, unknown
	}
	return nil, ErrAbsent
}

// List implements Source.
func (s *Static) List(_ context.Context, kind object.Kind, namespace string) ([]*object.Object, error) {
	if unknown := s.gaps(kind, namespace, ""); unknown != nil {
		return nil, unknown
	}
	return s.objects.list(kind, namespace), nil
}

// Served implements Source.
func (s *Static) Served(_ context.Context, version schema.GroupVersion) ([]object.Kind, error) {
	all, err := s.kinds(version)
	var served []object.Kind
	for _, kind := range all {
		if kind.GroupVersion() == version {
			served = append(served, kind)
		}
	}
	return served, err
}

func (s *Static) kinds(version schema.GroupVersion) ([]object.Kind, error) {
	if s.Kinds != nil {
		return s.Kinds, nil
	}
	if unknown := s.gaps(object.Kind{GroupVersionKind: version.WithKind("")}, "", ""); unknown != nil {
		return nil, unknown
	}
	return append(s.objects.customKinds(), object.Builtins()...), nil
}
