package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/defaults"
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
		if w.Object.Written != nil && policyIn(w.Object.Written, container.Name) == "" {
			image.PolicyOrigin = PolicyDefaulted
			if image.Policy != defaults.PullPolicy(image.Name) {
				image.PolicyOrigin = PolicyStored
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

func (i *Image) defaultPolicy() {
	if i.Policy == "" {
		i.Policy, i.PolicyOrigin = defaults.PullPolicy(i.Name), PolicyDefaulted
	}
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
