package snapshot

import (
	"encoding/json"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

// definition is what taking a snapshot needs to know of a CustomResourceDefinition.
type definition struct {
	object.Kind
	schema map[string]any
}

// definitionsIn leaves out the kinds of which controllers make an object for each pod.
func definitionsIn(view *cluster.View) (definitions []definition) {
	for _, resource := range cluster.ListKind[*unstructured.Unstructured](view, object.Definitions, "").Items {
		d, served := readDefinition(resource)
		if name := d.Kind.Kind; served && !strings.HasSuffix(name, "Report") && name != "CiliumEndpoint" && name != "CiliumIdentity" {
			definitions = append(definitions, d)
		}
	}
	return definitions
}

func readDefinition(resource *unstructured.Unstructured) (d definition, served bool) {
	// The stored version is read without the operator's help.
	for _, kind := range object.DefinedBy(object.Of(resource)) {
		for _, version := range versionsOf(resource.Object) {
			if version["name"] == kind.Version && (d.Version == "" || version["storage"] == true) {
				d = definition{kind, mapAt(version, "schema", "openAPIV3Schema")}
			}
		}
	}
	return d, d.Version != ""
}

func mapAt(fields map[string]any, path ...string) map[string]any {
	for _, name := range path {
		fields, _ = fields[name].(map[string]any)
	}
	return fields
}

func versionsOf(definition map[string]any) (versions []map[string]any) {
	items, _ := mapAt(definition, "spec")["versions"].([]any)
	for _, item := range items {
		if version, ok := item.(map[string]any); ok {
			versions = append(versions, version)
		}
	}
	return versions
}

// packSchemas writes each schema of a definition as one text, without its descriptions.
// That makes it a tenth of the size, and only those in use are ever parsed.
func packSchemas(definition map[string]any) {
	for _, version := range versionsOf(definition) {
		delete(version, "additionalPrinterColumns")
		if schema := mapAt(version, "schema", "openAPIV3Schema"); schema != nil {
			dropDescriptions(schema)
			packed, _ := json.Marshal(schema) // It was decoded from JSON.
			mapAt(version, "schema")["openAPIV3Schema"] = string(packed)
		}
	}
}

func dropDescriptions(schema map[string]any) {
	if schema == nil {
		return
	}
	delete(schema, "description")
	delete(schema, "example")
	for name := range mapAt(schema, "properties") {
		dropDescriptions(mapAt(schema, "properties", name))
	}
	dropDescriptions(mapAt(schema, "items"))
	dropDescriptions(mapAt(schema, "additionalProperties"))
}

// hideResource gives the JSON form of a custom resource with its structure, and with its texts masked.
// It gives nil for one that a controller has made, since no deploy updates that.
func (d definition) hideResource(value object.Value) map[string]any {
	original, ok := value.(*unstructured.Unstructured)
	if !ok || len(original.GetOwnerReferences()) > 0 && original.GetAnnotations()[mask.LastApplied] == "" {
		return nil
	}
	resource := original.DeepCopy()
	resource.SetResourceVersion("")
	resource.SetGeneration(0)
	resource.SetManagedFields(steadyEntries(resource.GetManagedFields()))
	fields := resource.Object
	delete(fields, "status")
	for name, field := range fields {
		if name != "metadata" {
			fields[name] = hideValues(field, mapAt(d.schema, "properties", name))
		}
	}
	notes := mapAt(fields, "metadata", "annotations")
	if text, kept := notes[mask.LastApplied].(string); kept {
		var record map[string]any
		_ = json.Unmarshal([]byte(text), &record) // One that is malformed names no fields.
		names, _ := json.Marshal(onlyNames(record))
		notes[mask.LastApplied] = string(names)
	}
	mask.Document(d.Kind.Kind, map[string]any{"metadata": fields["metadata"]})
	return fields
}

// hideValues masks texts, and also the numbers that no schema describes, such as a password among a chart's values.
func hideValues(value any, schema map[string]any) any {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = hideValues(item, mapAt(schema, "items"))
		}
	case map[string]any:
		for name, child := range value {
			described := mapAt(schema, "properties", name)
			if described == nil {
				described = mapAt(schema, "additionalProperties")
			}
			value[name] = hideValues(child, described)
		}
	case string:
		return mask.Text(value)
	case int64, float64:
		if schema["type"] == nil && schema["x-kubernetes-int-or-string"] == nil {
			return mask.Value(value)
		}
	}
	return value
}

func onlyNames(fields map[string]any) map[string]any {
	names := make(map[string]any, len(fields))
	for name := range fields {
		names[name] = onlyNames(mapAt(fields, name))
	}
	return names
}

// parameters knows which objects are the parameters of admission policies. A snapshot keeps their values, unless they are Secrets.
type parameters map[schema.GroupKind][]*admissionv1.ParamRef

func parametersIn(view *cluster.View) parameters {
	refs := parameters{}
	for _, binding := range cluster.List[*admissionv1.ValidatingAdmissionPolicyBinding](view, "").Items {
		if binding.Spec.ParamRef == nil {
			continue
		}
		policy := cluster.Get[*admissionv1.ValidatingAdmissionPolicy](view, "", binding.Spec.PolicyName)
		if policy.Present() && policy.Value.Spec.ParamKind != nil {
			kind := schema.FromAPIVersionAndKind(policy.Value.Spec.ParamKind.APIVersion, policy.Value.Spec.ParamKind.Kind).GroupKind()
			refs[kind] = append(refs[kind], binding.Spec.ParamRef)
		}
	}
	return refs
}

func (p parameters) include(o *object.Object) bool {
	return o.GVK.Kind != "Secret" && slices.ContainsFunc(p[o.GVK.GroupKind()], func(ref *admissionv1.ParamRef) bool {
		// A selector without labels takes every object of the kind, which is too much to give away.
		selector, err := metav1.LabelSelectorAsSelector(ref.Selector)
		selected := err == nil && !selector.Empty() && selector.Matches(labels.Set(o.Value.GetLabels()))
		return (ref.Namespace == "" || ref.Namespace == o.Namespace()) && (ref.Name == o.Name() || selected)
	})
}

// restoreValues puts a parameter's content back into its hidden form.
func restoreValues(fields map[string]any, o *object.Object) {
	switch value := o.Value.(type) {
	case *corev1.ConfigMap:
		if len(value.Data) > 0 {
			fields["data"] = value.Data
		}
	case *unstructured.Unstructured:
		for name := range fields {
			if name != "metadata" {
				fields[name] = value.Object[name]
			}
		}
	}
}
