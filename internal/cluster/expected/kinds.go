package expected

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Definition is what a CustomResourceDefinition of the deploy will serve.
type Definition struct {
	Versions   []string
	Namespaced bool
	Object     *object.Object
}

type definitionsKey struct{}

// Defined finds the definition of a kind in the scope or its environment.
func Defined(view *cluster.View, kind schema.GroupKind) (Definition, bool) {
	if len(view.AllPlanned(object.Definitions, "")) == 0 {
		return Definition{}, false
	}
	definition, ok := cluster.Derive(view, definitionsKey{}, []object.Kind{object.Definitions}, func() (map[schema.GroupKind]Definition, bool) {
		all := map[schema.GroupKind]Definition{}
		for _, o := range view.AllPlanned(object.Definitions, "") {
			if resource, ok := o.Value.(*unstructured.Unstructured); ok {
				defined, definition := readDefinition(resource.Object)
				for _, served := range object.DefinedBy(o) {
					definition.Versions = append(definition.Versions, served.Version)
				}
				definition.Object = o
				all[defined] = definition
			}
		}
		return all, false
	})[kind]
	return definition, ok
}

func readDefinition(fields map[string]any) (kind schema.GroupKind, definition Definition) {
	kind.Group, _, _ = unstructured.NestedString(fields, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(fields, "spec", "names", "kind")
	scope, _, _ := unstructured.NestedString(fields, "spec", "scope")
	definition.Namespaced = scope != "Cluster"
	if only, ok, _ := unstructured.NestedString(fields, "spec", "version"); ok {
		definition.Versions = []string{only}
	}
	return kind, definition
}

// Served finds a kind among those that the target serves now.
func Served(view *cluster.View, gvk schema.GroupVersionKind) (kind object.Kind, served bool, unknown *cluster.Unknown) {
	kinds, unknown := view.Served(gvk.GroupVersion())
	if i := slices.IndexFunc(kinds, func(kind object.Kind) bool { return kind.Kind == gvk.Kind }); i >= 0 {
		return kinds[i], true, nil
	}
	return object.Kind{}, false, unknown
}

var certificateKind = schema.GroupVersionKind{Group: "cert-manager.io", Version: "v1", Kind: "Certificate"}

// Unfulfilled reports whether the object is only promised by a producer whose
// operator is not installed, and therefore never appears.
func Unfulfilled(view *cluster.View, o *object.Object) bool {
	if o.Producer == nil {
		return false
	}
	operated := o.Producer.GVK
	if operated.Kind == "Ingress" {
		operated = certificateKind
	}
	if _, defined := Defined(view, operated.GroupKind()); defined {
		return false
	}
	if _, served, unknown := Served(view, operated); served || unknown != nil {
		return false
	}
	kind, _ := object.Builtin(o.GVK)
	live, unknown := view.Before(kind, o.Namespace(), o.Name())
	return live == nil && unknown == nil
}

// Homeless reports whether the object's namespace will not exist, which
// explains why all that it needs there is missing too.
func Homeless(view *cluster.View, o *object.Object) bool {
	return o.Namespace() != "" && cluster.Get[*corev1.Namespace](view, "", o.Namespace()).Absent() && !apply.Installed(o)
}
