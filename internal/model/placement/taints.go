package placement

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
)

// Tolerance is what the nodes' taints make of a pod.
type Tolerance struct {
	// Tolerated are the nodes that no taint closes to it.
	Tolerated nodeset.Set
	// Unavailable are those of the others on which Untolerated finds a
	// Condition, by the taint's key.
	Unavailable map[string]nodeset.Set
}

type toleranceKey struct {
	tolerations    string
	skipsScheduler bool
}

func toleranceOf(view *cluster.View, pod *corev1.Pod) *Tolerance {
	tolerations, _ := (&corev1.PodSpec{Tolerations: pod.Spec.Tolerations}).Marshal() // Generated code, which cannot fail.
	return nodeset.Derive(view, toleranceKey{string(tolerations), pod.Spec.NodeName != ""}, func(table *nodeset.Table) *Tolerance {
		t, alike := &Tolerance{Tolerated: table.None(), Unavailable: map[string]nodeset.Set{}}, byTaints(view)
		for taints, node := range alike.Samples() {
			taint, repelled := Untolerated(pod, node)
			switch {
			case !repelled:
				alike.AddTo(t.Tolerated, taints)
			case Condition(taint) != "":
				if _, met := t.Unavailable[taint.Key]; !met {
					t.Unavailable[taint.Key] = table.None()
				}
				alike.AddTo(t.Unavailable[taint.Key], taints)
			}
		}
		return t
	})
}

type taintsKey struct{}

func byTaints(view *cluster.View) *nodeset.Partition[string] {
	return nodeset.Derive(view, taintsKey{}, func(table *nodeset.Table) *nodeset.Partition[string] {
		return nodeset.Group(table, func(node *corev1.Node) (string, bool) {
			var all []byte
			for _, taint := range taintsOf(node) {
				all = strconv.AppendQuote(all, taint.ToString())
			}
			return string(all), true
		})
	})
}

// Untolerated finds a taint that keeps the pod off the node. A pod with
// nodeName skips the scheduler, so only NoExecute stops it.
func Untolerated(pod *corev1.Pod, node *corev1.Node) (corev1.Taint, bool) {
	return untolerated(pod, taintsOf(node))
}

func untolerated(pod *corev1.Pod, taints []corev1.Taint) (corev1.Taint, bool) {
	if len(taints) == 0 {
		return corev1.Taint{}, false
	}
	return schedulinghelpers.FindMatchingUntoleratedTaint(klog.Logger{}, taints, pod.Spec.Tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute || taint.Effect == corev1.TaintEffectNoSchedule && pod.Spec.NodeName == ""
	}, true)
}

var conditions = map[string]string{
	corev1.TaintNodeUnschedulable:      "cordoned",
	corev1.TaintNodeNotReady:           "not ready",
	corev1.TaintNodeUnreachable:        "unreachable",
	corev1.TaintNodeMemoryPressure:     "under memory pressure",
	corev1.TaintNodeDiskPressure:       "under disk pressure",
	corev1.TaintNodePIDPressure:        "under PID pressure",
	corev1.TaintNodeNetworkUnavailable: "without a network",
}

// Condition words the state that a taint stands for, such as "cordoned". It is
// empty for a taint that somebody chose.
func Condition(taint corev1.Taint) string { return conditions[taint.Key] }

// taintsOf counts a cordon or a bad condition as the taint that the node controller makes of it.
func taintsOf(node *corev1.Node) []corev1.Taint {
	var taints []corev1.Taint
	add := func(key string) {
		taints = append(taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	if node.Spec.Unschedulable {
		add(corev1.TaintNodeUnschedulable)
	}
	for _, condition := range node.Status.Conditions {
		switch ready := condition.Type == corev1.NodeReady; {
		case ready && condition.Status == corev1.ConditionFalse:
			add(corev1.TaintNodeNotReady)
		case ready && condition.Status == corev1.ConditionUnknown:
			add(corev1.TaintNodeUnreachable)
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == corev1.NodeMemoryPressure:
			add(corev1.TaintNodeMemoryPressure)
		case condition.Type == corev1.NodeDiskPressure:
			add(corev1.TaintNodeDiskPressure)
		case condition.Type == corev1.NodePIDPressure:
			add(corev1.TaintNodePIDPressure)
		case condition.Type == corev1.NodeNetworkUnavailable:
			add(corev1.TaintNodeNetworkUnavailable)
		}
	}
	if len(taints) == 0 {
		return node.Spec.Taints
	}
	return append(taints, node.Spec.Taints...)
}
