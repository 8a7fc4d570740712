package lint

import (
	"cmp"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/deploy"
)

// Deploy is manifests that are ready to check. It may be checked many times,
// also at once.
type Deploy = deploy.Deploy

// Parse reads YAML or JSON as kubectl does. Findings name it as file. Objects
// that have no namespace get the given one, or "default". Faults in the text
// become findings.
func Parse(file string, text []byte, namespace string) *Deploy {
	read := manifest.Read(file, text, manifest.Options{Namespace: cmp.Or(namespace, metav1.NamespaceDefault)})
	return deploy.New(deploy.Content{
		Scopes:    []*object.Scope{{Objects: read.Objects, Problems: read.Problems}},
		Commented: map[string]string{file: manifest.Text(text)},
	})
}

// Objects takes values such as *appsv1.Deployment or *unstructured.Unstructured,
// and leaves them unchanged. Their findings have a field but no file.
func Objects(objects ...runtime.Object) (*Deploy, error) {
	scope := &object.Scope{}
	for _, given := range objects {
		value, ok := given.DeepCopyObject().(object.Value)
		if !ok || object.Of(value).GVK.Kind == "" {
			return nil, fmt.Errorf("cannot tell the kind of a %T: set its apiVersion and kind", given)
		}
		value.GetObjectKind().SetGroupVersionKind(object.Of(value).GVK)
		text, err := json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("cannot encode %s: %w", object.Of(value).Ref(), err)
		}
		read := manifest.Read("", text, manifest.Options{Namespace: metav1.NamespaceDefault, Rendered: true})
		for _, o := range read.Objects {
			o.Source = nowhere{}
		}
		manifest.PlaceProblems(read.Objects)
		scope.Objects, scope.Problems = append(scope.Objects, read.Objects...), append(scope.Problems, read.Problems...)
	}
	return deploy.New(deploy.Content{Scopes: []*object.Scope{scope}}), nil
}

type nowhere struct{}

func (nowhere) Locate(object.Path) object.Position { return object.Position{} }
