package needs

import (
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Account is the pod's ServiceAccount. It has no name if every namespace has it.
func Account(w *workload.Workload) Need {
	name, field := w.Pod.Spec.ServiceAccountName, "serviceAccountName"
	if name == "default" {
		return Need{}
	}
	if w.Template.Spec.ServiceAccountName == "" {
		field = "serviceAccount"
	}
	return Need{w, object.KindOf[*corev1.ServiceAccount](), name, w.Path.Child(field)}
}

// PriorityClass is the pod's class. It has no name if there is none, or if
// every cluster has it.
func PriorityClass(w *workload.Workload) Need {
	name := w.Pod.Spec.PriorityClassName
	if name == "" || name == "system-cluster-critical" || name == "system-node-critical" {
		return Need{}
	}
	return Need{w, object.KindOf[*schedulingv1.PriorityClass](), name, w.Path.Child("priorityClassName")}
}

// RuntimeClass is the pod's class. It has no name if there is none.
func RuntimeClass(w *workload.Workload) Need {
	name := w.Pod.Spec.RuntimeClassName
	if name == nil {
		return Need{}
	}
	return Need{w, object.KindOf[*nodev1.RuntimeClass](), *name, w.Path.Child("runtimeClassName")}
}
