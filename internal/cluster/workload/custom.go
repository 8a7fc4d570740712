package workload

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Shape says where a custom resource keeps its pods. Paths are written as in findings:
// spec.template, spec.nodes[0].image. In the lists of paths, "[]" means each item of a list.
type Shape struct {
	Group, Kind string
	// Template is the path of a pod template, with metadata and spec.
	Template object.Path
	// Spec is the path of fields named as in a pod spec, such as nodeSelector
	// and imagePullSecrets, for a resource that has no template.
	Spec object.Path
	// Only, if set, lists those fields below Spec that mean the same as in a pod spec.
	Only []string
	// Replicas is the path of the number of pods, if that is not spec.replicas.
	Replicas object.Path

	// Images are the paths of image names that stand outside any container.
	Images []object.Path
	// Containers are the paths of what has a container's image, imagePullPolicy, env and envFrom, or some of them.
	Containers []object.Path
	Claims     []ClaimShape
	// References name the Secrets and ConfigMaps that are not in a container's variables or a volume.
	References []ReferenceShape

	// Variable is the mark of the operator's own variables. A value that has one is not checked.
	Variable string
	// OnDemand means that the resource starts no pods until another one refers to it.
	OnDemand bool
	// Conditional are the paths of fields with which some of the containers may never run, or not as written.
	Conditional []object.Path
}

// ClaimShape says where a resource describes the claim of each pod. All paths but At are below At.
type ClaimShape struct {
	At object.Path
	// Spec holds fields named as in a claim's spec. It is empty if At does.
	Spec object.Path
	// Class and Size are the operator's own fields for these, which come first.
	Class, Size object.Path
}

// ClaimFromTemplate describes a claim template, with metadata and spec.
func ClaimFromTemplate(at object.Path) ClaimShape { return ClaimShape{At: at, Spec: "spec"} }

// ReferenceShape says where a resource names a Secret or a ConfigMap.
type ReferenceShape struct {
	At object.Path
	// Name and Key are fields below At. With no Name, At is the name itself.
	Name, Key string
	ConfigMap bool
	// ByOperator means that the pods may run without it, while some work of the operator fails.
	ByOperator bool
}

// Reference is a custom resource's use of a Secret or a ConfigMap.
type Reference struct {
	Name, Key             string
	Path, KeyPath         object.Path
	ConfigMap, ByOperator bool
}

func extractCustom(o *object.Object, configured []Shape) *Workload {
	resource, ok := o.Value.(*unstructured.Unstructured)
	if !ok {
		return nil
	}
	for _, shapes := range [][]Shape{configured, knownShapes()} {
		for i := range shapes {
			if shape := &shapes[i]; shape.Group == o.GVK.Group && shape.Kind == o.GVK.Kind {
				return shape.extract(o, resource)
			}
		}
	}
	return nil
}

func (s *Shape) extract(o *object.Object, resource *unstructured.Unstructured) *Workload {
	w := &Workload{Object: o, Template: &corev1.PodTemplateSpec{}, Path: cmp.Or(s.Spec, "spec"), Replicas: 1, Custom: true, ImagesOnly: s.Template == ""}
	if s.Variable != "" {
		fields, _ := withoutVariables(resource.Object, s.Variable).(map[string]any)
		resource = &unstructured.Unstructured{Object: fields}
	}
	switch {
	case s.Template != "":
		// A Rollout may borrow its template from a Deployment.
		if !Decode(resource, s.Template, w.Template) {
			return nil
		}
		w.Path = s.Template.Child("spec")
	case s.Spec != "":
		decodeOnly(resource, s.Spec, s.Only, &w.Template.Spec)
		// These mean something else to an operator than in a pod spec.
		w.Template.Spec.Resources = nil
	}
	Decode(resource, cmp.Or(s.Replicas, "spec.replicas"), &w.Replicas)
	if s.OnDemand {
		w.Idle = "It starts no pod by itself, so this shows when it is run."
	} else if len(present(resource, s.Conditional...)) > 0 {
		w.Idle = "Not every step may run, and an earlier one may prepare for a later one."
	}
	s.addImages(w, resource)
	for _, claim := range s.Claims {
		claim.addTo(w, resource)
	}
	for _, reference := range s.References {
		reference.addTo(w, resource)
	}
	return w
}

// decodeOnly reads some of the fields below a path, or all if none is named.
func decodeOnly[T any](resource *unstructured.Unstructured, path object.Path, names []string, into *T) {
	fields, _ := fieldAt(resource, path).(map[string]any)
	if len(names) > 0 {
		fields = maps.Clone(fields)
		maps.DeleteFunc(fields, func(name string, _ any) bool { return !slices.Contains(names, name) })
	}
	Decode(&unstructured.Unstructured{Object: fields}, "", into)
}

func (s *Shape) addImages(w *Workload, resource *unstructured.Unstructured) {
	for _, path := range present(resource, s.Images...) {
		image := Image{Path: path, PolicyPath: w.Path.Child("imagePullPolicy")}
		if Decode(resource, path, &image.Name) && image.Name != "" {
			Decode(resource, image.PolicyPath, &image.Policy)
			w.bareImages = append(w.bareImages, image)
		}
	}
	for _, path := range present(resource, s.Containers...) {
		container := &corev1.Container{}
		decodeOnly(resource, path, []string{"name", "image", "imagePullPolicy", "env", "envFrom", "volumeMounts"}, container)
		w.looseContainers = append(w.looseContainers, Container{container, Regular, path})
	}
}

func (c ClaimShape) addTo(w *Workload, resource *unstructured.Unstructured) {
	for _, at := range present(resource, c.At) {
		claim := &corev1.PersistentVolumeClaim{}
		template := ClaimTemplate{Claim: claim, Path: at, spec: at}
		if c.Spec != "" {
			template.spec = at.Child(string(c.Spec))
		}
		Decode(resource, at.Child("metadata"), &claim.ObjectMeta)
		Decode(resource, template.spec, &claim.Spec)
		if c.Class != "" && claim.Spec.StorageClassName == nil {
			template.class = at.Child(string(c.Class))
		}
		if class := ""; c.Class != "" && Decode(resource, at.Child(string(c.Class)), &class) && class != "" {
			claim.Spec.StorageClassName, template.class = &class, at.Child(string(c.Class))
		}
		if size := (apiresource.Quantity{}); c.Size != "" && Decode(resource, at.Child(string(c.Size)), &size) {
			claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: size}
		}
		// Operators take a size of 0, or a section with neither field, for no claim.
		if size, sized := claim.Spec.Resources.Requests[corev1.ResourceStorage]; size.IsZero() && (sized || claim.Spec.StorageClassName == nil) {
			continue
		}
		if len(claim.Spec.AccessModes) == 0 {
			claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		}
		w.ClaimTemplates = append(w.ClaimTemplates, template)
	}
}

func (r ReferenceShape) addTo(w *Workload, resource *unstructured.Unstructured) {
	for _, at := range present(resource, r.At) {
		reference := Reference{Path: at, ConfigMap: r.ConfigMap, ByOperator: r.ByOperator}
		if r.Name != "" {
			reference.Path = at.Child(r.Name)
		}
		if r.Key != "" {
			reference.KeyPath = at.Child(r.Key)
			Decode(resource, reference.KeyPath, &reference.Key)
		}
		optional := fieldAt(resource, at.Child("optional")) == true || fieldAt(resource, at.Child("generate")) == true
		if Decode(resource, reference.Path, &reference.Name) && !optional {
			w.References = append(w.References, reference)
		}
	}
}

// Rollouts is the kind of Argo Rollouts.
var Rollouts = object.Kind{
	GroupVersionKind: schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Rollout"}, Resource: "rollouts", Namespaced: true,
}

// Borrowed names the Deployment from which a Rollout takes its template, if any.
func Borrowed(rollout *unstructured.Unstructured) string {
	var ref struct{ Kind, Name string }
	if Decode(rollout, "spec.workloadRef", &ref); ref.Kind != "Deployment" {
		return ""
	}
	return ref.Name
}

// lendToRollout gives an idle Deployment the pods that a Rollout makes from its template.
func (w *Workload) lendToRollout(view *cluster.View) {
	if w.Replicas != 0 || w.Object.GVK.Kind != "Deployment" || w.Object.Validated {
		return
	}
	for _, rollout := range cluster.ListKind[*unstructured.Unstructured](view, Rollouts, w.Namespace()).Items {
		if Borrowed(rollout) == w.Object.Name() {
			w.Replicas, w.Custom = 1, true
			Decode(rollout, "spec.replicas", &w.Replicas)
		}
	}
}
