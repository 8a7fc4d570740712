package object

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// KeysOf lists the keys of a Secret or ConfigMap, in no order. Other values have none.
func KeysOf(value Value) []string {
	switch value := value.(type) {
	case *corev1.ConfigMap:
		return slices.AppendSeq(slices.Collect(maps.Keys(value.Data)), maps.Keys(value.BinaryData))
	case *corev1.Secret:
		return slices.Collect(maps.Keys(value.Data))
	}
	return nil
}
