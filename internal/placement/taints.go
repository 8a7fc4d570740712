package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/kcheck-dev/kcheck/internal/cluster"
)

// Untolerated finds a taint that keeps the pod off the node. A cordon or a bad
// condition counts as the taint that the node controller makes of it. A pod
// with nodeName skips the scheduler, so only NoExecute stops it.
func Untolerated(pod *corev1.Pod, node *corev1.Node) (corev1.Taint, bool) {
	taints := node.Spec.Taints
	if implied := impliedTaints(node); len(implied) > 0 {
		taints = append(implied, taints...)
	}
	return untolerated(pod, taints)
}

func untolerated(pod *corev1.Pod, taints []corev1.Taint) (corev1.Taint, bool) {
	if len(taints) == 0 {
		return corev1.Taint{}, false
	}
	return schedulinghelpers.FindMatchingUntoleratedTaint(klog.Logger{}, taints, pod.Spec.Tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute || taint.Effect == corev1.TaintEffectNoSchedule && pod.Spec.NodeName == ""
	}, true)
}

func impliedTaints(node *corev1.Node) []corev1.Taint {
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
	return taints
}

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
	return cluster.Derive(view, cloudKey{}, nodeKind(), func() (string, bool) {
		nodes := view.Nodes()
		for _, node := range nodes.Items {
			if scheme, _, _ := strings.Cut(node.Spec.ProviderID, "://"); !slices.Contains([]string{"", "kind", "k3s", "rke2"}, scheme) {
				return scheme, true
			}
		}
		return "", nodes.Unknown == nil
	})
}
