package scheduler

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// The lists in a pod's spec that Refusal.Term indexes.
const (
	AffinityField     = "affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution"
	AntiAffinityField = "affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution"
	SpreadField       = "topologySpreadConstraints"
)

// PortField finds where a workload asks for a host port.
func PortField(w *workload.Workload, wanted HostPort) (field object.Path, container string) {
	for _, c := range w.Containers {
		for i, port := range c.Ports {
			if held, _ := hostPortOf(port); held != wanted || c.Role == workload.Init {
				continue
			}
			if w.Pod.Spec.HostNetwork {
				return c.Path.Child("ports").Index(i).Child("containerPort"), c.Name
			}
			return c.Path.Child("ports").Index(i).Child("hostPort"), c.Name
		}
	}
	return w.Path, ""
}

// SharedClaims yields the known claims that all of a workload's pods use, each
// with the field that names it.
func SharedClaims(view *cluster.View, w *workload.Workload) iter.Seq2[object.Path, *corev1.PersistentVolumeClaim] {
	return func(yield func(object.Path, *corev1.PersistentVolumeClaim) bool) {
		for i := range w.Pod.Spec.Volumes {
			volume := &w.Pod.Spec.Volumes[i]
			// A claim template replaces the volume of its name.
			if volume.PersistentVolumeClaim == nil ||
				slices.ContainsFunc(w.ClaimTemplates, func(t workload.ClaimTemplate) bool { return t.Claim.Name == volume.Name }) {
				continue
			}
			claim := cluster.Get[*corev1.PersistentVolumeClaim](view, w.Namespace(), volume.PersistentVolumeClaim.ClaimName)
			if claim.Present() && !yield(w.Path.Child("volumes").Index(i).Child("persistentVolumeClaim.claimName"), claim.Value) {
				return
			}
		}
	}
}
