package placement

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/platform"
)

// Admitted adds the tolerations that managed clusters give a pod: those that its namespace has as
// defaults, one for each extended resource that it requests, and on GKE one for the Arm nodes that it asks for.
func Admitted(view *cluster.View, pod *corev1.Pod) *corev1.Pod {
	added := namespaceTolerations(view, pod.Namespace)
	if cloud := platform.Cloud(view); cloud != "" {
		keys := ExtendedResources(pod)
		if cloud == platform.Google && !Permits(pod, map[string]string{corev1.LabelArchStable: "unnamed"}) {
			keys = append(keys, corev1.LabelArchStable)
		}
		for _, key := range keys {
			added = append(added, corev1.Toleration{Key: string(key), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
		}
	}
	if len(added) == 0 {
		return pod
	}
	admitted := *pod
	admitted.Spec.Tolerations = slices.Concat(pod.Spec.Tolerations, added)
	return &admitted
}

// namespaceTolerations are added by the plug-in PodTolerationRestriction, which AKS and OpenShift
// have. Only a cluster with that plug-in gives anyone a reason to write the annotation.
func namespaceTolerations(view *cluster.View, name string) (tolerations []corev1.Toleration) {
	if namespace := cluster.Get[*corev1.Namespace](view, "", name); namespace.Present() {
		if text := namespace.Value.Annotations["scheduler.alpha.kubernetes.io/defaultTolerations"]; text != "" {
			_ = json.Unmarshal([]byte(text), &tolerations) // What is malformed adds none.
		}
	}
	return tolerations
}

// ExtendedResources lists, in order, what the pod requests of device plugins.
func ExtendedResources(pod *corev1.Pod) []corev1.ResourceName {
	var names []corev1.ResourceName
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for name, quantity := range containers[i].Resources.Requests {
				if strings.Contains(string(name), "/") && !quantity.IsZero() {
					names = append(names, name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
