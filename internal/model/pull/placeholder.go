package pull

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/platform"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

var (
	builtLater = &cluster.Unknown{Cause: "a later step builds the image", Remedy: "check the manifests again once the image is built"}
	variable   = &cluster.Unknown{
		Cause: "the image name holds a variable", Remedy: "give the variable a value with --var NAME=VALUE, or check the rendered manifests",
	}
	injected = &cluster.Unknown{Cause: "the cluster fills in the image", Remedy: "check the running pods with kcheck audit"}
)

// No valid image name matches any of these: $A, ${A}, $(A), {{ a }}, #{a}#, __A__, {A}, @A@.
var variableSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$[{(\w]|\{\{|#\{|^__\w+__$|\{[A-Z]\w+\}|@[A-Z][A-Z0-9_]+@`)
})

func placeholder(facts *check.Facts, w *workload.Workload, image workload.Image) *cluster.Unknown {
	// By the time that a Pod is admitted, whatever fills in images has run.
	admittedPod := w.Object.Validated && w.IsPod()
	switch {
	case !admittedPod && (image.Name == "auto" && image.ContainerName() == "istio-proxy" || triggered(w, image) || inLocalStream(facts.Cluster, w, image)):
		return injected
	case facts.Scope.PlaceholdersFilled:
		return nil
	case strings.HasPrefix(image.Name, "ko://"), declaredAsWritten(facts.Settings.BuiltLater, image.Name):
		return builtLater
	case strings.ContainsAny(image.Name, "${_@") && variableSyntax().MatchString(image.Name):
		return variable
	}
	return nil
}

// declaredAsWritten finds a name that need not be valid, since it is replaced. A pattern
// with no capital is meant for real images, and does not excuse a capital in one.
func declaredAsWritten(patterns []string, name string) bool {
	untagged, _, _ := strings.Cut(name, ":")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // A malformed pattern matches nothing.
		return pattern == name || pattern != strings.ToLower(pattern) && (matches || pattern == untagged)
	})
}

// inLocalStream reports that OpenShift takes a bare name for that of an image stream in the pod's namespace.
func inLocalStream(view *cluster.View, w *workload.Workload, image workload.Image) (local bool) {
	if strings.Contains(image.Name, "/") {
		return false
	}
	name, _, _ := strings.Cut(strings.ReplaceAll(image.Name, "@", ":"), ":")
	stream := view.Planned(object.ImageStreams, w.Namespace(), name)
	if stream == nil && platform.OpenShift(view, w) {
		stream, _ = view.Before(object.ImageStreams, w.Namespace(), name) // One that cannot be read is no sign.
	}
	if stream == nil {
		return false
	}
	resource, ok := stream.Value.(*unstructured.Unstructured)
	return ok && workload.Decode(resource, "spec.lookupPolicy.local", &local) && local
}

// triggered reports that OpenShift sets the image from an image stream.
func triggered(w *workload.Workload, image workload.Image) bool {
	const resolveNames = "alpha.image.policy.openshift.io/resolve-names"
	annotations := w.Object.Value.GetAnnotations()
	if annotations[resolveNames] == "*" || w.Template.Annotations[resolveNames] == "*" {
		return !strings.Contains(image.Name, "/")
	}
	if triggers := annotations["image.openshift.io/triggers"]; triggers != "" && image.Container != nil {
		// A fieldPath picks its container by quoted name, or by index.
		name := image.Container.Name
		return strings.Contains(triggers, `\"`+name+`\"`) || strings.Contains(triggers, "'"+name+"'") || strings.Contains(triggers, string(image.Path))
	}
	resource, ok := w.Object.Value.(*unstructured.Unstructured)
	if !ok || w.Object.GVK.Kind != "DeploymentConfig" {
		return false
	}
	var triggers []struct {
		Params struct {
			ContainerNames []string `json:"containerNames"`
		} `json:"imageChangeParams"`
	}
	workload.Decode(resource, "spec.triggers", &triggers)
	for _, trigger := range triggers {
		if slices.Contains(trigger.Params.ContainerNames, image.ContainerName()) {
			return true
		}
	}
	return false
}

// Matches reports whether a pattern names the image, in its short or full
// form, with or without its tag. A * stops at a slash and ** does not.
func Matches(patterns []string, ref registry.Reference) bool {
	for _, pattern := range patterns {
		for _, name := range []string{ref.Familiar(), ref.Name()} {
			if doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern, name+":"+ref.Tag) {
				return true
			}
		}
	}
	return false
}
