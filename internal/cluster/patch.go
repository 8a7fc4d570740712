package cluster

import (
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Patch gives what `kubectl apply` sends to make a live object the wanted one.
func Patch(kind object.Kind, wanted []byte, live *object.Object) (types.PatchType, []byte, error) {
	current, err := json.Marshal(live.Value)
	if err != nil {
		return "", nil, err
	}
	return threeWayPatch(kind, wanted, current, live)
}

// threeWayPatch takes the live object's JSON too, as current.
func threeWayPatch(kind object.Kind, wanted, current []byte, live *object.Object) (_ types.PatchType, patch []byte, err error) {
	defer survive(&err)
	lastApplied := []byte(live.Value.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
	if kind.Type == nil {
		patch, err = jsonmergepatch.CreateThreeWayJSONMergePatch(lastApplied, wanted, current)
		return types.MergePatchType, patch, err
	}
	shape, err := strategicpatch.NewPatchMetaFromStruct(live.Value)
	if err != nil {
		return "", nil, err
	}
	patch, err = strategicpatch.CreateThreeWayMergePatch(lastApplied, wanted, current, shape, true)
	return types.StrategicMergePatchType, patch, err
}

// patched gives the JSON of a live object after the apply.
func patched(kind object.Kind, wanted []byte, live *object.Object) (document []byte, err error) {
	defer survive(&err)
	current, err := json.Marshal(live.Value)
	if err != nil {
		return nil, err
	}
	_, patch, err := threeWayPatch(kind, wanted, current, live)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatch(current, patch, live.Value)
}

// survive is deferred around the merge library, which panics where a list's key
// is no scalar, as in `name: {a: b}`.
func survive(err *error) {
	if recover() != nil {
		*err = errors.New("the manifest cannot be merged with the live object")
	}
}
