package cluster

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// index finds objects by group and kind, whatever their API version.
type index map[schema.GroupKind]*kindIndex

type kindIndex struct {
	all         []*object.Object
	byNamespace map[string][]*object.Object
	byName      map[objectName]*object.Object
}

type objectName struct{ namespace, name string }

func nameOf(o *object.Object) objectName { return objectName{o.Namespace(), o.Name()} }

// newIndex keeps the last of several objects with one name, as applying does.
func newIndex(groups ...[]*object.Object) index {
	objects := index{}
	for _, group := range groups {
		for _, o := range group {
			of := objects[o.GVK.GroupKind()]
			if of == nil {
				of = &kindIndex{byNamespace: map[string][]*object.Object{}, byName: map[objectName]*object.Object{}}
				objects[o.GVK.GroupKind()] = of
			}
			of.all = append(of.all, o)
			of.byName[nameOf(o)] = o
		}
	}
	for _, of := range objects {
		of.all = slices.DeleteFunc(of.all, func(o *object.Object) bool { return of.byName[nameOf(o)] != o })
		for _, o := range of.all {
			of.byNamespace[o.Namespace()] = append(of.byNamespace[o.Namespace()], o)
		}
	}
	return objects
}

func (x index) get(kind object.Kind, namespace, name string) *object.Object {
	if of := x[kind.GroupKind()]; of != nil {
		return of.byName[objectName{namespace, name}]
	}
	return nil
}

func (x index) list(kind object.Kind, namespace string) []*object.Object {
	of := x[kind.GroupKind()]
	switch {
	case of == nil:
		return nil
	case namespace == "":
		return of.all
	default:
		return of.byNamespace[namespace]
	}
}

func (x index) customKinds() []object.Kind {
	var kinds []object.Kind
	for _, definition := range x.list(object.Definitions, "") {
		kinds = append(kinds, object.DefinedBy(definition)...)
	}
	for _, of := range x {
		if first := of.all[0]; !isBuiltin(first.GVK) {
			kinds = append(kinds, object.Kind{GroupVersionKind: first.GVK, Namespaced: first.Namespace() != ""})
		}
	}
	return kinds
}

func isBuiltin(gvk schema.GroupVersionKind) bool {
	_, ok := object.Builtin(gvk)
	return ok
}
