// Package flux reads Flux's Kustomizations and HelmReleases as its controllers do.
package flux

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var deployers = []schema.GroupKind{
	{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}, {Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"},
	{Group: "fluxcd.controlplane.io", Kind: "ResourceSet"},
}

// Deploys reports whether an object is a Kustomization, a HelmRelease or a ResourceSet of the Flux Operator.
func Deploys(o *object.Object) bool { return slices.Contains(deployers, o.GVK.GroupKind()) }

// reading is the work on one deployer.
type reading struct {
	*recipe.Reader
	object *object.Object
	spec   recipe.Field
	recipe *recipe.Recipe
}

// Read gives the recipe of an object that Deploys.
func Read(reader *recipe.Reader, o *object.Object) *recipe.Recipe {
	spec := recipe.FieldsOf(o).Get("spec")
	r := &reading{Reader: reader, object: o, spec: spec, recipe: &recipe.Recipe{Ref: o.Ref(), After: DependsOn(o), Cluster: remoteCluster(spec)}}
	read := r.kustomization
	switch o.GVK.Kind {
	case "HelmRelease":
		read = r.release
	case "ResourceSet":
		read = r.resourceSet
	}
	part, obstacle := read()
	if r.recipe.Obstacle = obstacle; obstacle == nil {
		r.recipe.Parts = []recipe.Part{part}
	}
	if common := spec.Get("commonMetadata"); common.Has() {
		r.recipe.Rewrites = append(r.recipe.Rewrites, addMetadata(common))
	}
	return r.recipe
}

// DependsOn names the objects that an object waits for.
func DependsOn(o *object.Object) []object.Ref {
	var refs []object.Ref
	for _, entry := range recipe.FieldsOf(o).Items("spec", "dependsOn") {
		kind, namespace := cmp.Or(entry.Text("kind"), o.GVK.Kind), cmp.Or(entry.Text("namespace"), o.Namespace())
		refs = append(refs, object.Ref{Kind: kind, Namespace: namespace, Name: entry.Text("name")})
	}
	return refs
}

func remoteCluster(spec recipe.Field) string {
	name := cmp.Or(spec.Text("kubeConfig", "secretRef", "name"), spec.Text("kubeConfig", "configMapRef", "name"))
	if name == "kubeconfig" {
		return name
	}
	return strings.TrimSuffix(strings.TrimPrefix(name, "kubeconfig-"), "-kubeconfig") // As Cluster API names them.
}

// addMetadata sets labels and annotations on the objects themselves, and not on their pods.
func addMetadata(common recipe.Field) recipe.Rewrite {
	return func(o *object.Object) ([]byte, *recipe.Obstacle) {
		if o.Withheld != object.NothingWithheld {
			return nil, nil
		}
		fields := recipe.FieldsOf(o).Node.Map()
		metadata, ok := fields["metadata"].(map[string]any)
		if !ok {
			return nil, nil
		}
		for _, name := range []string{"labels", "annotations"} {
			merged := map[string]any{}
			own, _ := metadata[name].(map[string]any)
			maps.Copy(merged, own)
			maps.Copy(merged, common.Get(name).Node.Map())
			metadata[name] = merged
		}
		text, _ := json.Marshal(fields) // It came from JSON.
		return text, nil
	}
}
