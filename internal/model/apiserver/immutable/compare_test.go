package immutable

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

func TestMergeKeysAreThoseThatKubernetesDeclares(t *testing.T) {
	declared := map[string]string{}
	var walk func(reflect.Type)
	walk = func(of reflect.Type) {
		for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
			of = of.Elem()
		}
		if of.Kind() != reflect.Struct {
			return
		}
		for _, field := range reflect.VisibleFields(of) {
			if key := field.Tag.Get("patchMergeKey"); key != "" && strings.Contains(field.Tag.Get("patchStrategy"), "merge") {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				declared[name] = key
			}
			if field.IsExported() {
				walk(field.Type)
			}
		}
	}
	walk(reflect.TypeFor[corev1.PodTemplateSpec]())
	if diff := cmp.Diff(declared, mergeKeys); diff != "" {
		t.Errorf("-declared +listed:\n%s", diff)
	}
}
