package network

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var dnsBlocked = &check.Rule{
	Name:     "dns-blocked",
	Stage:    check.StageNetwork,
	Traits:   check.BrokenByNeighbours,
	Predicts: unreachable,
	Summary:  "An egress NetworkPolicy leaves a pod no way to the cluster's DNS.",
	Doc: "Once a policy restricts a pod's egress, names resolve only if some rule allows UDP port 53 to the DNS pods, which are in another namespace. " +
		"A port with no protocol means TCP, and a peer with no `namespaceSelector` means the policy's own namespace.\n\n" +
		"A policy may deny all egress to particular pods on purpose. Such a pod is reported only if its settings name a Service." + policyLimits,
	Check: func(pass *check.Pass) {
		if len(pass.Workloads) == 0 || !judgesPolicies.Of(pass.Facts) {
			return
		}
		checked, reported := map[*object.Object]bool{}, map[*object.Object]bool{}
		for o := range check.Each[*networkingv1.NetworkPolicy](pass.Facts) {
			checked[o.AsWritten()] = true
		}
		var resolving memo.Map[resolver, bool]
		var causes memo.Map[*wall, cause]
		for _, w := range pass.Workloads {
			p := deploys.Of(pass.Facts).pods[w]
			if p == nil {
				continue
			}
			egress := fenceOf(pass.Cluster, p, networkingv1.PolicyTypeEgress)
			letsResolve := func(w *wall) bool {
				return resolving.Get(resolver{w, p.spec.DNSPolicy}, func() bool { return w.letsResolve(pass.Cluster, p) })
			}
			if egress.open() || slices.ContainsFunc(egress.walls, letsResolve) || egress.sealsOff() && len(servicesNamed(pass.Facts, w)) == 0 {
				continue
			}
			finding := check.Finding{
				Doubts: check.NotFatal, Object: w.Object, Field: w.MetadataPath().Child("labels"),
				Message: fmt.Sprintf("%s %s cannot resolve names: no egress rule of %s allows DNS%s", p.Kind, p.Name, egress.names(), egress.caveat()),
				Help:    "add an egress rule:\n  - to: [{namespaceSelector: {}}]\n    ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]",
			}
			// The policy is the cause, and one finding serves all its pods.
			for _, w := range egress.walls {
				if cause := causes.Get(w, func() cause { return w.cause(pass.Cluster, checked) }); cause.policy != nil && finding.Field != egressField {
					finding.Object, finding.Field = cause.policy, cause.field
				}
			}
			if !reported[finding.Object] {
				reported[finding.Object] = true
				pass.Report(finding)
			}
		}
	},
}

// resolver is all that decides whether a wall lets a pod resolve names.
type resolver struct {
	*wall
	policy corev1.DNSPolicy
}

const egressField object.Path = "spec.egress"

// cause is the policy to mend, and the place in it.
type cause struct {
	policy *object.Object
	field  object.Path
}

// cause prefers a policy that has egress rules already. It is zero if none of the policies is checked.
func (w *wall) cause(view *cluster.View, checked map[*object.Object]bool) (found cause) {
	for _, policy := range w.policies {
		o := view.WrittenAs(object.KindOf[*networkingv1.NetworkPolicy](), policy.Namespace, policy.Name)
		if checked[o] && len(policy.Spec.Egress) > 0 {
			return cause{o, egressField}
		}
		if checked[o] {
			found = cause{o, "spec.policyTypes"}
		}
	}
	return found
}

// sealsOff reports that policies written for these very pods allow nothing.
func (f fence) sealsOff() bool {
	return !slices.ContainsFunc(f.walls, func(w *wall) bool { return w.hasPassage }) && slices.ContainsFunc(f.walls, func(w *wall) bool {
		selector := w.policies[0].Spec.PodSelector
		return len(selector.MatchLabels)+len(selector.MatchExpressions) > 0
	})
}

func (p passage) opensDNSPort() bool {
	// OpenShift's DNS pods listen on 5353.
	const dns, openShiftDNS = 53, 5353
	server := &pod{spec: &corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{
		{Name: "dns", ContainerPort: dns, Protocol: corev1.ProtocolUDP},
	}}}}, written: true}
	return p.covers(endpoint{server, dns, corev1.ProtocolUDP}) || p.covers(endpoint{server, openShiftDNS, corev1.ProtocolUDP})
}

func (w *wall) letsResolve(view *cluster.View, p *pod) bool {
	return slices.ContainsFunc(w.toDNS, func(through *passage) bool {
		return len(through.peers) == 0 || slices.ContainsFunc(through.peers, func(peer networkingv1.NetworkPolicyPeer) bool {
			return mayBeDNS(view, p, peer, len(through.ports) > 0)
		})
	})
}

// mayBeDNS trusts the choice of pods or addresses in a rule that names the port.
func mayBeDNS(view *cluster.View, p *pod, peer networkingv1.NetworkPolicyPeer, portNamed bool) bool {
	if peer.IPBlock != nil {
		const clusterSized = 16
		prefix, err := netip.ParsePrefix(peer.IPBlock.CIDR)
		return portNamed || err != nil || prefix.Bits() <= clusterSized || prefix.Addr().IsLinkLocalUnicast()
	}
	if portNamed && p.spec.DNSPolicy == corev1.DNSNone {
		return true
	}
	if !slices.ContainsFunc([]string{metav1.NamespaceSystem, "openshift-dns"}, func(name string) bool {
		absent := name != metav1.NamespaceSystem && cluster.Get[*corev1.Namespace](view, "", name).Absent()
		return !absent && mayCoverNamespace(view, peer, p.Namespace, name)
	}) {
		return false
	}
	return portNamed || slices.ContainsFunc([]string{"kube-dns", "coredns", "node-local-dns"}, func(name string) bool {
		return mayMatch(peer.PodSelector, labels.Set{"k8s-app": name, "app.kubernetes.io/name": name}, func(key string) bool {
			return key == "dns.operator.openshift.io/daemonset-dns"
		})
	})
}
