package apply

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

const firstNodePort, lastNodePort = 30000, 32767

var nodePortUnavailable = &check.Rule{
	Name:     "node-port-unavailable",
	Stage:    check.StageApply,
	Topic:    "node ports",
	Predicts: []check.Status{check.Rejected},
	Summary:  "A Service asks for a node port that is out of range, or that another Service has.",
	Doc: "Node ports are shared by all namespaces, whatever the protocol. The range is 30000 to 32767 unless the API server was started with another, " +
		"and the API does not show it. So a port outside it is an error only where kcheck can tell the range: with `--profile`, on EKS, GKE or AKS, " +
		"and where the API server runs as a pod with no such flag. " +
		"Elsewhere it is a warning. A dry run does not check the range.",
	Check: func(pass *check.Pass) {
		var ports *nodePorts
		for _, o := range sent(pass.Facts) {
			service, ok := o.Value.(*corev1.Service)
			if !ok || service.Spec.Type != corev1.ServiceTypeNodePort && service.Spec.Type != corev1.ServiceTypeLoadBalancer {
				continue
			}
			for i, port := range service.Spec.Ports {
				if port.NodePort < 1 || port.NodePort > 65535 {
					continue
				}
				if ports == nil {
					ports = readNodePorts(pass.Cluster)
				}
				if finding, ok := ports.claim(pass.Facts, o, port.NodePort); ok {
					finding.Object, finding.Field = o, object.Path("spec.ports").Index(i).Child("nodePort")
					pass.Report(finding)
				}
			}
		}
	},
}

// nodePorts follows who holds each port as the deploy is applied.
type nodePorts struct {
	holders map[int32]object.Ref
	// widened means that a live Service shows another range to be set.
	widened bool
	unknown *cluster.Unknown
}

func readNodePorts(view *cluster.View) *nodePorts {
	live := cluster.List[*corev1.Service](view.Unapplied(), "")
	ports := &nodePorts{holders: map[int32]object.Ref{}, unknown: live.Unknown}
	for _, service := range live.Items {
		// A Service of the deploy may give up its ports.
		replaced := view.WrittenAs(object.KindOf[*corev1.Service](), service.Namespace, service.Name) != nil
		for _, port := range service.Spec.Ports {
			ports.widened = ports.widened || port.NodePort != 0 && !usualNodePort(port.NodePort)
			if !replaced {
				ports.holders[port.NodePort] = object.Of(service).Ref()
			}
		}
	}
	return ports
}

func usualNodePort(port int32) bool { return port >= firstNodePort && port <= lastNodePort }

func (p *nodePorts) claim(facts *check.Facts, o *object.Object, port int32) (check.Finding, bool) {
	const orRemove = "or remove nodePort to be given a free one"
	if holder, held := p.holders[port]; held {
		return check.Finding{Message: fmt.Sprintf("the node port %d belongs to %s", port, holder), Help: "choose another, " + orRemove}, holder != o.Ref()
	}
	p.holders[port] = o.Ref()
	if usualNodePort(port) {
		return check.Finding{Message: fmt.Sprintf("whether the node port %d is free was not looked up", port), Unknown: p.unknown}, p.unknown != nil
	}
	finding := check.Finding{
		Message: fmt.Sprintf("the node port %d is outside the range %d to %d", port, firstNodePort, lastNodePort),
		Help:    fmt.Sprintf("choose one within it, %s\nIf the API server has another --service-node-port-range, suppress this rule.", orRemove),
	}
	if p.widened || !usualRange(facts.Cluster) {
		finding.Doubts |= check.DependsOnCluster
	}
	before := cluster.Before[*corev1.Service](facts.Cluster, o.Namespace(), o.Name())
	for i := 0; before.Present() && i < len(before.Value.Spec.Ports); i++ {
		if before.Value.Spec.Ports[i].NodePort == port {
			return finding, false
		}
	}
	return finding, true
}

// usualRange reports a sign that the API server was started with no other range.
func usualRange(view *cluster.View) bool {
	if view.Target.Origin == cluster.Profile {
		return true
	}
	if nodes := view.Nodes().Items; len(nodes) > 0 {
		for _, label := range []string{"eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool", "kubernetes.azure.com/cluster"} {
			if nodes[0].Labels[label] != "" {
				return true
			}
		}
	}
	return slices.ContainsFunc(cluster.List[*corev1.Pod](view.Unapplied(), metav1.NamespaceSystem).Items, func(pod *corev1.Pod) bool {
		if pod.Labels["component"] != "kube-apiserver" || len(pod.Spec.Containers) == 0 {
			return false
		}
		words := slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args)
		return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool {
			return mask.Is(word) || strings.Contains(word, "service-node-port-range")
		})
	})
}
