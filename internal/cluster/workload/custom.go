package workload

import (
	"encoding/json"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Shape says where a custom resource keeps its pod. Paths are written as in
// findings: spec.template, spec.nodes[0].image.
type Shape struct {
	Group, Kind string
	// Template is the path of a pod template, with metadata and spec.
	Template object.Path
	// Spec is the path of fields named as in a pod spec, such as nodeSelector
	// and imagePullSecrets, for a resource that has no template.
	Spec object.Path
	// Images are the paths of image names that stand outside any container.
	Images []object.Path
	// Claim is the path of a claim template, with metadata and spec.
	Claim object.Path
}

func prometheusShape(kind string) Shape {
	return Shape{
		Group: "monitoring.coreos.com", Kind: kind, Spec: "spec",
		Images: []object.Path{"spec.image", "spec.thanos.image"}, Claim: "spec.storage.volumeClaimTemplate",
	}
}

var knownShapes = []Shape{
	{Group: "argoproj.io", Kind: "Rollout", Template: "spec.template"},
	{Group: "serving.knative.dev", Kind: "Service", Template: "spec.template"},
	{Group: "serving.knative.dev", Kind: "Configuration", Template: "spec.template"},
	{Group: "apps.openshift.io", Kind: "DeploymentConfig", Template: "spec.template"},
	{Group: "keda.sh", Kind: "ScaledJob", Template: "spec.jobTargetRef.template"},
	prometheusShape("Prometheus"),
	prometheusShape("PrometheusAgent"),
	prometheusShape("Alertmanager"),
	prometheusShape("ThanosRuler"),
}

func extractCustom(o *object.Object, configured []Shape) *Workload {
	resource, ok := o.Value.(*unstructured.Unstructured)
	if !ok {
		return nil
	}
	for _, shape := range slices.Concat(configured, knownShapes) {
		if shape.Group == o.GVK.Group && shape.Kind == o.GVK.Kind {
			return shape.extract(o, resource)
		}
	}
	return nil
}

func (s Shape) extract(o *object.Object, resource *unstructured.Unstructured) *Workload {
	w := &Workload{Object: o, Template: &corev1.PodTemplateSpec{}, Path: "spec", Replicas: 1, Custom: true, ImagesOnly: s.Template == ""}
	switch {
	case s.Template != "":
		// A Rollout may borrow its template from a Deployment.
		if !Decode(resource, s.Template, w.Template) {
			return nil
		}
		w.Path = s.Template.Child("spec")
	case s.Spec != "":
		Decode(resource, s.Spec, &w.Template.Spec)
		w.Path = s.Spec
		// These mean something else to an operator than in a pod spec.
		w.Template.Spec.Resources = nil
	}
	Decode(resource, "spec.replicas", &w.Replicas)
	for _, path := range s.Images {
		image := Image{Path: path, PolicyPath: w.Path.Child("imagePullPolicy")}
		if Decode(resource, path, &image.Name) && image.Name != "" {
			Decode(resource, image.PolicyPath, &image.Policy)
			w.bareImages = append(w.bareImages, image)
		}
	}
	if claim := (&corev1.PersistentVolumeClaim{}); s.Claim != "" && Decode(resource, s.Claim, claim) {
		if len(claim.Spec.AccessModes) == 0 {
			claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		}
		w.ClaimTemplates = append(w.ClaimTemplates, ClaimTemplate{Claim: claim, Path: s.Claim})
	}
	return w
}

// Decode reads a field of a custom resource into a Go value, and reports
// whether the field is there. Parts of the wrong type are left out, since only
// the resource's own schema can call them wrong.
func Decode[T any](resource *unstructured.Unstructured, path object.Path, into *T) bool {
	var node any = resource.Object
	for _, step := range path.Steps() {
		switch parent := node.(type) {
		case map[string]any:
			node = parent[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(parent) {
				return false
			}
			node = parent[i]
		default:
			return false
		}
	}
	document, err := json.Marshal(node)
	if node == nil || err != nil {
		return false
	}
	_ = json.Unmarshal(document, into)
	return true
}
