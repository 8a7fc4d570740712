package load

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// share fills an environment with what its scopes make. A
// variant is one of several ways to deploy the same thing, such as an overlay: it sees the
// others, and shows them only its namespaces and its definitions of kinds.
//
// Implied objects are made only if no scope has them. If the environment is only guessed, nothing says that the scopes go to one cluster.
func share(environment *object.Environment, scopes []*object.Scope, variants map[*object.Scope]bool, implied []*object.Object, guessed bool) {
	type definition struct {
		object *object.Object
		scope  *object.Scope
	}
	var order []identity
	made := map[identity]definition{}
	for _, scope := range scopes {
		for _, o := range scope.Objects {
			if variants[scope] && !isGroundwork(o) || !isShared(o, guessed && scope.Deployer == nil) {
				continue
			}
			if variants[scope] && o.GVK.Kind == "Namespace" {
				o = unsure(o)
			}
			id := identify(o)
			switch earlier, seen := made[id]; {
			case !seen:
				order, made[id] = append(order, id), definition{o, scope}
			case earlier.scope == scope:
				made[id] = definition{o, scope}
			case bytes.Equal(earlier.object.JSON, o.JSON) || earlier.object.Partial:
				made[id] = definition{object: earlier.object}
			default:
				made[id] = definition{object: unsure(earlier.object)}
			}
		}
	}
	for _, o := range implied {
		if id := identify(o); made[id].object == nil {
			order, made[id] = append(order, id), definition{object: o}
		}
	}
	for _, id := range order {
		if d := made[id]; !d.object.Partial || !isLimit(d.object) {
			environment.Add(d.object, d.scope)
		}
	}
}

// isShared leaves out what does not last, and limits that were written for no namespace in particular.
func isShared(o *object.Object, guessed bool) bool {
	homeless := o.Namespace() == corev1.NamespaceDefault && (isLimit(o) || o.GVK.Kind == "NetworkPolicy")
	return o.Value.GetName() != "" && o.GVK.Kind != "Pod" && (!guessed || !homeless)
}

func isGroundwork(o *object.Object) bool {
	return o.GVK.Kind == "Namespace" || o.GVK.Kind == "CustomResourceDefinition" || isDeployer(o)
}

func isLimit(o *object.Object) bool { return isQuota(o) || o.GVK.Kind == "LimitRange" }

// unsure stands for an object that will exist, but with which content is not known.
func unsure(o *object.Object) *object.Object {
	standIn := *o
	standIn.Partial, standIn.Withheld = true, object.KeysWithheld
	if o.GVK.Kind == "Namespace" {
		standIn.Value, _ = o.Value.DeepCopyObject().(object.Value)
		standIn.Value.SetLabels(nil)
	}
	return &standIn
}

// rivals finds the scopes that define one object in different ways, or run the same workload.
func rivals(scopes []*object.Scope) map[*object.Scope]bool {
	if len(scopes) < 2 {
		return map[*object.Scope]bool{}
	}
	definers, first, disputed := map[identity][]*object.Scope{}, map[identity]*object.Object{}, map[identity]bool{}
	for _, scope := range scopes {
		for _, o := range scope.Objects {
			id := identify(o)
			if id.name == "" || id.kind == "Namespace" || id.kind == "CustomResourceDefinition" {
				continue
			}
			if earlier := definers[id]; len(earlier) == 0 {
				first[id] = o
			} else if earlier[0] != scope && (runsPods(o) || !bytes.Equal(first[id].JSON, o.JSON)) {
				disputed[id] = true
			}
			definers[id] = append(definers[id], scope)
		}
	}
	found := map[*object.Scope]bool{}
	for id := range disputed {
		for _, scope := range slices.Compact(definers[id]) {
			found[scope] = true
		}
	}
	return found
}
