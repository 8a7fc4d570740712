package validate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

func (v *validator) service(spec *corev1.ServiceSpec) {
	v.labels("spec.selector", spec.Selector)
	oneOf(v, "spec.sessionAffinity", spec.SessionAffinity, "None", "ClientIP")
	for i, address := range spec.ExternalIPs {
		v.address(object.Path("spec.externalIPs").Index(i), address)
	}
	v.servicePorts(spec)
	v.trafficDistribution(ptr.Deref(spec.TrafficDistribution, ""))
	if ip := spec.ClusterIP; strings.EqualFold(ip, corev1.ClusterIPNone) {
		oneOf(v, "spec.clusterIP", ip, corev1.ClusterIPNone)
	} else if ip != "" {
		v.address("spec.clusterIP", ip)
	}
	if oneOf(v, "spec.type", spec.Type, "ClusterIP", "NodePort", "LoadBalancer", "ExternalName") {
		v.serviceType(spec, cmp.Or(spec.Type, corev1.ServiceTypeClusterIP))
	}
}

func (v *validator) serviceType(spec *corev1.ServiceSpec, is corev1.ServiceType) {
	refuse := func(field object.Path, what, help string) *check.Finding {
		return v.conflict(field, fmt.Sprintf("a Service of the type %s cannot have %s", is, what), help)
	}
	onNodes := is == corev1.ServiceTypeNodePort || is == corev1.ServiceTypeLoadBalancer
	switch {
	case is == corev1.ServiceTypeExternalName:
		v.requiredName("spec", "externalName", "host name", strings.TrimSuffix(spec.ExternalName, "."), &dnsSubdomain)
		if spec.ClusterIP != "" && !v.pending(spec.ClusterIP) {
			refuse("spec.clusterIP", "a clusterIP", "remove it")
		}
	case onNodes && spec.ClusterIP == corev1.ClusterIPNone:
		refuse("spec.clusterIP", `"clusterIP: None"`, "remove it, or add a second, headless Service")
	case len(spec.Ports) == 0 && !strings.EqualFold(spec.ClusterIP, corev1.ClusterIPNone) &&
		!slices.Contains(spec.ClusterIPs, corev1.ClusterIPNone) && !v.pending(spec.ClusterIP):
		v.missing("spec.ports", `list at least one, such as "- port: 80"`)
	}
	for i, port := range spec.Ports {
		if port.NodePort != 0 && is == corev1.ServiceTypeClusterIP {
			refuse(object.Path("spec.ports").Index(i).Child("nodePort"), "a nodePort",
				`add "type: NodePort", or remove it`).Fix = check.Guess("spec.type", "NodePort")
			break
		}
	}
	if policy := spec.ExternalTrafficPolicy; policy != "" && !onNodes && len(spec.ExternalIPs) == 0 {
		refuse("spec.externalTrafficPolicy", "an externalTrafficPolicy", "remove it, or use the type NodePort or LoadBalancer")
	} else {
		oneOf(v, "spec.externalTrafficPolicy", policy, "Cluster", "Local")
	}
	if is == corev1.ServiceTypeLoadBalancer {
		for i, network := range spec.LoadBalancerSourceRanges {
			v.network(object.Path("spec.loadBalancerSourceRanges").Index(i), strings.TrimSpace(network))
		}
	} else if len(spec.LoadBalancerSourceRanges) > 0 {
		refuse("spec.loadBalancerSourceRanges", "loadBalancerSourceRanges", "remove them, or use the type LoadBalancer")
	}
}

func (v *validator) servicePorts(spec *corev1.ServiceSpec) {
	type socket struct {
		field    string
		number   int32
		protocol corev1.Protocol
	}
	names, sockets, unnamed := seen[string]{}, seen[socket]{}, false
	for i, port := range spec.Ports {
		at := object.Path("spec.ports").Index(i)
		if port.Name == "" && len(spec.Ports) > 1 && !unnamed {
			unnamed = true
			v.fail(MissingField, at.Child("name"), "a Service with several ports must name each", `give every port a name, such as "name: http"`)
		} else if port.Name != "" && v.spelt(InvalidPort, at.Child("name"), "port name", port.Name, &dnsLabel) {
			v.unique(names, at, "ports", port.Name)
		}
		v.portNumber(at, "port", port.Port)
		v.protocol(at, port.Protocol)
		if target := port.TargetPort; target != intstr.FromInt32(0) && target != intstr.FromString("") {
			v.portReference(at, "targetPort", target)
		}
		if port.NodePort != 0 && spec.Type != corev1.ServiceTypeExternalName {
			v.portNumber(at, "nodePort", port.NodePort)
		}
		protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP)
		for _, s := range [...]socket{{"port", port.Port, protocol}, {"nodePort", port.NodePort, protocol}} {
			if s.number != 0 && sockets.again(s) {
				v.fail(DuplicateEntry, at.Child(s.field), fmt.Sprintf("the Service has the %s %d/%s twice", s.field, s.number, protocol),
					"remove one, or give it another number")
				break
			}
		}
	}
}

func (v *validator) address(field object.Path, text string) {
	if netutils.ParseIPSloppy(text) == nil && !v.pending(text) {
		v.fail(InvalidValue, field, fmt.Sprintf("%q is not an IP address", text), "write an address such as 10.0.0.1, with no name, port or mask")
	} else if len(validation.IsValidIPForLegacyField(nil, text, true, nil)) > 0 && !v.pending(text) {
		v.ambiguous(field, text, netutils.ParseIPSloppy(text).String())
	}
}

// ambiguous is for what programs read in different ways: leading zeros, IPv4 within IPv6, and host bits in a range.
func (v *validator) ambiguous(field object.Path, text, plain string) {
	v.since(apis.StrictAddresses, func() {
		message := fmt.Sprintf("%q is ambiguous, which Kubernetes refuses from 1.%d on", text, apis.StrictAddresses)
		v.fail(InvalidValue, field, message, "did you mean "+plain+"?").Fix = check.Guess(field, plain)
	})
}

func (v *validator) network(field object.Path, text string) {
	switch _, plain, err := netutils.ParseCIDRSloppy(text); {
	case v.pending(text):
	case err != nil:
		v.fail(InvalidValue, field, fmt.Sprintf("%q is not a range of addresses", text), "write it with its mask: 10.0.0.0/8, or 10.0.0.1/32 for one address")
	case len(validation.IsValidCIDRForLegacyField(nil, text, true, nil)) > 0:
		v.ambiguous(field, text, plain.String())
	}
}

func (v *validator) trafficDistribution(value string) {
	allowed := []string{"PreferClose", "PreferSameZone", "PreferSameNode"}
	if apis.SameZoneOrNode.NotIn(v.Minor) {
		allowed = allowed[:1]
	}
	v.unlessDropped(apis.TrafficDistribution, func() { oneOf(v, "spec.trafficDistribution", value, allowed...) })
}
