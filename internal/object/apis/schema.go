package apis

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Schema is the fields of one API version's kinds, as a cluster publishes them.
type Schema struct{ types map[string]*definition }

// definition is the part of an OpenAPI 3 schema that tells which fields exist.
type definition struct {
	Ref        string                    `json:"$ref"`
	AllOf      []*definition             `json:"allOf"`
	Properties map[string]*definition    `json:"properties"`
	Items      *definition               `json:"items"`
	Kinds      []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

// ParseSchema reads an OpenAPI 3 document.
func ParseSchema(document []byte) (*Schema, error) {
	var parsed struct {
		Components struct {
			Schemas map[string]*definition `json:"schemas"`
		} `json:"components"`
	}
	err := json.Unmarshal(document, &parsed)
	return &Schema{parsed.Components.Schemas}, err
}

// Lacks lists the fields of an object that the schema does not have. It is false
// if the schema does not describe the object's kind.
func (s *Schema) Lacks(o *object.Object) (fields []object.Path, described bool) {
	var document any
	for _, d := range s.types {
		if d != nil && slices.Contains(d.Kinds, o.GVK) && json.Unmarshal(o.JSON, &document) == nil {
			s.walk("", d, document, &fields)
			return fields, true
		}
	}
	return nil, false
}

func (s *Schema) walk(at object.Path, d *definition, value any, lacking *[]object.Path) {
	if d != nil && len(d.AllOf) == 1 {
		d = d.AllOf[0]
	}
	if d != nil && d.Ref != "" {
		d = s.types[strings.TrimPrefix(d.Ref, "#/components/schemas/")]
	}
	if d == nil {
		return
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			s.walk(at.Index(i), d.Items, item, lacking)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			// A map has no properties, and kubectl drops what is null.
			if child, known := d.Properties[name]; known {
				s.walk(at.Child(name), child, value[name], lacking)
			} else if len(d.Properties) > 0 && value[name] != nil {
				*lacking = append(*lacking, at.Child(name))
			}
		}
	}
}
