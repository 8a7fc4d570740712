package cluster

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Change is what applying an object does to the target.
type Change struct {
	*apply.Change
	// Unknown says why the live object could not be read.
	Unknown *Unknown
	// MethodGuessed means that the tool may merge in another way.
	MethodGuessed bool
}

// Unit says how the view's scope is applied.
func (v *View) Unit() *apply.Unit { return v.unit }

// UnitOf says how an object of the scope or its environment is applied.
func (v *View) UnitOf(o *object.Object) *apply.Unit {
	if scope := v.environment.UnitOf(o); scope != nil {
		return v.unitAround(scope)
	}
	return v.unit
}

func (v *View) newUnit(scope *object.Scope) *apply.Unit {
	unit := apply.UnitOf(scope)
	if unit.Tool == apply.Helm && v.Target.ShowsDeployed() {
		unit.Installed = sync.OnceValue(func() bool { return v.installed(unit) })
	}
	return unit
}

func (v *View) installed(unit *apply.Unit) bool {
	return slices.ContainsFunc(unit.Scope().Objects, func(o *object.Object) bool {
		kind, builtin := object.Builtin(o.GVK)
		if !builtin {
			return false
		}
		live, _ := v.Before(kind, o.Namespace(), o.Value.GetName())
		return live != nil && unit.InRelease(live.Value)
	})
}

// Change says what becomes of an object of the scope or its environment. It takes
// the object as it is written, or as it will be.
func (v *View) Change(o *object.Object) Change {
	o = o.AsWritten()
	kind, builtin := object.Builtin(o.GVK)
	if !builtin {
		return Change{Change: v.unit.Compute(o, nil, v.Target.Minor)}
	}
	return v.change(kind, o, func() (*object.Object, *Unknown) { return v.Before(kind, o.Namespace(), o.Value.GetName()) })
}

// change computes each object's change once: that of another unit's object, once for the whole environment.
func (v *View) change(kind object.Kind, o *object.Object, before func() (*object.Object, *Unknown)) Change {
	unit, table := v.unit, &v.changes
	if v.around.index().get(kind, o.Namespace(), o.Name()) == o && v.manifests.get(kind, o.Namespace(), o.Name()) == nil {
		unit, table = v.unitAround(v.environment.UnitOf(o)), &v.around.changes
	}
	deployed := v.Target.earlier.find(kind, o.Namespace(), o.Name())
	if v.Target.Origin == None && deployed == nil || deployed != nil && deployed.repeats(o) {
		return Change{Change: unit.Compute(o, nil, v.Target.Minor)}
	}
	if deployed != nil {
		return table.Get(o, func() Change {
			return Change{Change: unit.Compute(o, v.Target.earlier.live(deployed, v.Target.Minor), v.Target.Minor), MethodGuessed: deployed.MethodGuessed}
		})
	}
	return table.Get(o, func() Change {
		live, unknown := before()
		if v.Target.Origin == Profile {
			unknown = nil
		}
		return Change{Change: unit.Compute(o, live, v.Target.Minor), Unknown: unknown}
	})
}

func (v *View) unitAround(scope *object.Scope) *apply.Unit {
	return v.around.units.Get(scope, func() *apply.Unit { return v.newUnit(scope) })
}

// pruners indexes the units that delete what they no longer have.
func (v *View) pruners() map[apply.Holder][]*apply.Unit {
	switch {
	case !v.Target.IsReal():
		return nil
	case v.around == nil && !v.unit.Prunes:
		return nil
	case v.around == nil:
		return map[apply.Holder][]*apply.Unit{v.unit.Holder(): {v.unit}}
	}
	type key struct{}
	return memo.In(&v.around.derived, key{}, func() map[apply.Holder][]*apply.Unit {
		all := map[apply.Holder][]*apply.Unit{}
		for _, scope := range v.environment.Units() {
			if unit := v.unitAround(scope); unit.Prunes {
				all[unit.Holder()] = append(all[unit.Holder()], unit)
			}
		}
		return all
	})
}

// mayRemove is false for the kinds that no tool has, but only the cluster's own controllers.
func (v *View) mayRemove(kind object.Kind) bool {
	if v.Target.earlier != nil {
		return v.Target.earlier.removes(kind)
	}
	return kind.Kind != "Node" && kind.Kind != "Pod" && len(v.pruners()) > 0
}

// Remover gives the unit that deletes a live object, or nil if it stays.
func (v *View) Remover(kind object.Kind, live *object.Object) *apply.Unit {
	if live == nil || !v.mayRemove(kind) {
		return nil
	}
	if planned := v.Planned(kind, live.Namespace(), live.Name()); planned != nil {
		return nil
	}
	if deployed := v.Target.earlier.find(kind, live.Namespace(), live.Name()); deployed != nil {
		return deployed.Remover
	}
	for _, holder := range apply.HoldersOf(live.Value) {
		for _, unit := range v.pruners()[holder] {
			if unit.Deletes(live) && v.inInventory(unit, live) {
				return unit
			}
		}
	}
	return nil
}

// RemoverOf is like Remover, for an object of a built-in kind by its name.
func (v *View) RemoverOf(ref object.Ref) *apply.Unit {
	kinds := object.Builtins()
	i := slices.IndexFunc(kinds, func(kind object.Kind) bool { return kind.Kind == ref.Kind })
	if i < 0 || !v.mayRemove(kinds[i]) {
		return nil
	}
	live, _ := v.Before(kinds[i], ref.Namespace, ref.Name)
	return v.Remover(kinds[i], live)
}

// Removed lists the live objects of a kind that the scope's own unit deletes. A cluster is searched only in the namespaces.
func (v *View) Removed(kind object.Kind, namespaces ...string) (removed []*object.Object) {
	if v.Target.earlier != nil {
		return v.Target.earlier.removedBy(v.unit, kind, v.Target.Minor)
	}
	if !v.unit.Prunes || !v.mayRemove(kind) {
		return nil
	}
	for _, namespace := range namespaces {
		live, _ := v.Target.Source.List(v.ctx, kind, namespace) // What cannot be read is not known to go.
		for _, o := range live {
			if unit := v.Remover(kind, o); unit != nil && unit.SameAs(v.unit) {
				removed = append(removed, o)
			}
		}
	}
	return removed
}

// MetBy lists the objects of a kind that are in an object's namespace when it is applied.
// A hook that runs before an upgrade still meets what the upgrade deletes.
func MetBy[T object.Value](v *View, o *object.Object) Listing[T] {
	listing := List[T](v, o.Namespace())
	if v.Target.IsReal() && v.unit.StepOf(o).BeforeUpgrade() {
		for _, removed := range v.Removed(object.KindOf[T](), o.Namespace()) {
			value, _ := removed.Value.(T)
			listing.Items = append(slices.Clip(listing.Items), value)
		}
	}
	return listing
}

var fluxKustomizations = object.Kind{
	GroupVersionKind: schema.GroupVersionKind{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Kind: "Kustomization"},
	Resource:         "kustomizations", Namespaced: true,
}

// inInventory asks Flux's own list of what it has applied. Where that cannot be read, labels decide.
func (v *View) inInventory(unit *apply.Unit, live *object.Object) bool {
	if unit.Tool != apply.Flux {
		return true
	}
	found, _ := v.Before(fluxKustomizations, unit.Namespace, unit.Name)
	if found == nil {
		return true
	}
	resource, _ := found.Value.(*unstructured.Unstructured)
	field, listed, _ := unstructured.NestedFieldNoCopy(resource.Object, "status", "inventory", "entries")
	entries, _ := field.([]any)
	return !listed || slices.ContainsFunc(entries, func(entry any) bool {
		fields, _ := entry.(map[string]any)
		return fields["id"] == apply.InventoryID(live)
	})
}

// Releases is a Source that can list the revisions of a Helm release without their content.
type Releases interface {
	Revisions(ctx context.Context, namespace, release string) ([]metav1.Object, error)
}

// Revisions lists the Secrets in which Helm records the scope's release. Reading them is
// optional, so there are none if that is forbidden.
func (v *View) Revisions() (revisions []metav1.Object) {
	if lister, ok := v.Target.Source.(Releases); ok {
		revisions, _ = lister.Revisions(v.ctx, v.unit.Namespace, v.unit.Name)
		return revisions
	}
	for _, secret := range List[*corev1.Secret](v.Unapplied(), v.unit.Namespace).Items {
		if secret.Labels["owner"] == "helm" && secret.Labels["name"] == v.unit.Name {
			revisions = append(revisions, secret)
		}
	}
	return revisions
}
