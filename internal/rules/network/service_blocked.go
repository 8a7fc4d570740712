package network

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
)

var serviceBlocked = &check.Rule{
	Name:     "service-blocked",
	Stage:    check.StageNetwork,
	Predicts: unreachable,
	Summary:  "NetworkPolicies isolate a Service's pods, and none lets anyone reach any of its ports.",
	Doc: "A policy sees a connection after the Service has translated it, so it must allow the pod's port, the `targetPort`. " +
		"Allowing the Service's `port` instead is the usual mistake. Another is a default-deny policy with no rule for a new workload." + policyLimits,
	Check: func(pass *check.Pass) {
		for o, service := range check.Each[*corev1.Service](pass.Facts) {
			if !judgesPolicies.Of(pass.Facts) {
				return
			}
			pods := deploys.Of(pass.Facts).selected(service)
			if !shut(pass.Cluster, service, pods) {
				continue
			}
			ingress, port := fenceOf(pass.Cluster, pods[0], networkingv1.PolicyTypeIngress), service.Spec.Ports[0]
			at := pods[0].target(port)
			finding := check.Finding{
				Doubts: check.NotFatal, Object: o, Field: "spec.ports[0].port",
				Message: fmt.Sprintf("nothing can reach it: no ingress rule of %s lets anyone in to %s %s on its ports%s",
					ingress.names(), at.Kind, at.Name, ingress.caveat()),
				Help: fmt.Sprintf("add an ingress rule for its clients, with port %d", at.number),
			}
			if ingress.admitsAnyone(endpoint{at.pod, port.Port, at.protocol}) {
				finding.Help = fmt.Sprintf("the policy allows the Service's port, %d, but sees the pod's: allow %d", port.Port, at.number)
			}
			pass.Report(finding)
		}
	},
}

// shut reports that no policy opens any of the Service's ports on any of its pods.
func shut(view *cluster.View, service *corev1.Service, pods []*pod) bool {
	// A headless Service often exists only to give a StatefulSet's pods their names.
	if len(pods) == 0 || len(service.Spec.Ports) == 0 || service.Spec.ClusterIP == corev1.ClusterIPNone {
		return false
	}
	return !slices.ContainsFunc(pods, func(p *pod) bool {
		ingress := fenceOf(view, p, networkingv1.PolicyTypeIngress)
		return ingress.open() || slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
			at := p.target(port)
			return at.number == 0 || ingress.admitsAnyone(at)
		})
	})
}
