package network

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// policyLimits ends the documentation of each rule on NetworkPolicies.
const policyLimits = "\n\nPolicies only add permissions, so kcheck weighs all that select a pod, from the deploy and the cluster. " +
	"It assumes that the cluster's network plugin enforces them. It does not read a plugin's own policy kinds, and reports nothing if the deploy holds one."

// passage is an ingress or egress rule. No peers means any, and no ports all.
type passage struct {
	peers []networkingv1.NetworkPolicyPeer
	ports []networkingv1.NetworkPolicyPort
}

var otherPolicies = check.NewSurvey(func(objects []*object.Object) bool {
	return slices.ContainsFunc(objects, func(o *object.Object) bool {
		return strings.HasSuffix(o.GVK.Kind, "NetworkPolicy") && (o.GVK.Group != networkingv1.GroupName || o.Partial)
	})
})

// judgesPolicies is false where there are none, or where they are not the whole story.
var judgesPolicies = check.NewAnalysis(func(facts *check.Facts) bool {
	if slices.Contains(otherPolicies.Of(facts), true) {
		return false
	}
	all := cluster.List[*networkingv1.NetworkPolicy](facts.Cluster, "")
	// A user who may not list them all may still list those of a namespace.
	return len(all.Items) > 0 || all.Unknown != nil && facts.Cluster.Target.Origin == cluster.Live
})

// mayLead reports whether a passage of a namespace's policy may lead to the other pod.
func (p passage) mayLead(view *cluster.View, namespace string, other *pod) bool {
	return len(p.peers) == 0 || slices.ContainsFunc(p.peers, func(peer networkingv1.NetworkPolicyPeer) bool {
		// Plugins differ on whether an address range covers pods.
		return peer.IPBlock != nil || mayCoverNamespace(view, peer, namespace, other.Namespace) &&
			mayMatch(peer.PodSelector, other.labels, scheduler.PerPodLabel)
	})
}

func (p passage) covers(at endpoint) bool {
	return len(p.ports) == 0 || slices.ContainsFunc(p.ports, func(port networkingv1.NetworkPolicyPort) bool {
		switch {
		case protocolOf(ptr.Deref(port.Protocol, "")) != at.protocol:
			return false
		case port.Port == nil || at.number == 0:
			return true
		case port.Port.Type == intstr.String:
			return !at.written || at.portNamed(port.Port.StrVal, at.protocol) == at.number
		}
		return port.Port.IntVal <= at.number && at.number <= ptr.Deref(port.EndPort, port.Port.IntVal)
	})
}

func mayCoverNamespace(view *cluster.View, peer networkingv1.NetworkPolicyPeer, own, name string) bool {
	if peer.NamespaceSelector == nil {
		return own == name
	}
	known := labels.Set{corev1.LabelMetadataName: name}
	if namespace := cluster.Get[*corev1.Namespace](view, "", name); namespace.Present() && !namespace.Object.Declared && namespace.Unknown == nil {
		return mayMatch(peer.NamespaceSelector, labels.Merge(namespace.Value.Labels, known), func(string) bool { return false })
	}
	return mayMatch(peer.NamespaceSelector, known, func(key string) bool { return key != corev1.LabelMetadataName })
}

// mayMatch gives requirements on unknown labels the benefit of the doubt.
func mayMatch(written *metav1.LabelSelector, set labels.Set, unknown func(key string) bool) bool {
	selector, err := metav1.LabelSelectorAsSelector(written)
	if written == nil || err != nil {
		return true
	}
	requirements, _ := selector.Requirements()
	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return !unknown(r.Key()) && !r.Matches(set) })
}
