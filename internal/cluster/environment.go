package cluster

import (
	"slices"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// surroundings is what the views of one environment share, so that the cost of
// seeing the other units is paid once, and not by each.
type surroundings struct {
	manifests index
	derived   memo.Table
	units     memo.Map[*object.Scope, *apply.Unit]
	changes   memo.Map[*object.Object, Change]
}

func (t *Target) surroundings(environment *object.Environment) *surroundings {
	if environment == nil {
		return nil
	}
	return object.Shared(environment, t, func(objects []*object.Object) *surroundings { return &surroundings{manifests: newIndex(objects)} })
}

func (s *surroundings) index() index {
	if s == nil {
		return nil
	}
	return s.manifests
}

// Planned finds an object as it is written in the scope, or else in another unit
// of its environment. It gives nil if neither has it.
func (v *View) Planned(kind object.Kind, namespace, name string) *object.Object {
	if own := v.manifests.get(kind, namespace, name); own != nil {
		return own
	}
	return v.around.index().get(kind, namespace, name)
}

// AllPlanned lists the objects of a kind as they are written, in the scope and in
// the other units of its environment. An empty namespace means all.
func (v *View) AllPlanned(kind object.Kind, namespace string) []*object.Object {
	own, others := v.manifests.list(kind, namespace), v.around.index().list(kind, namespace)
	switch {
	case len(others) == 0:
		return own
	case v.addsNothing(kind):
		return others
	}
	others = slices.DeleteFunc(slices.Clone(others), func(o *object.Object) bool { return v.manifests.get(kind, o.Namespace(), o.Name()) != nil })
	return append(others, own...)
}

// addsNothing reports whether the scope sees the same objects of a kind as its environment holds.
func (v *View) addsNothing(kind object.Kind) bool {
	return v.asAround.Get(kind.GroupKind(), func() bool {
		return !slices.ContainsFunc(v.manifests.list(kind, ""), func(o *object.Object) bool {
			return v.around.index().get(kind, o.Namespace(), o.Name()) != o
		})
	})
}

// sharedAround gives the environment's table for a value that is derived from some
// kinds, if the environment has such objects and every unit sees the same.
func (v *View) sharedAround(kinds []object.Kind) *memo.Table {
	has := func(kind object.Kind) bool {
		return len(v.around.index().list(kind, "")) > 0 || v.around != nil && v.mayRemove(kind)
	}
	differs := func(kind object.Kind) bool { return !v.addsNothing(kind) }
	if !slices.ContainsFunc(kinds, has) || slices.ContainsFunc(kinds, differs) {
		return nil
	}
	return &v.around.derived
}
