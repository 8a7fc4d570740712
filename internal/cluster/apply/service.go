package apply

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/object/defaults"
)

// carryOver does what the API server does in an update of a Service: it keeps what
// it has allocated, and drops what the new type has no use for.
func carryOver(old, next *corev1.ServiceSpec) {
	hasAddress := func(spec *corev1.ServiceSpec) bool { return spec.Type != corev1.ServiceTypeExternalName }
	switch {
	case hasAddress(old) && hasAddress(next):
		next.ClusterIP = cmp.Or(next.ClusterIP, old.ClusterIP)
		if len(next.ClusterIPs) == 0 {
			next.ClusterIPs = old.ClusterIPs
		}
	case hasAddress(old) && next.ClusterIP == old.ClusterIP:
		next.ClusterIP, next.ClusterIPs, next.IPFamilies, next.IPFamilyPolicy = "", nil, nil, nil
	}
	if !hasAddress(next) {
		next.InternalTrafficPolicy = nil
	}
	carryOverNodePorts(old, next)
	if defaults.ReachableFromOutside(old) && !defaults.ReachableFromOutside(next) && next.ExternalTrafficPolicy == old.ExternalTrafficPolicy {
		next.ExternalTrafficPolicy = ""
	}
	if old.Type == corev1.ServiceTypeLoadBalancer && next.Type != corev1.ServiceTypeLoadBalancer {
		next.AllocateLoadBalancerNodePorts, next.LoadBalancerClass, next.HealthCheckNodePort = nil, nil, 0
	}
}

func carryOverNodePorts(old, next *corev1.ServiceSpec) {
	hasNodePorts := func(spec *corev1.ServiceSpec) bool {
		return spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer
	}
	holds := func(ports []corev1.ServicePort, nodePort int32) bool {
		return slices.ContainsFunc(ports, func(port corev1.ServicePort) bool { return port.NodePort == nodePort })
	}
	if !hasNodePorts(old) {
		return
	}
	asksForMore := slices.ContainsFunc(next.Ports, func(port corev1.ServicePort) bool { return port.NodePort != 0 && !holds(old.Ports, port.NodePort) })
	for i := range next.Ports {
		port := &next.Ports[i]
		namesake := slices.IndexFunc(old.Ports, func(other corev1.ServicePort) bool { return other.Name == port.Name })
		switch {
		case !hasNodePorts(next) && !asksForMore:
			port.NodePort = 0
		case hasNodePorts(next) && port.NodePort == 0 && namesake >= 0 && !holds(next.Ports, old.Ports[namesake].NodePort):
			port.NodePort = old.Ports[namesake].NodePort
		}
	}
}
