package mutation

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

// Change is something that may happen to a pod after kcheck has seen it.
type Change int

// The changes on which findings depend.
const (
	// AddResourcesOrRights: requests, limits or a security context are filled in.
	AddResourcesOrRights Change = iota
	// SetUser: runAsUser is filled in.
	SetUser
	// AddContainer: a container of any name is added.
	AddContainer
	// InjectSidecar: a sidecar is added that listens, or writes files.
	InjectSidecar
	// ChangeProcess: a container's command, mounts or probes are not the written ones.
	ChangeProcess
)

// faithfulOperators are the groups of resources whose containers run as written. A Deployment counts if a Rollout runs it.
var faithfulOperators = []string{"apps", "argoproj.io", "apps.openshift.io", "keda.sh", "serving.knative.dev"}

// May says, in a sentence, what may make the change to the workload's pods. It
// is empty if there is no sign of anything.
func May(view *cluster.View, w *workload.Workload, change Change) string {
	switch change {
	case AddResourcesOrRights:
		if w.Custom {
			return "Its operator may add what is missing."
		}
		return mayMendPods(view, w)
	case SetUser:
		return mayMendPods(view, w)
	case AddContainer:
		hooks, unknown := Reaching(view, w.Namespace(), w.Pod.Labels)
		if w.Custom || len(hooks) > 0 || unknown != nil {
			return "An operator or a webhook may add a container of that name."
		}
	case InjectSidecar:
		if markedForInjection(view, w) {
			return "An injected container may fill it."
		}
	case ChangeProcess:
		if w.Custom && !slices.Contains(faithfulOperators, w.Object.GVK.Group) {
			return "Its operator may change the pod."
		}
	}
	return ""
}

// Allow casts doubt on a finding that the change would mend, if something may make it.
func Allow(view *cluster.View, w *workload.Workload, change Change, finding *check.Finding) {
	if sign := May(view, w, change); sign != "" {
		finding.Doubt(check.MayBeChanged, sign)
	}
}

func markedForInjection(view *cluster.View, w *workload.Workload) bool {
	marks := []map[string]string{w.Pod.Labels, w.Pod.Annotations}
	if namespace := cluster.Get[*corev1.Namespace](view, "", w.Namespace()); namespace.Present() {
		marks = append(marks, namespace.Value.Labels, namespace.Value.Annotations)
	}
	for _, set := range marks {
		for key, value := range set {
			if (strings.Contains(key, "inject") || key == "istio.io/rev" || key == "dapr.io/enabled") && value != "false" && value != "disabled" {
				return true
			}
		}
	}
	return false
}
