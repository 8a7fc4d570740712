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

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/labelindex"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// policyLimits ends the documentation of each rule on NetworkPolicies.
const policyLimits = `

Policies only add permissions, so kcheck weighs all that select a pod, from the deploy and the cluster. It assumes that the cluster's network plugin enforces them. It does not read a plugin's own policy kinds, and reports nothing if the deploy holds one.`

// passage is an ingress or egress rule. No peers means any, and no ports all.
type passage struct {
	peers []networkingv1.NetworkPolicyPeer
	ports []networkingv1.NetworkPolicyPort
}

// fence is all the policies that isolate a pod in one direction.
type fence struct {
	policies []*networkingv1.NetworkPolicy
	passages []passage
	// partial means that the cluster may hold further policies.
	partial bool
}

func (f fence) open() bool { return len(f.policies) == 0 }

func (f fence) names() string {
	names := make([]string, len(f.policies))
	for i, policy := range f.policies {
		names[i] = policy.Name
	}
	if len(names) == 1 {
		return "NetworkPolicy " + names[0]
	}
	return "NetworkPolicies " + suggest.List(names, 3)
}

// caveat ends a message.
func (f fence) caveat() string {
	if f.partial {
		return ", unless the cluster has another policy that allows it"
	}
	return ""
}

type policySet struct {
	selectors labelindex.Selectors[*networkingv1.NetworkPolicy]
	partial   bool
}

type policiesKey string

func policiesIn(view *cluster.View, namespace string) *policySet {
	return cluster.Derive(view, policiesKey(namespace), []object.Kind{object.KindOf[*networkingv1.NetworkPolicy]()}, func() (*policySet, bool) {
		listing := cluster.List[*networkingv1.NetworkPolicy](view, namespace)
		set := &policySet{partial: listing.Unknown != nil}
		for _, policy := range listing.Items {
			if selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector); err == nil {
				set.selectors.Add(selector, policy)
			}
		}
		return set, !set.partial
	})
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

func fenceOf(view *cluster.View, p *pod, direction networkingv1.PolicyType) fence {
	// Most network plugins do not apply policies to the node's own network.
	if p.spec.HostNetwork || p.open {
		return fence{}
	}
	set := policiesIn(view, p.Namespace)
	f := fence{partial: set.partial}
	f.policies = slices.DeleteFunc(set.selectors.Selecting(p.labels), func(policy *networkingv1.NetworkPolicy) bool {
		if types := policy.Spec.PolicyTypes; len(types) > 0 {
			return !slices.Contains(types, direction)
		}
		return direction == networkingv1.PolicyTypeEgress && len(policy.Spec.Egress) == 0
	})
	slices.SortFunc(f.policies, func(a, b *networkingv1.NetworkPolicy) int { return strings.Compare(a.Name, b.Name) })
	for _, policy := range f.policies {
		if direction == networkingv1.PolicyTypeIngress {
			for _, rule := range policy.Spec.Ingress {
				f.passages = append(f.passages, passage{rule.From, rule.Ports})
			}
			continue
		}
		for _, rule := range policy.Spec.Egress {
			f.passages = append(f.passages, passage{rule.To, rule.Ports})
		}
	}
	return f
}

// lets reports whether the fence round a pod of the namespace may let it talk
// with the other pod, at an endpoint of whichever is the server.
func (f fence) lets(view *cluster.View, namespace string, other *pod, at endpoint) bool {
	return f.open() || slices.ContainsFunc(f.passages, func(through passage) bool {
		return through.covers(at) && (len(through.peers) == 0 || slices.ContainsFunc(through.peers, func(peer networkingv1.NetworkPolicyPeer) bool {
			// Plugins differ on whether an address range covers pods.
			return peer.IPBlock != nil || other.spec.HostNetwork || other.open ||
				mayCoverNamespace(view, peer, namespace, other.Namespace) && mayMatch(peer.PodSelector, other.labels, scheduler.PerPodLabel)
		}))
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
