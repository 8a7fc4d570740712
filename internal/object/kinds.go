package object

import (
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// KnownMinor is the Kubernetes 1.x release whose fields kcheck knows.
const KnownMinor = 37

// Kind describes a kind of object and where the API server serves it.
type Kind struct {
	schema.GroupVersionKind
	// Resource is the plural name in URLs and RBAC rules.
	Resource   string
	Namespaced bool
	// Type is the Go struct of a built-in kind, and nil for any other.
	Type reflect.Type
}

// New returns an empty value of a built-in kind.
func (k Kind) New() Value {
	value, _ := reflect.TypeAssert[Value](reflect.New(k.Type))
	return value
}

// Builtin finds a kind that kcheck decodes into a Go type.
func Builtin(gvk schema.GroupVersionKind) (Kind, bool) {
	kind, ok := builtins().byName[gvk]
	return kind, ok
}

// Builtins lists the kinds that kcheck decodes into Go types. The caller must
// not change the list.
func Builtins() []Kind { return builtins().all }

// KindOf gives the built-in kind of a pointer type such as *corev1.Secret.
func KindOf[T Value]() Kind { return builtins().byType[reflect.TypeFor[T]().Elem()] }

// Of wraps a value of a built-in kind that came from no manifest.
func Of(value Value) *Object {
	kind, ok := builtins().byType[reflect.TypeOf(value).Elem()]
	if !ok {
		return &Object{GVK: value.GetObjectKind().GroupVersionKind(), Value: value}
	}
	return &Object{GVK: kind.GroupVersionKind, Value: value}
}

type kindTable struct {
	rows   []Row
	all    []Kind
	byName map[schema.GroupVersionKind]Kind
	byType map[reflect.Type]Kind
}

var builtins = sync.OnceValue(func() kindTable {
	table := kindTable{rows: rows(), byName: map[schema.GroupVersionKind]Kind{}, byType: map[reflect.Type]Kind{}}
	for _, row := range table.rows {
		if row.Type != nil {
			table.all = append(table.all, row.Kind)
			table.byName[row.GroupVersionKind], table.byType[row.Type] = row.Kind, row.Kind
		}
	}
	return table
})

// Rows lists the kinds that are read in any of these ways.
func Rows(ways Reading) []Row {
	return slices.DeleteFunc(slices.Clone(builtins().rows), func(row Row) bool { return !row.Is(ways) })
}

// RowOf gives a kind's row, which is zero for a kind that the table lacks.
func RowOf(kind Kind) Row {
	if i := slices.IndexFunc(builtins().rows, func(row Row) bool { return row.Kind == kind }); i >= 0 {
		return builtins().rows[i]
	}
	return Row{}
}

// DefinedBy gives the kind that a CustomResourceDefinition adds, once for each version that it serves.
func DefinedBy(definition *Object) (kinds []Kind) {
	resource, ok := definition.Value.(*unstructured.Unstructured)
	if !ok {
		return nil
	}
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(resource.Object, path...)
		return value
	}
	listed, _, _ := unstructured.NestedFieldNoCopy(resource.Object, "spec", "versions")
	versions, _ := listed.([]any)
	for _, item := range versions {
		version, _ := item.(map[string]any)
		if name, named := version["name"].(string); named && version["served"] != false {
			gvk := schema.GroupVersionKind{Group: text("spec", "group"), Version: name, Kind: text("spec", "names", "kind")}
			kinds = append(kinds, Kind{GroupVersionKind: gvk, Resource: text("spec", "names", "plural"), Namespaced: text("spec", "scope") != "Cluster"})
		}
	}
	return kinds
}
