// Package workload turns any object that makes pods into the pod that the
// kubelet will get, keeping the path of each field in the original.
package workload

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Workload is an object that makes pods. Nobody changes it once built.
type Workload struct {
	Object *object.Object
	// Before is the object as the cluster has it now, or nil.
	Before *object.Object
	// Recreated means that the live object is deleted, and this one made in its place.
	Recreated bool
	// Template is the pod as it will be stored, and Path is where its spec stands.
	Template *corev1.PodTemplateSpec
	Path     object.Path
	// Pod is Template after defaults and built-in admission. Its lists keep
	// their written order, so indexes lead back to the manifest.
	Pod *corev1.Pod
	// Replicas is how many pods run at once. It is 1 for a DaemonSet.
	Replicas int32
	// Custom means that an operator makes the pod, and may add to it.
	Custom bool
	// ImagesOnly means that only the images and placement of the pod are known.
	ImagesOnly bool
	// Idle, if set, says in a sentence why the operator may not start all these containers now.
	Idle string

	// Containers holds the init, regular and ephemeral containers of Pod.
	Containers []Container
	// Images holds the images of containers and of image volumes.
	Images []Image
	// ClaimTemplates are those from which a claim is made for each pod.
	ClaimTemplates []ClaimTemplate

	Account cluster.Lookup[*corev1.ServiceAccount]
	// PullSecrets are the pod's own or, if it lists none, its account's.
	PullSecrets []PullSecret

	// References are the Secrets and ConfigMaps that a custom resource names in fields of its own.
	References []Reference

	// bareImages are those that a custom resource names outside any container, and
	// looseContainers those that it has outside any pod spec.
	bareImages      []Image
	looseContainers []Container
}

// Role says how a container takes part in its pod.
type Role int

// The roles of containers.
const (
	Regular Role = iota
	Init
	// Sidecar is an init container that keeps running.
	Sidecar
	Ephemeral
)

// Container is one container of Workload.Pod.
type Container struct {
	*corev1.Container
	Role Role
	Path object.Path
}

// Writes reports whether the container has a writable mount of the volume.
func (c Container) Writes(volume string) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume && !m.ReadOnly })
}

// Image is one use of an image.
type Image struct {
	Name string
	// Policy is the effective one, or whatever was written if that is invalid.
	Policy       corev1.PullPolicy
	PolicyOrigin PolicyOrigin
	// Path and PolicyPath are where the name and policy stand, or would.
	Path, PolicyPath object.Path
	// Container is nil for an image volume, and for an image that a custom
	// resource names on its own.
	Container *Container
	// Volume means that the image is mounted, not run.
	Volume bool
}

// ContainerName is empty if the image has no container.
func (i Image) ContainerName() string {
	if i.Container == nil {
		return ""
	}
	return i.Container.Name
}

// PolicyOrigin says where a pull policy comes from.
type PolicyOrigin int

// The origins of a pull policy.
const (
	PolicyWritten PolicyOrigin = iota
	PolicyDefaulted
	// PolicyStored: the manifest has none, and the cluster keeps the one that
	// it defaulted for an earlier tag.
	PolicyStored
)

// PullSecret is a reference to a pull secret.
type PullSecret struct {
	Name string
	// Path is empty if the reference is the ServiceAccount's.
	Path object.Path
}

// ClaimTemplate is a StatefulSet's claim template or an ephemeral volume.
type ClaimTemplate struct {
	Claim *corev1.PersistentVolumeClaim
	// Path is the parent of the claim's metadata and spec.
	Path object.Path
	// Ephemeral claims are named after their pod, and go with it.
	Ephemeral bool

	// spec and class are set where a custom resource has its own places for these.
	spec, class object.Path
}

// Field gives the place in the manifest of a field of the claim.
func (t ClaimTemplate) Field(ofClaim object.Path) object.Path {
	switch {
	case ofClaim == "spec.storageClassName" && t.class != "":
		return t.class
	case ofClaim.Within("spec") && t.spec != "":
		return t.spec + ofClaim[len("spec"):]
	}
	return t.Path.Child(string(ofClaim))
}

// Build returns nil if the object makes no pods.
func Build(view *cluster.View, o *object.Object, shapes []Shape) *Workload {
	w := extract(o)
	if w == nil {
		if w = extractCustom(o, shapes); w == nil {
			return nil
		}
	}
	if !w.Custom && view.Target.Origin != cluster.None {
		change := view.Change(o)
		w.Before, w.Recreated = change.Before, change.Action == apply.Recreate
	}
	w.lendToRollout(view)
	w.capReplicas(view)
	w.admit(view)
	return w
}

// TemplateOf gives the pod template of a built-in workload, or nil.
func TemplateOf(o *object.Object) *corev1.PodTemplateSpec {
	if w := extract(o); w != nil {
		return w.Template
	}
	return nil
}

// Namespace is the namespace of the workload and its pods.
func (w *Workload) Namespace() string { return w.Object.Namespace() }

// IsPod reports whether the object is a bare Pod.
func (w *Workload) IsPod() bool {
	_, ok := w.Object.Value.(*corev1.Pod)
	return ok
}

// IsDaemonSet reports whether one pod runs on each matching node.
func (w *Workload) IsDaemonSet() bool {
	_, ok := w.Object.Value.(*appsv1.DaemonSet)
	return ok
}

// ContainerAt names the container to which a field belongs, if any.
func (w *Workload) ContainerAt(field object.Path) string {
	if i := slices.IndexFunc(w.Containers, func(c Container) bool { return field.Within(c.Path) }); i >= 0 {
		return w.Containers[i].Name
	}
	return ""
}

// MetadataPath is where the pod's labels and annotations stand.
func (w *Workload) MetadataPath() object.Path {
	return w.Path[:max(0, len(w.Path)-len("spec"))] + "metadata"
}

func extract(o *object.Object) *Workload {
	const usual = "spec.template.spec"
	of := func(template *corev1.PodTemplateSpec, path object.Path, replicas int32) *Workload {
		return &Workload{Object: o, Template: template, Path: path, Replicas: replicas}
	}
	switch value := o.Value.(type) {
	case *corev1.Pod:
		return of(&corev1.PodTemplateSpec{ObjectMeta: value.ObjectMeta, Spec: value.Spec}, "spec", 1)
	case *appsv1.Deployment:
		return of(&value.Spec.Template, usual, ptr.Deref(value.Spec.Replicas, 1))
	case *appsv1.ReplicaSet:
		return of(&value.Spec.Template, usual, ptr.Deref(value.Spec.Replicas, 1))
	case *appsv1.DaemonSet:
		return of(&value.Spec.Template, usual, 1)
	case *batchv1.Job:
		return of(&value.Spec.Template, usual, jobPods(&value.Spec))
	case *batchv1.CronJob:
		job := &value.Spec.JobTemplate.Spec
		return of(&job.Template, "spec.jobTemplate."+usual, jobPods(job))
	case *corev1.ReplicationController:
		template := value.Spec.Template
		if template == nil {
			template = &corev1.PodTemplateSpec{}
		}
		return of(template, usual, ptr.Deref(value.Spec.Replicas, 1))
	case *appsv1.StatefulSet:
		w := of(&value.Spec.Template, usual, ptr.Deref(value.Spec.Replicas, 1))
		for i := range value.Spec.VolumeClaimTemplates {
			w.ClaimTemplates = append(w.ClaimTemplates, ClaimTemplate{
				Claim: &value.Spec.VolumeClaimTemplates[i], Path: object.Path("spec.volumeClaimTemplates").Index(i),
			})
		}
		return w
	}
	return nil
}

func jobPods(job *batchv1.JobSpec) int32 {
	parallelism := ptr.Deref(job.Parallelism, 1)
	return min(parallelism, ptr.Deref(job.Completions, parallelism))
}

// capReplicas allows for an autoscaler, which soon takes away the replicas above its maximum.
func (w *Workload) capReplicas(view *cluster.View) {
	if w.Replicas <= 1 {
		return
	}
	type key struct{ namespace string }
	kind := object.KindOf[*autoscalingv2.HorizontalPodAutoscaler]()
	most := cluster.Derive(view, key{w.Namespace()}, []object.Kind{kind}, func() (map[[2]string]int32, bool) {
		scalers, most := cluster.ListKind[object.Value](view, kind, w.Namespace()), map[[2]string]int32{}
		for _, scaler := range scalers.Items {
			switch scaler := scaler.(type) {
			case *autoscalingv2.HorizontalPodAutoscaler:
				most[[2]string{scaler.Spec.ScaleTargetRef.Kind, scaler.Spec.ScaleTargetRef.Name}] = scaler.Spec.MaxReplicas
			case *autoscalingv1.HorizontalPodAutoscaler:
				most[[2]string{scaler.Spec.ScaleTargetRef.Kind, scaler.Spec.ScaleTargetRef.Name}] = scaler.Spec.MaxReplicas
			}
		}
		return most, scalers.Unknown == nil
	})
	if limit := most[[2]string{w.Object.GVK.Kind, w.Object.Name()}]; limit > 0 {
		w.Replicas = min(w.Replicas, limit)
	}
}

// Mounts reports whether a container mounts the volume as files.
func (w *Workload) Mounts(volume string) bool {
	return slices.ContainsFunc(w.Containers, func(c Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume })
	})
}

// SetsUp reports whether a container uses the volume. The kubelet passes over any other.
func (w *Workload) SetsUp(volume string) bool {
	return w.Mounts(volume) || slices.ContainsFunc(w.Containers, func(c Container) bool {
		return slices.ContainsFunc(c.VolumeDevices, func(d corev1.VolumeDevice) bool { return d.Name == volume })
	})
}

// Replaces reports whether a StatefulSet's claim template takes the place of the volume.
func (w *Workload) Replaces(volume string) bool {
	return slices.ContainsFunc(w.ClaimTemplates, func(t ClaimTemplate) bool { return !t.Ephemeral && t.Claim.Name == volume })
}

// HasImagesOf reports whether the other pod has each container, with the same
// image. It may have more, since webhooks add some.
func (w *Workload) HasImagesOf(other *corev1.PodSpec) bool {
	theirs := slices.Concat(other.InitContainers, other.Containers)
	return !slices.ContainsFunc(w.Containers, func(own Container) bool {
		return !slices.ContainsFunc(theirs, func(c corev1.Container) bool { return c.Name == own.Name && c.Image == own.Image })
	})
}
