package crd

import (
	"encoding/json"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Update is what a tool sends for a custom resource.
type Update struct {
	Method apply.Method
	Action apply.Action
	// Alone is what is sent for a new object. Sent is the same, with what it leaves standing of the live one.
	Alone, Sent Document
	// Stored is nil unless a live object is updated.
	Stored Document
	// Unknown says why the live object could not be read.
	Unknown *cluster.Unknown
}

// Apply looks up the live object, and merges the manifest with it.
func (s *Schema) Apply(view *cluster.View, o *object.Object) Update {
	written := Content(o)
	live, unknown := s.live(view, o)
	change := view.Unit().Compute(o, live, view.Target.Minor)
	update := Update{Method: change.Method, Action: change.Action, Alone: written, Unknown: unknown}
	serverSide := change.Method.Merging == apply.ServerSide
	if !serverSide {
		update.Alone = withoutNulls(written, s.root)
	}
	update.Sent = update.Alone
	if change.Action != apply.Update {
		return update
	}
	update.Stored = runtime.DeepCopyJSON(Content(live))
	update.Stored["apiVersion"] = written["apiVersion"]
	if live.FromSnapshot {
		newUnmasker(written).unmask("", update.Stored, written, s.root)
	}
	if change.Method.Merging != apply.Replace {
		update.Sent = merge(update.Stored, lastApplied(live.Value, change.Method), written)
	}
	if !serverSide {
		update.Sent = withoutNulls(update.Sent, s.root)
	}
	return update
}

func (s *Schema) live(view *cluster.View, o *object.Object) (*object.Object, *cluster.Unknown) {
	live, unknown := view.Before(s.Kind, o.Namespace(), o.Value.GetName())
	if !s.Kind.Namespaced && live == nil && o.Namespace() != "" {
		live, unknown = view.Before(s.Kind, "", o.Value.GetName())
	}
	// A snapshot holds one version of each, and only the operator can convert it.
	if live != nil && live.GVK.Version != s.Kind.Version && text(Content(s.Definition), "spec", "conversion", "strategy") == "Webhook" {
		return nil, &cluster.Unknown{Cause: "the snapshot holds " + s.Kind.Kind + " objects in another version", Remedy: "use --cluster"}
	}
	return live, unknown
}

// Content is the document of a custom resource, and nil for a built-in kind. Nobody changes it.
func Content(o *object.Object) Document {
	if resource, ok := o.Value.(*unstructured.Unstructured); ok {
		return resource.Object
	}
	return nil
}

// merge keeps the live fields that the tool has not set before. A list is replaced whole.
func merge(live, previous, written Document) Document {
	merged := maps.Clone(live)
	for key := range previous {
		delete(merged, key)
	}
	for key, value := range written {
		inWritten, writesMap := value.(Document)
		inLive, isMap := live[key].(Document)
		nested, _ := previous[key].(Document)
		switch {
		case value == nil && isMap:
			delete(merged, key)
		case writesMap && isMap:
			merged[key] = merge(inLive, nested, inWritten)
		default:
			merged[key] = value
		}
	}
	return merged
}

// lastApplied gives the fields that the tool set last time. Their values mean nothing.
func lastApplied(live object.Value, method apply.Method) (fields Document) {
	if record := live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]; method.KeepsCopy() && json.Unmarshal([]byte(record), &fields) == nil {
		return fields
	}
	fields = Document{}
	for _, entry := range live.GetManagedFields() {
		var owned Document
		if entry.Manager == method.Manager && entry.Subresource == "" && json.Unmarshal(rawFields(entry), &owned) == nil {
			addOwned(fields, owned)
		}
	}
	return fields
}

func rawFields(entry metav1.ManagedFieldsEntry) []byte {
	encoded, _ := json.Marshal(entry.FieldsV1) // It was decoded from JSON.
	return encoded
}

func addOwned(fields, owned Document) {
	for key, child := range owned {
		if name, isField := strings.CutPrefix(key, "f:"); isField {
			nested, known := fields[name].(Document)
			if !known {
				nested = Document{}
			}
			children, _ := child.(Document)
			addOwned(nested, children)
			fields[name] = nested
		}
	}
}
