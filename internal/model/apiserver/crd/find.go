// Package crd judges a custom resource by its definition, with the API server's own
// code for pruning, defaults, the schema and CEL rules.
package crd

import (
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Find gives the schema that a kind will have: that of the deploy, or else the cluster's.
// Both results are nil if no definition serves the kind, as for those of an aggregated API.
func Find(view *cluster.View, gvk schema.GroupVersionKind) (*Schema, *cluster.Unknown) {
	if planned, found := expected.Defined(view, gvk.GroupKind()); found {
		if live := keptByHelm(view, planned.Object); live != nil {
			return Of(view, live, gvk.Version)
		}
		return Of(view, planned.Object, gvk.Version)
	}
	return findLive(view, gvk)
}

// keptByHelm gives the cluster's definition if the tool leaves that as it is.
func keptByHelm(view *cluster.View, planned *object.Object) *object.Object {
	if view.Target.Origin == cluster.None {
		return nil
	}
	type key struct{ planned *object.Object }
	return cluster.Derive(view, key{planned}, []object.Kind{object.Definitions}, func() (live *object.Object, _ bool) {
		if view.UnitOf(planned).KeepsDefinition(planned) {
			live, _ = view.Before(object.Definitions, "", planned.Name())
		}
		return live, false
	})
}

// Changes reports that the deploy gives a kind another schema than the cluster has, or may.
func Changes(view *cluster.View, gvk schema.GroupVersionKind) bool {
	if _, planned := expected.Defined(view, gvk.GroupKind()); !planned {
		return false
	}
	next, _ := Find(view, gvk)
	now, _ := findLive(view, gvk)
	return next == nil || now == nil || !equality.Semantic.DeepEqual(next.root, now.root)
}

func findLive(view *cluster.View, gvk schema.GroupVersionKind) (*Schema, *cluster.Unknown) {
	kind, served, unknown := expected.Served(view, gvk)
	if !served {
		return nil, unknown
	}
	definition, unknown := liveDefinition(view, kind)
	if definition == nil {
		return nil, unknown
	}
	return Of(view, definition, gvk.Version)
}

func liveDefinition(view *cluster.View, kind object.Kind) (*object.Object, *cluster.Unknown) {
	if kind.Resource != "" {
		return view.Before(object.Definitions, "", kind.Resource+"."+kind.Group)
	}
	// A snapshot does not record plurals.
	all := cluster.ListKind[*unstructured.Unstructured](view, object.Definitions, "")
	for _, item := range all.Items {
		if text(item.Object, "spec", "group") == kind.Group && text(item.Object, "spec", "names", "kind") == kind.Kind {
			return view.Before(object.Definitions, "", item.GetName())
		}
	}
	return nil, all.Unknown
}

// Of compiles one version of a definition, once. Both results are nil if it is not served.
func Of(view *cluster.View, definition *object.Object, version string) (*Schema, *cluster.Unknown) {
	type key struct {
		definition *object.Object
		version    string
	}
	type result struct {
		schema *Schema
		err    error
	}
	compiled := cluster.Derive(view, key{definition, version}, nil, func() (result, bool) {
		s, err := Compile(definition, version, view.Target.Minor)
		return result{s, err}, true
	})
	if compiled.err != nil {
		cause := "the definition " + definition.Name() + " cannot be used: " + compiled.err.Error()
		return nil, &cluster.Unknown{Cause: cause, Remedy: "try the definition with --server-dry-run"}
	}
	return compiled.schema, nil
}

func text(fields map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(fields, path...)
	return value
}
