package workload

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
)

// defaultResources copies limits to missing requests, and then lets the
// namespace's LimitRanges fill what is still missing.
func (w *Workload) defaultResources(view *cluster.View) {
	ranges := cluster.List[*corev1.LimitRange](view, w.Namespace()).Items
	w.defaultPodRequests()
	for _, container := range w.Containers {
		if container.Role == Ephemeral {
			continue
		}
		resources := &container.Resources
		resources.Requests = filled(resources.Requests, resources.Limits)
		for _, limitRange := range ranges {
			for _, item := range limitRange.Spec.Limits {
				if item.Type == corev1.LimitTypeContainer {
					limits := filled(item.Default, item.Max)
					resources.Limits = filled(resources.Limits, limits)
					resources.Requests = filled(resources.Requests, filled(filled(item.DefaultRequest, limits), item.Min))
				}
			}
		}
	}
}

// defaultPodRequests copies a limit of the whole pod to its request, unless
// containers ask for that resource: their sum is the request then.
func (w *Workload) defaultPodRequests() {
	whole := w.Pod.Spec.Resources
	if whole == nil {
		return
	}
	limits := maps.Clone(whole.Limits)
	for _, container := range w.Containers {
		for name := range filled(container.Resources.Requests, container.Resources.Limits) {
			delete(limits, name)
		}
	}
	w.Pod.Spec.Resources = &corev1.ResourceRequirements{Requests: filled(whole.Requests, limits), Limits: whole.Limits}
}

// filled adds the defaults that a list lacks, without changing either.
func filled(list, defaults corev1.ResourceList) corev1.ResourceList {
	if len(list) == 0 && len(defaults) > 0 {
		return defaults
	}
	for name := range defaults {
		if _, ok := list[name]; !ok {
			result := maps.Clone(defaults)
			maps.Copy(result, list)
			return result
		}
	}
	return list
}
