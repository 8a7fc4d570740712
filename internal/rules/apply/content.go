package apply

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// contentOf is nil for a built-in kind.
func contentOf(o *object.Object) map[string]any {
	if resource, ok := o.Value.(*unstructured.Unstructured); ok {
		return resource.Object
	}
	return nil
}

func textOf(o *object.Object, path ...string) string {
	text, _, _ := unstructured.NestedString(contentOf(o), path...)
	return text
}
