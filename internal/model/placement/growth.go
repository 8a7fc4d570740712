package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelpers "k8s.io/component-helpers/resource"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/platform"
)

// Growth names what may add a node for the pod, such as "Karpenter". It is
// empty if there is no positive sign of any such thing. A cloud cluster in
// which kcheck may not look for an autoscaler counts as having one.
func Growth(facts *check.Facts, pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" {
		return ""
	}
	pod = Admitted(facts.Cluster, pod)
	for _, pool := range facts.Settings.Pools {
		if _, repelled := untolerated(pod, pool.Taints); !repelled && Permits(pod, pool.Labels) && within(pod, pool.Allocatable) {
			return "the declared node pool " + pool.Name
		}
	}
	found := autoscalers.Of(facts)
	switch {
	case slices.ContainsFunc(found.nodePools, func(pool nodePool) bool { return pool.serves(pod) }):
		return "Karpenter"
	case found.fargate && suitsFargate(pod):
		return "Fargate"
	}
	return found.opaque
}

// within reports whether the pod's requests stay under every listed amount.
func within(pod *corev1.Pod, most corev1.ResourceList) bool {
	if len(most) == 0 {
		return true
	}
	for name, request := range resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{}) {
		if limit, listed := most[name]; listed && request.Cmp(limit) > 0 {
			return false
		}
	}
	return true
}

type growers struct {
	nodePools []nodePool
	fargate   bool
	// opaque names an autoscaler of which kcheck cannot tell what nodes it makes.
	opaque string
}

var autoscalers = check.NewAnalysis(func(facts *check.Facts) growers {
	view := facts.Cluster
	var found growers
	if view.Local().Product != "" {
		return found
	}
	pools, poolsUnknown := nodePools(view)
	found.nodePools = pools
	for _, node := range view.Nodes().Items {
		switch {
		case node.Labels[nodePoolLabel] != "" && (poolsUnknown != nil || len(pools) == 0):
			found.opaque = "Karpenter"
		case node.Labels["eks.amazonaws.com/compute-type"] == "fargate":
			found.fargate = true
		case strings.HasPrefix(node.Name, "gk3-"):
			found.opaque = "GKE Autopilot"
		}
	}
	if found.opaque != "" {
		return found
	}
	if present, unknown := clusterAutoscaler(view); present {
		found.opaque = "cluster-autoscaler"
	} else if (unknown != nil || poolsUnknown != nil) && platform.Cloud(view) != "" {
		found.opaque = "an autoscaler that kcheck could not look for"
	}
	return found
})

// A live cluster is asked for the autoscaler's status in this many namespaces, one request each.
const namespacesSearched = 50

// clusterAutoscaler looks for its pod, and for the status that it keeps in its own namespace.
// A cloud's own autoscaler has no pod in the cluster, and keeps that in kube-system.
func clusterAutoscaler(view *cluster.View) (bool, *cluster.Unknown) {
	const statusName = "cluster-autoscaler-status"
	status := cluster.Get[*corev1.ConfigMap](view, metav1.NamespaceSystem, statusName)
	runsIt := func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return strings.Contains(c.Image, "cluster-autoscaler") })
	}
	if status.Present() || slices.ContainsFunc(cluster.List[*corev1.Pod](view, "").Items, runsIt) {
		return true, nil
	}
	namespaces := cluster.List[*corev1.Namespace](view, "").Names()
	if view.Target.Origin == cluster.Live && len(namespaces) > namespacesSearched {
		namespaces = slices.DeleteFunc(namespaces, func(name string) bool { return !strings.Contains(name, "autoscal") && name != "openshift-machine-api" })
	}
	return slices.ContainsFunc(namespaces, func(name string) bool { return cluster.Get[*corev1.ConfigMap](view, name, statusName).Present() }), status.Unknown
}

func suitsFargate(pod *corev1.Pod) bool {
	for _, container := range pod.Spec.Containers {
		if slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 }) {
			return false
		}
	}
	return !pod.Spec.HostNetwork && len(ExtendedResources(pod)) == 0 && Permits(pod, cluster.PlatformLabels("linux", "amd64"))
}
