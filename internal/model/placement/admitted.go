package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
)

// Admitted adds the tolerations that managed clusters give a pod: one for each
// extended resource that it requests, and on GKE one for the Arm nodes that it
// asks for.
func Admitted(view *cluster.View, pod *corev1.Pod) *corev1.Pod {
	cloud := cloudOf(view)
	if cloud == "" {
		return pod
	}
	keys := ExtendedResources(pod)
	if cloud == "gce" && !Permits(pod, map[string]string{corev1.LabelArchStable: "unnamed"}) {
		keys = append(keys, corev1.LabelArchStable)
	}
	if len(keys) == 0 {
		return pod
	}
	admitted := *pod
	admitted.Spec.Tolerations = slices.Clone(pod.Spec.Tolerations)
	for _, key := range keys {
		admitted.Spec.Tolerations = append(admitted.Spec.Tolerations,
			corev1.Toleration{Key: string(key), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	return &admitted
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

type cloudKey struct{}

// cloudOf is the scheme of the nodes' provider IDs, if they are a cloud's machines.
func cloudOf(view *cluster.View) string {
	return nodeset.Derive(view, cloudKey{}, func(table *nodeset.Table) string {
		for node := range table.All().All() {
			if scheme, _, _ := strings.Cut(node.Spec.ProviderID, "://"); !slices.Contains([]string{"", "kind", "k3s", "rke2"}, scheme) {
				return scheme
			}
		}
		return ""
	})
}
