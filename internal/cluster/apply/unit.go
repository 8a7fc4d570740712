package apply

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Tool is what sends objects to the cluster.
type Tool int

// The tools.
const (
	// AnyTool means that nothing tells, as for plain files that are not deployed yet.
	AnyTool Tool = iota
	Kubectl
	Helm
	Flux
	ArgoCD
)

func (t Tool) String() string {
	return [...]string{AnyTool: "kubectl", Kubectl: "kubectl", Helm: "Helm", Flux: "Flux", ArgoCD: "Argo CD"}[t]
}

// Unit is what the input says about how a scope is applied. The zero Unit says nothing.
type Unit struct {
	Tool Tool
	// Name and Namespace are those of the release, the Kustomization or the Application.
	Name, Namespace string
	// Prunes means that what the unit no longer has is deleted.
	Prunes bool
	// MayKeep, if set, says in a sentence why such an object may stay all the same.
	MayKeep string
	// Uninstalled means that the unit goes as a whole.
	Uninstalled bool
	// CreatesNamespace means that the tool makes the namespace that it deploys to.
	CreatesNamespace bool
	// Installed, if set, reports whether the cluster shows a release of this very name.
	Installed func() bool

	scope *object.Scope
	// spec is that of the Flux or Argo CD object, if there is one.
	spec map[string]any
}

// UnitOf reads a scope's settings. A nil scope has none.
func UnitOf(scope *object.Scope) *Unit {
	u := &Unit{scope: cmp.Or(scope, &object.Scope{})}
	if release := u.scope.Release; release != nil {
		u.Tool, u.Name, u.Namespace, u.Prunes = Helm, release.Name, release.Namespace, true
		u.CreatesNamespace = release.CreatesNamespace
	}
	if u.scope.Deployer != nil {
		u.readDeployer(u.scope.Deployer)
	}
	// What failed to render, or to parse, is not meant to go.
	u.Prunes = u.Prunes && len(u.scope.Problems) == 0
	return u
}

func (u *Unit) readDeployer(deployer *object.Object) {
	resource, _ := deployer.Value.(*unstructured.Unstructured)
	if resource == nil {
		return
	}
	u.spec, _ = resource.Object["spec"].(map[string]any)
	switch deployer.GVK.Kind {
	case "HelmRelease":
		u.Tool, u.CreatesNamespace = Helm, u.flag("install", "createNamespace")
	case "Kustomization":
		u.Tool, u.Name, u.Namespace, u.Prunes = Flux, deployer.Name(), deployer.Namespace(), u.flag("prune")
	case "Application":
		u.Tool, u.Name, u.Namespace = ArgoCD, deployer.Name(), deployer.Namespace()
		u.Prunes, u.CreatesNamespace = u.flag("syncPolicy", "automated", "prune"), u.syncOption("CreateNamespace=true")
	}
}

// Scope is the scope that the unit applies.
func (u *Unit) Scope() *object.Scope { return u.scope }

// ByController reports that Flux or Argo CD applies the unit, and tries again until it works.
func (u *Unit) ByController() bool { return u.spec != nil }

// Describe completes "... deletes it": "the Helm upgrade".
func (u *Unit) Describe() string {
	if u.Tool == Helm && u.Uninstalled {
		return "uninstalling its release"
	}
	if u.Tool == Helm {
		return "the Helm upgrade"
	}
	return u.Tool.String()
}

// IsInstalled reports that the deploy is an upgrade of a Helm release.
func (u *Unit) IsInstalled() bool { return u.Installed != nil && u.Installed() }

func (u *Unit) flag(path ...string) bool {
	value, _, _ := unstructured.NestedBool(u.spec, path...)
	return value
}

func (u *Unit) text(path ...string) string {
	value, _, _ := unstructured.NestedString(u.spec, path...)
	return value
}

func (u *Unit) syncOption(option string) bool {
	options, _, _ := unstructured.NestedStringSlice(u.spec, "syncPolicy", "syncOptions")
	return slices.Contains(options, option)
}

// ignoresDifferences reports that the controller is told to pass over some fields of the kind.
func (u *Unit) ignoresDifferences(kind string) bool {
	for _, list := range []string{"ignoreDifferences", "ignore"} {
		entries, _ := u.spec[list].([]any)
		for _, entry := range entries {
			fields, _ := entry.(map[string]any)
			ofArgo, _, _ := unstructured.NestedString(fields, "kind")
			ofFlux, _, _ := unstructured.NestedString(fields, "target", "kind")
			if named := cmp.Or(ofArgo, ofFlux); named == "" || named == "*" || named == kind {
				return true
			}
		}
	}
	return false
}

// InstallsFirst reports that a CustomResourceDefinition is in a chart's folder crds, which Helm installs before the templates.
func (u *Unit) InstallsFirst(definition *object.Object) bool {
	if u.Tool != Helm || definition.Source == nil || object.FromTemplate(definition) {
		return false
	}
	_, ofChart := definition.Source.(object.Traced)
	return ofChart || slices.Contains(strings.Split(filepath.ToSlash(definition.Source.Locate("").File), "/"), "crds")
}

// KeepsDefinition reports that the tool leaves the cluster's copy of a CustomResourceDefinition as it is.
func (u *Unit) KeepsDefinition(definition *object.Object) bool {
	return u.text("upgrade", "crds") != "CreateReplace" && u.InstallsFirst(definition)
}

// SameAs reports whether two units are one, as two views see it.
func (u *Unit) SameAs(other *Unit) bool {
	return u.Holder() == other.Holder() && u.Namespace == other.Namespace
}

// KeepAnnotation is the annotation that keeps the tool from deleting an object.
func (u *Unit) KeepAnnotation() string {
	return map[Tool]string{Helm: "helm.sh/resource-policy: keep", Flux: flux + "prune: disabled", ArgoCD: argoOptions + ": Prune=false"}[u.Tool]
}
