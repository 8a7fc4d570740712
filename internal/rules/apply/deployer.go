package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// deployer is what a Flux or Argo CD object says about how it applies a scope.
type deployer struct{ createsNamespace, recreates bool }

func deployerOf(scope *object.Scope) deployer {
	if scope.Deployer == nil {
		return deployer{}
	}
	fields := contentOf(scope.Deployer)
	set := func(path ...string) bool {
		value, _, _ := unstructured.NestedBool(fields, path...)
		return value
	}
	options, _, _ := unstructured.NestedStringSlice(fields, "spec", "syncPolicy", "syncOptions")
	return deployer{
		createsNamespace: set("spec", "install", "createNamespace") || slices.Contains(options, "CreateNamespace=true"),
		recreates:        set("spec", "force") || set("spec", "upgrade", "force") || slices.Contains(options, "Replace=true") || slices.Contains(options, "Force=true"),
	}
}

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

func recreated(facts *check.Facts, o *object.Object) bool {
	return expected.Recreated(o) || deployerOf(facts.Scope).recreates
}
