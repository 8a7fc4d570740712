// Package expected works out the objects that appear after a deploy without
// being written in it: those made by operators and by the deploy's own
// pods, and those declared to exist. It also knows in which order they appear.
package expected

import "github.com/kcheck-dev/kcheck/internal/object"

// Objects lists what the scope's producers will make, and stand-ins for the
// objects that the user has declared to exist.
func Objects(scope *object.Scope, existing []object.Ref) []*object.Object {
	objects := declared(scope, existing)
	for _, group := range [][]*object.Object{scope.Neighbours, scope.Objects} {
		for _, o := range group {
			objects = append(objects, Produced(o)...)
		}
	}
	return objects
}

func declared(scope *object.Scope, existing []object.Ref) []*object.Object {
	if len(existing) == 0 {
		return nil
	}
	everywhere := map[string]bool{}
	for _, o := range scope.Objects {
		everywhere[o.Namespace()] = true
	}
	var objects []*object.Object
	for _, ref := range existing {
		for _, kind := range object.Builtins() {
			if kind.Kind != ref.Kind {
				continue
			}
			namespaces := everywhere
			if !kind.Namespaced {
				namespaces = map[string]bool{"": true}
			} else if ref.Namespace != "" {
				namespaces = map[string]bool{ref.Namespace: true}
			}
			for namespace := range namespaces {
				value := kind.New()
				value.SetName(ref.Name)
				value.SetNamespace(namespace)
				objects = append(objects, &object.Object{GVK: kind.GroupVersionKind, Value: value, Withheld: object.KeysWithheld, Declared: true})
			}
		}
	}
	return objects
}
