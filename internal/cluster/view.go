package cluster

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// View is the target as it will be once a scope and the other units of its
// environment are applied. It lasts for one check, and is safe for concurrent use.
type View struct {
	Target *Target

	// Rules do no I/O of their own, so the view carries the check's deadline.
	ctx         context.Context
	manifests   index
	around      *surroundings
	asAround    memo.Map[schema.GroupKind, bool]
	environment *object.Environment
	unit        *apply.Unit
	changes     memo.Map[*object.Object, Change]
	derived     memo.Table
	generations memo.Map[schema.GroupKind, generation]
}

// View lays a scope over the target.
func (t *Target) View(ctx context.Context, scope *object.Scope) *View {
	v := &View{Target: t, ctx: ctx, manifests: newIndex(scope.Neighbours, scope.Objects), environment: scope.Environment}
	v.around, v.unit = t.surroundings(scope.Environment), v.newUnit(scope)
	return v
}

// Lookup is the answer for one object: present, absent or unknown.
type Lookup[T object.Value] struct {
	// Object and Value are set if it is present. For an object of the scope,
	// they are what applying it leaves in the cluster.
	Object *object.Object
	Value  T
	// Unknown says why kcheck could not look. If the object is present too, it
	// is in the scope, and the cluster's copy of it may hold more.
	Unknown *Unknown
}

// Present reports that the object will exist.
func (l Lookup[T]) Present() bool { return l.Object != nil }

// Absent reports that the object is known not to exist.
func (l Lookup[T]) Absent() bool { return l.Object == nil && l.Unknown == nil }

// Get looks up an object of a built-in kind.
func Get[T object.Value](v *View, namespace, name string) Lookup[T] {
	found, unknown := v.Get(object.KindOf[T](), namespace, name)
	return lookup[T](found, unknown)
}

// Before looks up an object as it is now, before the scope is applied.
func Before[T object.Value](v *View, namespace, name string) Lookup[T] {
	found, unknown := v.Before(object.KindOf[T](), namespace, name)
	return lookup[T](found, unknown)
}

func lookup[T object.Value](found *object.Object, unknown *Unknown) Lookup[T] {
	if found == nil {
		return Lookup[T]{Unknown: unknown}
	}
	value, ok := found.Value.(T)
	if !ok {
		return Lookup[T]{Unknown: &Unknown{Cause: "it is written in the API version " + found.GVK.GroupVersion().String()}}
	}
	return Lookup[T]{Object: found, Value: value, Unknown: unknown}
}

// Get looks up an object of any kind. The results are those of a Lookup.
func (v *View) Get(kind object.Kind, namespace, name string) (*object.Object, *Unknown) {
	written := v.Planned(kind, namespace, name)
	if written == nil {
		live, unknown := v.Before(kind, namespace, name)
		if v.Remover(kind, live) != nil {
			return nil, nil
		}
		return live, unknown
	}
	if v.Target.Origin == None && !v.Target.ShowsDeployed() {
		return written, nil
	}
	change := v.change(kind, written, func() (*object.Object, *Unknown) { return v.Before(kind, namespace, name) })
	return change.After, change.Unknown
}

// Before looks up an object of any kind as it is now.
func (v *View) Before(kind object.Kind, namespace, name string) (*object.Object, *Unknown) {
	if name == "" {
		return nil, nil
	}
	if deployed := v.Target.earlier.find(kind, namespace, name); deployed != nil {
		return v.Target.earlier.live(deployed, v.Target.Minor), nil
	}
	found, err := v.Target.Source.Get(v.ctx, kind, namespace, name)
	if err == nil || errors.Is(err, ErrAbsent) {
		return found, nil
	}
	return nil, AsUnknown(err)
}

// Written lists the scope's objects of a kind, neighbours included, as they
// are written. An empty namespace means all.
func (v *View) Written(kind object.Kind, namespace string) []*object.Object {
	return v.manifests.list(kind, namespace)
}

// WrittenAs finds one of the scope's objects as it is written, or nil.
func (v *View) WrittenAs(kind object.Kind, namespace, name string) *object.Object {
	return v.manifests.get(kind, namespace, name)
}

// Listing is the answer for all objects of a kind. Nobody changes it.
type Listing[T object.Value] struct {
	Items []T
	// Unknown is set if Items holds only the written objects.
	Unknown *Unknown
}

// Names lists the items' names in order.
func (l Listing[T]) Names() []string {
	names := make([]string, len(l.Items))
	for i, item := range l.Items {
		names[i] = item.GetName()
	}
	slices.Sort(names)
	return names
}

type listKey[T object.Value] struct {
	kind      schema.GroupKind
	namespace string
}

// List finds the objects of a built-in kind. An empty namespace means all.
func List[T object.Value](v *View, namespace string) Listing[T] {
	return ListKind[T](v, object.KindOf[T](), namespace)
}

// ListKind finds the objects of any kind. T is *unstructured.Unstructured for
// a custom resource.
func ListKind[T object.Value](v *View, kind object.Kind, namespace string) Listing[T] {
	return Derive(v, listKey[T]{kind.GroupKind(), namespace}, []object.Kind{kind}, func() (Listing[T], bool) {
		objects, unknown := v.list(kind, namespace)
		listing := Listing[T]{Items: make([]T, 0, len(objects)), Unknown: unknown}
		for _, o := range objects {
			if value, ok := o.Value.(T); ok {
				listing.Items = append(listing.Items, value)
			}
		}
		return listing, unknown == nil
	})
}

func (v *View) list(kind object.Kind, namespace string) ([]*object.Object, *Unknown) {
	written := v.AllPlanned(kind, namespace)
	live, err := v.Target.Source.List(v.ctx, kind, namespace)
	if kind.Kind == "Node" && kind.Group == "" {
		// A kubelet makes a node. A manifest of one only changes its labels.
		written = slices.DeleteFunc(slices.Clone(written), func(o *object.Object) bool {
			return !slices.ContainsFunc(live, func(node *object.Object) bool { return node.Name() == o.Name() })
		})
	}
	if err != nil {
		return written, AsUnknown(err)
	}
	if len(written) == 0 && !v.mayRemove(kind) {
		return live, nil
	}
	all := make([]*object.Object, 0, len(live)+len(written))
	replaced := map[*object.Object]*object.Object{}
	for _, o := range live {
		if over := v.Planned(kind, o.Namespace(), o.Name()); over != nil {
			replaced[over] = o
		} else if v.Remover(kind, o) == nil {
			all = append(all, o)
		}
	}
	for _, o := range written {
		if after := v.change(kind, o, func() (*object.Object, *Unknown) { return replaced[o], nil }).After; after != nil {
			all = append(all, after)
		}
	}
	return all, nil
}

// Served lists the kinds that the target serves now in an API version.
func (v *View) Served(version schema.GroupVersion) ([]object.Kind, *Unknown) {
	kinds, err := v.Target.Source.Served(v.ctx, version)
	if err != nil {
		return nil, AsUnknown(err)
	}
	return v.Target.stillServed(kinds), nil
}

// Nodes lists the target's nodes.
func (v *View) Nodes() Listing[*corev1.Node] { return List[*corev1.Node](v, "") }

// Local identifies a development cluster, by its context or else its nodes.
func (v *View) Local() Local {
	if v.Target.Local.Product == "" {
		if nodes := v.Nodes().Items; len(nodes) > 0 {
			return LocalByNode(nodes[0])
		}
	}
	return v.Target.Local
}
