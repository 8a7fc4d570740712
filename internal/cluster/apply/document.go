package apply

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

// document is the JSON form of an object, or of a part of one.
type document = map[string]any

func toDocument(value object.Value) document {
	converted, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(value) // Kubernetes' types always convert.
	return converted
}

func fromDocument(fields document, into object.Value) error {
	return runtime.DefaultUnstructuredConverter.FromUnstructured(fields, into)
}

func parse(text []byte) (fields document) {
	if kjson.UnmarshalCaseSensitivePreserveInts(text, &fields) != nil {
		return nil
	}
	return fields
}

// writtenDocument is the manifest as it is sent. Of one with faults or encrypted values, it is what was understood.
func writtenDocument(written *object.Object) document {
	fields := parse(written.JSON)
	if fields == nil || len(written.Problems) > 0 || written.Withheld != object.NothingWithheld {
		fields = toDocument(written.Value)
		delete(fields, "status")
	}
	fields["apiVersion"], fields["kind"] = written.GVK.ToAPIVersionAndKind()
	if metadata, ok := fields["metadata"].(document); ok && written.Namespace() != "" {
		metadata["namespace"] = written.Namespace()
	}
	return fields
}

func descend(value any, steps ...string) any {
	for _, step := range steps {
		fields, _ := value.(document)
		value = fields[step]
	}
	return value
}

// userKeyed names the maps whose keys are the user's, and no fields.
var userKeyed = []string{"labels", "annotations", "matchLabels", "nodeSelector", "data", "stringData", "binaryData", "parameters", "requests", "limits"}

func childPath(parent object.Path, parentName, key string) object.Path {
	if slices.Contains(userKeyed, parentName) {
		return parent.Key(key)
	}
	return parent.Child(key)
}

// listKeys names the lists whose items are merged one by one, and the fields that tell the items apart.
var listKeys = map[string][]string{
	"containers": {"name"}, "initContainers": {"name"}, "ephemeralContainers": {"name"}, "env": {"name"}, "volumes": {"name"},
	"imagePullSecrets": {"name"}, "secrets": {"name"}, "resourceClaims": {"name"}, "schedulingGates": {"name"}, "webhooks": {"name"},
	"volumeMounts": {"mountPath"}, "volumeDevices": {"devicePath"}, "hostAliases": {"ip"}, "ownerReferences": {"uid"},
	"ports": {"containerPort", "port", "protocol"}, "topologySpreadConstraints": {"topologyKey", "whenUnsatisfiable"},
}

func identity(list string, item any) string {
	var id string
	for _, key := range listKeys[list] {
		value := descend(item, key)
		if key == "protocol" && value == nil {
			value = "TCP"
		}
		id += fmt.Sprint(value, "\x00")
	}
	return id
}

// aligner copies a merged document into the order of the manifest, with the
// manifest's own texts in place of masks.
type aligner struct {
	// kept are the places that the manifest lacks.
	kept []object.Path
}

func (a *aligner) align(at object.Path, name string, merged, written any) any {
	switch merged := merged.(type) {
	case document:
		own, _ := written.(document)
		aligned := make(document, len(merged))
		for key, child := range merged {
			if own[key] == nil {
				aligned[key], a.kept = child, append(a.kept, childPath(at, name, key))
			} else {
				aligned[key] = a.align(childPath(at, name, key), key, child, own[key])
			}
		}
		return aligned
	case []any:
		own, _ := written.([]any)
		return a.alignList(at, name, merged, own)
	case string:
		if text, ok := written.(string); ok && mask.Is(merged) {
			return text
		}
	}
	return merged
}

func (a *aligner) alignList(at object.Path, name string, merged, written []any) []any {
	aligned, left := make([]any, 0, len(merged)), slices.Clone(merged)
	for _, own := range written {
		same := func(item any) bool { return identity(name, item) == identity(name, own) }
		if i := slices.IndexFunc(left, same); i >= 0 {
			aligned = append(aligned, a.align(at.Index(len(aligned)), name, left[i], own))
			left = slices.Delete(left, i, i+1)
		} else if i := slices.IndexFunc(aligned, same); i >= 0 && name == "env" {
			// A repeated variable merges into one. Repeating that is harmless, and keeps the later ones in their places.
			aligned = append(aligned, aligned[i])
		}
	}
	for _, item := range left {
		aligned, a.kept = append(aligned, item), append(a.kept, at.Index(len(aligned)))
	}
	return aligned
}
