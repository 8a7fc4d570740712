package cluster

import (
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// apply gives what `kubectl apply` leaves in the cluster: fields that the
// manifest does not mention stay, unless the last apply had set them.
func apply(written, live *object.Object) *object.Object {
	switch {
	case live == nil:
		return written
	case written.Declared:
		return live
	case written.Producer != nil:
		return produced(written, live)
	case written.JSON == nil || written.GVK != live.GVK:
		return written
	}
	kind, ok := object.Builtin(written.GVK)
	if !ok {
		return written
	}
	value, err := threeWayMerge(kind, written, live)
	if err != nil {
		// The manifest does not decode, which is reported on its own.
		return written
	}
	result := *written
	result.Value, result.Withheld = value, max(written.Withheld, live.Withheld)
	if keyCount(value) == keyCount(written.Value) {
		result.Withheld = written.Withheld
	}
	return &result
}

// produced prefers a real Secret to the promise of one, and adds the keys
// that its producer is about to.
func produced(promise, live *object.Object) *object.Object {
	result := *live
	result.Producer = promise.Producer
	promised, _ := promise.Value.(*corev1.Secret)
	if current, ok := live.Value.(*corev1.Secret); ok && promised != nil {
		secret := *current
		secret.Data = maps.Clone(promised.Data)
		maps.Copy(secret.Data, current.Data)
		if result.Value = &secret; len(secret.Data) > len(current.Data) {
			result.Withheld = max(result.Withheld, promise.Withheld)
		}
	}
	return &result
}

func threeWayMerge(kind object.Kind, written, live *object.Object) (object.Value, error) {
	document, err := patched(kind, written.JSON, live)
	if err != nil {
		return nil, err
	}
	value := kind.New()
	if err := json.Unmarshal(document, value); err != nil {
		return nil, err
	}
	value.SetNamespace(written.Namespace())
	if secret, ok := value.(*corev1.Secret); ok {
		foldStringData(secret)
	}
	return value, nil
}

func foldStringData(secret *corev1.Secret) {
	for key, text := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(text)
	}
	secret.StringData = nil
}

func keyCount(value object.Value) int {
	switch value := value.(type) {
	case *corev1.Secret:
		return len(value.Data)
	case *corev1.ConfigMap:
		return len(value.Data) + len(value.BinaryData)
	}
	return 0
}
