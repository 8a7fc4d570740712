// Package argo reads Argo CD's Applications and ApplicationSets as its controllers do.
package argo

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const group = "argoproj.io"

// IsApplication reports whether an object is one.
func IsApplication(o *object.Object) bool { return o.GVK.Group == group && o.GVK.Kind == "Application" }

// IsSet reports whether an object is an ApplicationSet.
func IsSet(o *object.Object) bool { return o.GVK.Group == group && o.GVK.Kind == "ApplicationSet" }

// reading is the work on one Application.
type reading struct {
	*recipe.Reader
	object *object.Object
	spec   recipe.Field
	recipe *recipe.Recipe
}

// Read gives the recipe of an Application.
func Read(reader *recipe.Reader, o *object.Object) *recipe.Recipe {
	spec := recipe.FieldsOf(o).Get("spec")
	r := &reading{Reader: reader, object: o, spec: spec}
	r.recipe = &recipe.Recipe{Ref: o.Ref(), At: spec, Namespace: spec.Text("destination", "namespace"), Cluster: r.destination(), Waits: r.healthCounts()}
	r.recipe.Maker = o.Producer
	r.recipe.Wave, _ = strconv.Atoi(o.Value.GetAnnotations()["argocd.argoproj.io/sync-wave"])
	r.syncPolicy()
	sources := r.sources()
	if len(sources) == 0 {
		r.recipe.Obstacle = recipe.Unverified(nil, "it names no source", "if it is a patch, list it under patches in a kustomization")
	}
	for _, source := range slices.Backward(sources) {
		if len(sources) > 1 && source.Text("path")+source.Text("chart") == "" && !strings.HasPrefix(source.Text("repoURL"), "oci://") {
			continue // It only lends its files to the others.
		}
		r.recipe.At = source.Get("chart").Or(source.Get("path")).Or(source.Get("repoURL"))
		part, obstacle := r.part(source)
		if obstacle != nil {
			obstacle.At = cmp.Or(obstacle.At, r.recipe.At)
			r.recipe.Obstacle = obstacle
		}
		r.recipe.Parts = slices.Insert(r.recipe.Parts, 0, part)
	}
	if r.recipe.Obstacle != nil {
		r.recipe.Parts = nil
	}
	return r.recipe
}

func (r *reading) sources() []recipe.Field {
	if sources := r.spec.Items("sources"); len(sources) > 0 {
		return sources
	}
	// A hydrator commits what it has rendered from the dry source, and that is then applied.
	if source := r.spec.Get("sourceHydrator", "drySource").Or(r.spec.Get("source")); source.Has() {
		return []recipe.Field{source}
	}
	return nil
}

// destination names the cluster, and is empty for Argo CD's own.
func (r *reading) destination() string {
	name, server := r.spec.Text("destination", "name"), strings.TrimRight(r.spec.Text("destination", "server"), "/")
	if name == ownName || strings.HasPrefix(server, ownServer) || name+server == "" {
		return ""
	}
	clusters, _ := knownClusters(r.Reader)
	for _, cluster := range clusters {
		if cluster.name == name || cluster.server == server {
			if strings.HasPrefix(cluster.server, ownServer) {
				return ""
			}
			return cluster.name
		}
	}
	if address, err := url.Parse(server); name == "" && err == nil {
		return cmp.Or(address.Host, server)
	}
	return name
}

// healthCounts reports whether a parent waits for this Application's health, which
// Argo CD does only if it is taught how to tell it.
func (r *reading) healthCounts() bool {
	const key = "argoproj.io_Application"
	settings := recipe.Data(r.Peek(object.Ref{Kind: "ConfigMap", Namespace: r.object.Namespace(), Name: "argocd-cm"}))
	return settings["resource.customizations.health."+key] != "" || strings.Contains(settings["resource.customizations"], "argoproj.io/Application:")
}

func (r *reading) syncPolicy() {
	options := r.spec.Texts("syncPolicy", "syncOptions")
	// Argo CD leaves validation to the API server, and does not ask that to be strict, even with Validate=true.
	if !slices.Contains(options, "ServerSideApply=true") {
		r.recipe.Excuse = func(problem object.Problem) string {
			if slices.Contains([]object.ProblemKind{object.MisplacedField, object.MisspeltField, object.UnknownField}, problem.Kind) {
				return "Unless it applies server-side, Argo CD gets past this, and the field is dropped."
			}
			return ""
		}
	}
	managed := r.spec.Get("syncPolicy", "managedNamespaceMetadata")
	if slices.Contains(options, "CreateNamespace=true") && managed.Has() && r.recipe.Namespace != "" {
		namespace, _ := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{
			"name": r.recipe.Namespace, "labels": managed.TextMap("labels"), "annotations": managed.TextMap("annotations"),
		}}) // It holds only text.
		r.recipe.Implied = append(r.recipe.Implied, namespace)
	}
}

// expand fills in Argo CD's build environment. The commit is not known before it is made.
func (r *reading) expand(text string, source recipe.Field) string {
	return os.Expand(text, func(name string) string {
		if value, given := r.Variables[name]; given {
			return value
		}
		if strings.HasPrefix(name, "ARGOCD_APP_REVISION") || strings.HasPrefix(name, "KUBE_") {
			r.recipe.Guessed = true
			return "${" + name + "}"
		}
		return map[string]string{
			"$": "$", "ARGOCD_APP_NAME": r.object.Name(), "ARGOCD_APP_NAMESPACE": r.recipe.Namespace, "ARGOCD_APP_PROJECT_NAME": r.spec.Text("project"),
			"ARGOCD_APP_SOURCE_REPO_URL": source.Text("repoURL"), "ARGOCD_APP_SOURCE_PATH": source.Text("path"),
			"ARGOCD_APP_SOURCE_TARGET_REVISION": source.Text("targetRevision"),
		}[name]
	})
}
