package admit

import (
	"bytes"
	"encoding/json"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const ephemeralContainers = "ephemeralcontainers"

// request is an admission request with its objects decoded.
type request struct {
	*admissionv1.AdmissionRequest
	object *object.Object
	// old is nil on a create.
	old *object.Object

	// fresh is set once the request has needed a second look.
	fresh    cluster.Source
	failures failures
}

func decodeRequest(raw *admissionv1.AdmissionRequest) (*request, error) {
	r := &request{AdmissionRequest: raw}
	var err error
	if r.object, err = r.decode(raw.Object.Raw); err != nil {
		return nil, err
	}
	if raw.Operation == admissionv1.Update {
		r.old, err = r.decode(raw.OldObject.Raw)
	}
	return r, err
}

// decode leaves Object.JSON unset: the API server has merged and defaulted the
// object already, so there is no manifest to lay over the live one.
func (r *request) decode(document []byte) (*object.Object, error) {
	o := &object.Object{GVK: schema.GroupVersionKind(r.Kind), Validated: true}
	if kind, builtin := object.Builtin(o.GVK); builtin {
		o.Value = kind.New()
	} else {
		o.Value = &unstructured.Unstructured{}
	}
	// The decoder's own error may quote the document.
	if !bytes.HasPrefix(document, []byte("{")) || kjson.UnmarshalCaseSensitivePreserveInts(document, o.Value) != nil {
		return nil, fmt.Errorf("kcheck cannot decode this %s", r.Kind.Kind)
	}
	o.Value.SetNamespace(r.Namespace)
	return o, nil
}

func (r *request) dryRun() bool { return r.DryRun != nil && *r.DryRun }

// change grades how far a request reaches.
type change int

const (
	// changesNothing: only metadata changes, or the object is being deleted.
	changesNothing change = iota
	// changesRollout: the same pods are scaled, restarted, paused or relabelled.
	changesRollout
	changesPods
)

func (r *request) change() change {
	switch {
	case r.old == nil:
		return changesPods
	case r.object.Value.GetDeletionTimestamp() != nil:
		return changesNothing
	}
	now, before := workload.TemplateOf(r.object), workload.TemplateOf(r.old)
	switch {
	case now != nil && !same(&now.Spec, &before.Spec), !same(claimTemplates(r.object), claimTemplates(r.old)):
		return changesPods
	case r.sameSpec():
		return changesNothing
	case now == nil:
		// A claim or a custom resource: comparing findings tells what is new.
		return changesPods
	}
	return changesRollout
}

func same[T any](a, b T) bool { return equality.Semantic.DeepEqual(a, b) }

func claimTemplates(o *object.Object) []corev1.PersistentVolumeClaim {
	if set, ok := o.Value.(*appsv1.StatefulSet); ok {
		return set.Spec.VolumeClaimTemplates
	}
	return nil
}

// sameSpec compares the text, which one encoder wrote for both objects.
func (r *request) sameSpec() bool {
	var now, before struct {
		Spec json.RawMessage `json:"spec"`
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(r.Object.Raw, &now) == nil &&
		kjson.UnmarshalCaseSensitivePreserveInts(r.OldObject.Raw, &before) == nil && bytes.Equal(now.Spec, before.Spec)
}

// addsContainer reports whether the request adds this ephemeral container.
func (r *request) addsContainer(name string) bool {
	has := func(o *object.Object) bool {
		if pod, ok := o.Value.(*corev1.Pod); ok {
			for i := range pod.Spec.EphemeralContainers {
				if pod.Spec.EphemeralContainers[i].Name == name {
					return true
				}
			}
		}
		return false
	}
	return has(r.object) && (r.old == nil || !has(r.old))
}
