package placement

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// NodePools is Karpenter's kind for the nodes that it may add.
var NodePools = object.Kind{
	GroupVersionKind: schema.GroupVersionKind{Group: "karpenter.sh", Version: "v1", Kind: "NodePool"},
	Resource:         "nodepools",
}

// Growth names what may add a node for the pod, such as "Karpenter". It is
// empty if there is no positive sign of any such thing.
func Growth(facts *check.Facts, pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" {
		return ""
	}
	for _, pool := range facts.Settings.Pools {
		if Permits(pod, pool.Labels) {
			return "the declared node pool " + pool.Name
		}
	}
	return autoscaler.Of(facts)
}

var autoscaler = check.NewAnalysis(func(facts *check.Facts) string {
	view := facts.Cluster
	if view.Local().Product != "" {
		return ""
	}
	for _, node := range view.Nodes().Items {
		if sign := autoscalerOf(node); sign != "" {
			return sign
		}
	}
	if len(cluster.ListKind[*unstructured.Unstructured](view, NodePools, "").Items) > 0 {
		return "Karpenter"
	}
	if cluster.Get[*corev1.ConfigMap](view, "kube-system", "cluster-autoscaler-status").Present() {
		return "cluster-autoscaler"
	}
	return ""
})

func autoscalerOf(node *corev1.Node) string {
	switch {
	case node.Labels["karpenter.sh/nodepool"] != "":
		return "Karpenter"
	case node.Labels["eks.amazonaws.com/compute-type"] == "fargate":
		return "Fargate"
	case strings.HasPrefix(node.Name, "gk3-"):
		return "GKE Autopilot"
	}
	return ""
}
