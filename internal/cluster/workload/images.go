package workload

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
)

func (w *Workload) listImages() {
	for i := range w.Containers {
		container := &w.Containers[i]
		// An operator's own containers get their images from the operator.
		if w.ImagesOnly && container.Image == "" {
			continue
		}
		image := Image{
			Name: container.Image, Policy: container.ImagePullPolicy, Container: container,
			Path: container.Path.Child("image"), PolicyPath: container.Path.Child("imagePullPolicy"),
		}
		image.defaultPolicy()
		if image.PolicyOrigin == PolicyDefaulted {
			if stored := w.storedPolicy(container.Name); stored != "" && stored != image.Policy {
				image.Policy, image.PolicyOrigin = stored, PolicyStored
			}
		}
		container.ImagePullPolicy = image.Policy
		w.Images = append(w.Images, image)
	}
	for _, bare := range w.bareImages {
		bare.defaultPolicy()
		w.Images = append(w.Images, bare)
	}
	for i, volume := range w.Pod.Spec.Volumes {
		// A template may leave the reference for a later tool to fill in.
		if volume.Image != nil && volume.Image.Reference != "" {
			path := w.Path.Child("volumes").Index(i).Child("image")
			image := Image{
				Name: volume.Image.Reference, Policy: volume.Image.PullPolicy, Volume: true,
				Path: path.Child("reference"), PolicyPath: path.Child("pullPolicy"),
			}
			image.defaultPolicy()
			w.Images = append(w.Images, image)
		}
	}
}

// defaultPolicy is Always for the tag latest, written or implied. A digest
// with no tag implies none.
func (i *Image) defaultPolicy() {
	if i.Policy != "" {
		return
	}
	i.Policy, i.PolicyOrigin = corev1.PullIfNotPresent, PolicyDefaulted
	name, _, pinned := strings.Cut(i.Name, "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || !tagged && !pinned {
		i.Policy = corev1.PullAlways
	}
}

// storedPolicy is the policy that an apply leaves on a container that now
// omits it. Defaulting only fills an empty field, so the stored one stays,
// unless the last apply set it and this one therefore removes it.
func (w *Workload) storedPolicy(container string) corev1.PullPolicy {
	if w.Before == nil {
		return ""
	}
	stored := policyIn(w.Before, container)
	lastApplied := w.Before.Value.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	kind, _ := object.Builtin(w.Object.GVK)
	previous := &object.Object{Value: kind.New()}
	// Without a record of the last apply, as under Helm, nobody can tell.
	if json.Unmarshal([]byte(lastApplied), previous.Value) != nil || policyIn(previous, container) != "" {
		return ""
	}
	return stored
}

func policyIn(o *object.Object, name string) corev1.PullPolicy {
	if template := TemplateOf(o); template != nil {
		for _, container := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
			if container.Name == name {
				return container.ImagePullPolicy
			}
		}
	}
	return ""
}
