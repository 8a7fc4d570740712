package apply

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/defaults"
)

// Stored gives the object that a first apply leaves in an empty cluster, with its defaults and the
// tool's records. It lets an earlier revision stand for what is deployed. MethodFor gives the usual method.
func (u *Unit) Stored(written *object.Object, method Method, minor int) *object.Object {
	stored := &object.Object{GVK: written.GVK, Withheld: written.Withheld}
	stored.Value, _ = written.Value.DeepCopyObject().(object.Value)
	u.mark(stored.Value, written, method.Tool)
	kind, builtin := object.Builtin(written.GVK)
	if !builtin || written.Partial {
		return stored
	}
	wanted := writtenDocument(written)
	defaults.Set(stored.Value, minor)
	if method.Tool == Flux && kind.Kind == "Secret" {
		foldStringData(wanted)
	}
	if method.KeepsCopy() {
		record, _ := json.Marshal(wanted) // It was JSON a moment ago.
		stored.Value.SetAnnotations(withEntry(stored.Value.GetAnnotations(), corev1.LastAppliedConfigAnnotation, string(record)))
	}
	if method.Merging != ServerSide {
		stored.Value.SetManagedFields(EntriesAfterUpdate(kind, kind.New(), stored.Value, method.Manager))
		return stored
	}
	empty := document{"apiVersion": wanted["apiVersion"], "kind": wanted["kind"]}
	if applied, err := applyOnServer(kind, empty, nil, wanted, method.Manager, true); err == nil {
		stored.Value.SetManagedFields((&unstructured.Unstructured{Object: applied}).GetManagedFields())
	}
	return stored
}

// EntriesAfterUpdate gives an object's managedFields once a manager has written it without server-side apply.
func EntriesAfterUpdate(kind object.Kind, before, after object.Value, manager string) []metav1.ManagedFieldsEntry {
	fields, err := newFieldManager(kind)
	if err != nil {
		return nil
	}
	old, next := &unstructured.Unstructured{Object: toDocument(before)}, &unstructured.Unstructured{Object: toDocument(after)}
	for _, o := range []*unstructured.Unstructured{old, next} {
		o.SetGroupVersionKind(kind.GroupVersionKind)
		delete(o.Object, "status")
	}
	updated, _ := fields.UpdateNoErrors(old, next, manager).(*unstructured.Unstructured)
	return updated.GetManagedFields()
}
