package network

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var connectionBlocked = &check.Rule{
	Name:     "connection-blocked",
	Stage:    check.StageNetwork,
	Traits:   check.BrokenByNeighbours,
	Predicts: unreachable,
	Summary:  "A pod's env or arguments name a Service that NetworkPolicies cut it off from.",
	Doc: "A connection needs both the client's egress and the server's ingress to allow it, on the server pod's port. kcheck takes a URL, a `host:port`, " +
		"or the value of a setting such as `DB_HOST` for an address if it names a Service.\n\n" +
		"The webhook judges only connections within one namespace." + policyLimits,
	Check: func(pass *check.Pass) {
		if len(pass.Workloads) == 0 || !judgesPolicies.Of(pass.Facts) {
			return
		}
		for _, w := range pass.Workloads {
			client := deploys.Of(pass.Facts).pods[w]
			if client == nil {
				continue
			}
			seen := map[*corev1.Service]bool{}
			for _, m := range servicesNamed(pass.Facts, w) {
				if finding, blocked := judgeConnection(pass, client, m); blocked && !seen[m.service] {
					seen[m.service] = true
					finding.Doubts |= check.NotFatal
					finding.Object, finding.Field, finding.Container = w.Object, m.field, m.container
					pass.Report(finding)
				}
			}
		}
	},
}

func judgeConnection(pass *check.Pass, client *pod, m mention) (finding check.Finding, blocked bool) {
	view, d := pass.Cluster, deploys.Of(pass.Facts)
	// A pod's own address is mostly there to be told to others.
	servers := slices.DeleteFunc(slices.Clone(d.behind(m.service)), func(server *pod) bool {
		return server == client || m.pod != "" && m.pod != server.Name && m.pod[:max(0, strings.LastIndex(m.pod, "-"))] != server.Name
	})
	if len(servers) == 0 {
		return finding, false
	}
	if view.WrittenAs(object.KindOf[*corev1.Service](), m.service.Namespace, m.service.Name) != nil && shut(view, m.service, d.selected(m.service)) {
		return finding, false // The Service has a finding of its own.
	}
	egress := fenceOf(view, client, networkingv1.PolicyTypeEgress)
	cannotReach := fmt.Sprintf("it cannot reach Service %s/%s: ", m.service.Namespace, m.service.Name)
	for _, server := range servers {
		ingress := fenceOf(view, server, networkingv1.PolicyTypeIngress)
		for _, port := range m.ports {
			at := server.target(port)
			if m.service.Spec.ClusterIP == corev1.ClusterIPNone {
				at.number = port.Port
			}
			switch {
			case !egress.lets(view, client.Namespace, server, at):
				finding.Message = cannotReach + "no egress rule of " + egress.names() + " allows it" + egress.caveat()
				finding.Help = "add an egress rule to the Service's pods" + onPort(at)
			case !ingress.lets(view, server.Namespace, client, at):
				finding.Message = cannotReach + "no ingress rule of " + ingress.names() + " lets this pod in" + ingress.caveat()
				finding.Help = "add an ingress rule from this pod's labels" + onPort(at)
			default:
				return finding, false
			}
		}
	}
	if m.service.Namespace != client.Namespace {
		finding.Help += "; across namespaces, its peer needs a namespaceSelector"
	}
	return finding, true
}

func onPort(at endpoint) string {
	if at.number == 0 {
		return ""
	}
	return fmt.Sprintf(", on port %d/%s", at.number, at.protocol)
}
