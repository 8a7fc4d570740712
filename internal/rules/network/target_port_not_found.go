package network

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var targetPortNotFound = &check.Rule{
	Name:     "target-port-not-found",
	Stage:    check.StageNetwork,
	Predicts: unreachable,
	Summary:  "A Service's target port is one that its pods do not have.",
	Doc: "A named `targetPort` must be declared by a container, with the same protocol, or the port gets no endpoints. If it is left out, " +
		"it is the same number as `port`.\n\n" +
		"A process may listen on a number that it does not declare. So a number is reported only if every container declares ports, " +
		"no Service leads to any of them, and no probe, argument or variable mentions it. Pods with injected sidecars are not checked.",
	Check: func(pass *check.Pass) {
		for o, service := range check.Each[*corev1.Service](pass.Facts) {
			pods := deploys.Of(pass.Facts).selected(service)
			for i, port := range service.Spec.Ports {
				if len(pods) == 0 || slices.ContainsFunc(pods, func(p *pod) bool { return p.declares(port) || p.mayGainPorts(pass.Facts) }) {
					continue
				}
				entry := object.Path("spec.ports").Index(i)
				finding := check.Finding{Doubts: check.NotFatal, Object: o, Field: entry.Child("targetPort")}
				if name := targetName(port); name != "" {
					describeNamed(&finding, pods[0], name, protocolOf(port.Protocol))
					pass.Report(finding)
				} else if !slices.ContainsFunc(pods, func(p *pod) bool { return p.mayListen(pass.Facts, service, p.target(port).number) }) {
					describeNumbered(&finding, pods[0], port)
					if port.TargetPort.IntVal == 0 {
						finding.Field = entry.Child("port")
					}
					pass.Report(finding)
				}
			}
		}
	},
}

func (p *pod) declares(port corev1.ServicePort) bool {
	at := p.target(port)
	return slices.ContainsFunc(p.ports(), func(own corev1.ContainerPort) bool {
		return own.ContainerPort == at.number && protocolOf(own.Protocol) == at.protocol
	})
}

func (p *pod) mayGainPorts(facts *check.Facts) bool {
	marks := []map[string]string{p.labels, p.annotations}
	if namespace := cluster.Get[*corev1.Namespace](facts.Cluster, "", p.Namespace); namespace.Present() {
		marks = append(marks, namespace.Value.Labels, namespace.Value.Annotations)
	}
	for _, set := range marks {
		for key := range set {
			if strings.Contains(key, "inject") || key == "istio.io/rev" || key == "dapr.io/enabled" {
				return true
			}
		}
	}
	return p.open
}

// mayListen looks for any sign that the pod serves a port that it does not declare.
func (p *pod) mayListen(facts *check.Facts, service *corev1.Service, number int32) bool {
	// Clients of a headless Service connect to the pod, on whichever port they like.
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		return true
	}
	for i := range p.spec.Containers {
		if c := &p.spec.Containers[i]; len(c.Ports) == 0 || mentions(c, number) {
			return true
		}
	}
	return reached.Of(facts)[p]
}

// reached tells the pods to whose declared ports some Service leads. Their
// authors know the ports, and any other is likely an undeclared one for metrics.
var reached = check.NewAnalysis(func(facts *check.Facts) map[*pod]bool {
	pods := map[*pod]bool{}
	for _, o := range facts.Cluster.Written(object.KindOf[*corev1.Service](), "") {
		if service, ok := o.Value.(*corev1.Service); ok {
			for _, p := range deploys.Of(facts).selected(service) {
				pods[p] = pods[p] || slices.ContainsFunc(service.Spec.Ports, p.declares)
			}
		}
	}
	return pods
})

func mentions(c *corev1.Container, number int32) bool {
	for _, probe := range []*corev1.Probe{c.ReadinessProbe, c.LivenessProbe, c.StartupProbe} {
		if probe != nil && (probe.HTTPGet != nil && probe.HTTPGet.Port.IntVal == number ||
			probe.TCPSocket != nil && probe.TCPSocket.Port.IntVal == number || probe.GRPC != nil && probe.GRPC.Port == number) {
			return true
		}
	}
	texts := slices.Concat(c.Command, c.Args)
	for _, variable := range c.Env {
		texts = append(texts, variable.Value)
	}
	return slices.ContainsFunc(texts, func(text string) bool {
		return slices.Contains(strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' }), strconv.Itoa(int(number)))
	})
}

func describeNamed(finding *check.Finding, p *pod, name string, protocol corev1.Protocol) {
	var names []string
	for _, port := range p.ports() {
		if port.Name != "" {
			names = append(names, port.Name)
		}
	}
	finding.Message = fmt.Sprintf("the pods of %s %s have no %s port named %q", p.Kind, p.Name, protocol, name)
	switch meant := suggest.Nearest(name, names); {
	case slices.Contains(names, name):
		finding.Help = "give the Service's port the same protocol as the container's"
	case meant != "":
		finding.Help, finding.Fix = "did you mean "+meant+"?", check.Guess(finding.Field, meant)
	case len(names) > 0:
		finding.Help = "their named ports are " + suggest.List(names, 5)
	default:
		finding.Help = "give the container's port this name, or use its number"
	}
}

func describeNumbered(finding *check.Finding, p *pod, port corev1.ServicePort) {
	at, ports := p.target(port), p.ports()
	declared := make([]string, len(ports))
	for i, own := range ports {
		declared[i] = fmt.Sprintf("%d/%s", own.ContainerPort, protocolOf(own.Protocol))
	}
	finding.Message = fmt.Sprintf("traffic goes to port %d/%s, but the pods of %s %s declare %s",
		at.number, at.protocol, p.Kind, p.Name, suggest.List(declared, 5))
	finding.Help = "set targetPort and protocol to what the container listens on"
	if len(ports) == 1 && protocolOf(ports[0].Protocol) == at.protocol {
		number := strconv.Itoa(int(ports[0].ContainerPort))
		finding.Help = "set targetPort: " + number
		finding.Fix = &check.Fix{Title: "set targetPort to " + number, Edits: []check.Edit{{Field: finding.Field, Value: number, Literal: true}}}
	}
}
