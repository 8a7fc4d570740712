package watch

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// trim drops what no rule reads of an object that is in the cluster already,
// and what changes without meaning.
func trim(value object.Value) {
	value.SetManagedFields(nil)
	value.SetResourceVersion("")
	delete(value.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	switch value := value.(type) {
	case *corev1.Node:
		trimNode(value)
	case *corev1.Pod:
		trimPod(value)
	}
}

func trimNode(node *corev1.Node) {
	status := &node.Status
	status.VolumesInUse, status.VolumesAttached, status.Config = nil, nil, nil
	for i := range status.Conditions {
		status.Conditions[i].LastHeartbeatTime = metav1.Time{}
	}
}

// trimPod keeps what a running pod means to others: where it is, what it
// takes, whom it repels, and the images, claims and sysctls that it holds.
func trimPod(pod *corev1.Pod) {
	pod.Annotations, pod.Finalizers = nil, nil
	spec := &pod.Spec
	spec.EphemeralContainers, spec.Tolerations, spec.DNSConfig, spec.HostAliases = nil, nil, nil, nil
	if spec.SecurityContext != nil && len(spec.SecurityContext.Sysctls) == 0 {
		spec.SecurityContext = nil
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, c := range containers {
			containers[i] = corev1.Container{Name: c.Name, Image: c.Image, Ports: c.Ports, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
		}
	}
	spec.Volumes = keep(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
	ready := keep(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	pod.Status = corev1.PodStatus{Phase: pod.Status.Phase, NominatedNodeName: pod.Status.NominatedNodeName, Conditions: ready}
}

// keep filters into a new list, so that the old one's memory is freed.
func keep[T any](items []T, wanted func(T) bool) []T {
	return append([]T(nil), slices.DeleteFunc(items, func(item T) bool { return !wanted(item) })...)
}
