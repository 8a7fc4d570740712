package create

import (
	"fmt"
	"maps"
	"slices"

	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

var classConflict = &check.Rule{
	Name:     "class-conflict",
	Stage:    check.StageCreate,
	Predicts: statuses,
	Summary:  "A pod contradicts what its PriorityClass or RuntimeClass sets.",
	Doc: "When a pod is created, Kubernetes fills in `priority` and `preemptionPolicy` from the PriorityClass, " +
		"and `overhead` and a node selector from the RuntimeClass. " +
		"It refuses a pod that gives other values.",
	Check: func(pass *check.Pass) {
		for w := range creators(pass.Facts) {
			priorityConflict(pass, w)
			selectorConflict(pass, w)
			overheadConflict(pass, w)
		}
	},
}

func priorityConflict(pass *check.Pass, w *workload.Workload) {
	spec := &w.Template.Spec
	if spec.Priority == nil && spec.PreemptionPolicy == nil {
		return
	}
	class, known := priorityClassOf(pass.Cluster, spec.PriorityClassName)
	finding := check.Finding{Help: "remove it, and name a PriorityClass that has this value in priorityClassName"}
	switch policy := ptr.Deref(class.PreemptionPolicy, "PreemptLowerPriority"); {
	case !known:
		return
	case ptr.Deref(spec.Priority, class.Value) != class.Value:
		finding.Field = w.Path.Child("priority")
		finding.Message = fmt.Sprintf("priority %d is not for a pod to choose: its class gives it %d", *spec.Priority, class.Value)
	case ptr.Deref(spec.PreemptionPolicy, policy) != policy:
		finding.Field = w.Path.Child("preemptionPolicy")
		finding.Message = fmt.Sprintf("preemptionPolicy %s is not for a pod to choose: its class gives it %s", *spec.PreemptionPolicy, policy)
	default:
		return
	}
	pass.Report(onPods(w, finding))
}

// priorityClassOf gives the named class, else the default one, else an empty one.
func priorityClassOf(view *cluster.View, name string) (class *schedulingv1.PriorityClass, known bool) {
	class = &schedulingv1.PriorityClass{}
	if name != "" {
		if named := cluster.Get[*schedulingv1.PriorityClass](view, "", name); named.Present() && !named.Object.Declared {
			return named.Value, true
		}
		return class, false
	}
	all := cluster.List[*schedulingv1.PriorityClass](view, "")
	for _, candidate := range all.Items {
		if candidate.GlobalDefault && (!class.GlobalDefault || candidate.Value < class.Value) {
			class = candidate
		}
	}
	return class, all.Unknown == nil
}

func selectorConflict(pass *check.Pass, w *workload.Workload) {
	class := cluster.Get[*nodev1.RuntimeClass](pass.Cluster, "", ptr.Deref(w.Pod.Spec.RuntimeClassName, ""))
	if !class.Present() || class.Value.Scheduling == nil {
		return
	}
	required := class.Value.Scheduling.NodeSelector
	for _, key := range slices.Sorted(maps.Keys(required)) {
		if own, set := w.Template.Spec.NodeSelector[key]; set && own != required[key] {
			pass.Report(onPods(w, check.Finding{
				Field:   w.Path.Child("nodeSelector").Key(key),
				Message: fmt.Sprintf("the selector %s=%s contradicts %s=%s of RuntimeClass %q", key, own, key, required[key], class.Value.Name),
				Help:    "remove it, or use another class",
			}))
		}
	}
}

func overheadConflict(pass *check.Pass, w *workload.Workload) {
	own, name := w.Template.Spec.Overhead, ptr.Deref(w.Pod.Spec.RuntimeClassName, "")
	if len(own) == 0 {
		return
	}
	if name != "" {
		class := cluster.Get[*nodev1.RuntimeClass](pass.Cluster, "", name)
		if !class.Present() || class.Object.Declared || class.Value.Overhead != nil && equality.Semantic.DeepEqual(class.Value.Overhead.PodFixed, own) {
			return
		}
	}
	pass.Report(onPods(w, check.Finding{
		Field:   w.Path.Child("overhead"),
		Message: "overhead is not for a pod to choose: only a RuntimeClass gives it", Help: "remove it",
	}))
}
