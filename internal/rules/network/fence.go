package network

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/labelindex"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// fence is all the policies that isolate a pod in one direction.
type fence struct {
	walls []*wall
	// partial means that the cluster may hold further policies.
	partial bool
}

// wall is the policies of a namespace that select the same pods, for one direction. Hundreds
// may select all pods, so their rules are indexed once, and not gathered for each pod.
type wall struct {
	// policies are in the order of their names.
	policies []*networkingv1.NetworkPolicy
	// byPeer files each passage under some of the labels that its peers need.
	byPeer labelindex.Selectors[*passage]
	// numbered holds the single ports that passages open, and otherPorts a passage for each other way of naming ports.
	numbered   map[corev1.Protocol]map[int32]bool
	otherPorts map[string]*passage
	// toDNS are the passages that open a port of DNS.
	toDNS      []*passage
	hasPassage bool
}

// namespaceLabel stands for a peer's namespace among its labels. No real label has such a name.
const namespaceLabel = " namespace"

func (w *wall) add(through *passage) {
	if w.hasPassage = true; through.opensDNSPort() {
		w.toDNS = append(w.toDNS, through)
	}
	if len(through.peers) == 0 {
		w.byPeer.Add(labels.Everything(), through)
	}
	for _, peer := range through.peers {
		w.byPeer.Add(labels.SelectorFromValidatedSet(neededLabels(peer)), through)
	}
	if len(through.ports) == 0 {
		w.otherPorts[""] = through
	}
	for i, port := range through.ports {
		protocol := protocolOf(ptr.Deref(port.Protocol, ""))
		if port.Port == nil || port.Port.Type == intstr.String || port.EndPort != nil {
			w.otherPorts[port.String()] = &passage{ports: through.ports[i : i+1]}
			continue
		}
		if w.numbered[protocol] == nil {
			w.numbered[protocol] = map[int32]bool{}
		}
		w.numbered[protocol][port.Port.IntVal] = true
	}
}

func neededLabels(peer networkingv1.NetworkPolicyPeer) labels.Set {
	needed := labels.Set{}
	exact := func(selector *metav1.LabelSelector) map[string]string {
		if _, err := metav1.LabelSelectorAsSelector(selector); selector == nil || err != nil || peer.IPBlock != nil {
			return nil
		}
		return selector.MatchLabels
	}
	maps.Copy(needed, exact(peer.PodSelector))
	maps.DeleteFunc(needed, func(key, _ string) bool { return scheduler.PerPodLabel(key) })
	if name, named := exact(peer.NamespaceSelector)[corev1.LabelMetadataName]; named {
		needed[namespaceLabel] = name
	}
	return needed
}

type policySet struct {
	walls   map[networkingv1.PolicyType]*labelindex.Selectors[*wall]
	partial bool
}

type policiesKey string

func policiesIn(view *cluster.View, namespace string) *policySet {
	return cluster.Derive(view, policiesKey(namespace), []object.Kind{object.KindOf[*networkingv1.NetworkPolicy]()}, func() (*policySet, bool) {
		listing := cluster.List[*networkingv1.NetworkPolicy](view, namespace)
		policies := slices.SortedFunc(slices.Values(listing.Items), byName)
		set := &policySet{partial: listing.Unknown != nil, walls: map[networkingv1.PolicyType]*labelindex.Selectors[*wall]{}}
		for _, direction := range []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress} {
			set.walls[direction] = wallsOf(policies, direction)
		}
		return set, !set.partial
	})
}

func byName(a, b *networkingv1.NetworkPolicy) int { return strings.Compare(a.Name, b.Name) }

func wallsOf(policies []*networkingv1.NetworkPolicy, direction networkingv1.PolicyType) *labelindex.Selectors[*wall] {
	walls, bySelector := &labelindex.Selectors[*wall]{}, map[string]*wall{}
	for _, policy := range policies {
		selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
		if err != nil || !isolates(policy, direction) {
			continue
		}
		w := bySelector[selector.String()]
		if w == nil {
			w = &wall{numbered: map[corev1.Protocol]map[int32]bool{}, otherPorts: map[string]*passage{}}
			bySelector[selector.String()] = w
			walls.Add(selector, w)
		}
		if w.policies = append(w.policies, policy); direction == networkingv1.PolicyTypeIngress {
			for _, rule := range policy.Spec.Ingress {
				w.add(&passage{rule.From, rule.Ports})
			}
			continue
		}
		for _, rule := range policy.Spec.Egress {
			w.add(&passage{rule.To, rule.Ports})
		}
	}
	return walls
}

func isolates(policy *networkingv1.NetworkPolicy, direction networkingv1.PolicyType) bool {
	if types := policy.Spec.PolicyTypes; len(types) > 0 {
		return slices.Contains(types, direction)
	}
	return direction == networkingv1.PolicyTypeIngress || len(policy.Spec.Egress) > 0
}

func fenceOf(view *cluster.View, p *pod, direction networkingv1.PolicyType) fence {
	// Most network plugins do not apply policies to the node's own network.
	if p.spec.HostNetwork || p.open {
		return fence{}
	}
	set := policiesIn(view, p.Namespace)
	walls := set.walls[direction].Selecting(p.labels)
	slices.SortFunc(walls, func(a, b *wall) int { return byName(a.policies[0], b.policies[0]) })
	return fence{walls: walls, partial: set.partial}
}

func (f fence) open() bool { return len(f.walls) == 0 }

func (f fence) names() string {
	const shown = 3
	var names []string
	total := 0
	for _, w := range f.walls {
		for _, policy := range w.policies[:min(len(w.policies), shown)] {
			names = append(names, policy.Name)
		}
		total += len(w.policies)
	}
	switch slices.Sort(names); {
	case total == 1:
		return "NetworkPolicy " + names[0]
	case total > shown:
		return fmt.Sprintf("NetworkPolicies %s and %d more", strings.Join(names[:shown], ", "), total-shown)
	}
	return "NetworkPolicies " + suggest.List(names, shown)
}

// caveat ends a message.
func (f fence) caveat() string {
	if f.partial {
		return ", unless the cluster has another policy that allows it"
	}
	return ""
}

// lets reports whether the fence round a pod of the namespace may let it talk
// with the other pod, at an endpoint of whichever is the server.
func (f fence) lets(view *cluster.View, namespace string, other *pod, at endpoint) bool {
	// Plugins differ on how they see such a pod.
	if f.open() || other.spec.HostNetwork || other.open {
		return f.open() || f.admitsAnyone(at)
	}
	known := labels.Merge(other.labels, labels.Set{namespaceLabel: other.Namespace})
	return slices.ContainsFunc(f.walls, func(w *wall) bool {
		return slices.ContainsFunc(w.byPeer.Selecting(known), func(through *passage) bool {
			return through.covers(at) && through.mayLead(view, namespace, other)
		})
	})
}

func (f fence) admitsAnyone(at endpoint) bool {
	return slices.ContainsFunc(f.walls, func(w *wall) bool {
		for _, through := range w.otherPorts {
			if through.covers(at) {
				return true
			}
		}
		return w.numbered[at.protocol][at.number] || at.number == 0 && len(w.numbered[at.protocol]) > 0
	})
}
