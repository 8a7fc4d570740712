package start

import (
	"fmt"
	"net/netip"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
)

const nameProbeHostIsNode = "probe-host-is-node"

var probeHostIsNode = &check.Rule{
	Name:     nameProbeHostIsNode,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.Unhealthy},
	Summary:  "A probe's host is localhost, which is the node and not the pod.",
	Doc: "The kubelet sends HTTP and TCP probes from the node. Without `host` they go to the pod.\n\n" +
		"It is a warning, since something on the node may answer. Pods with `hostNetwork`, a `hostPort` or injected sidecars are not checked.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *containerWalk) probeHost(a action) {
	var host, field string
	switch {
	case a.probe == nil:
		return
	case a.probe.HTTPGet != nil:
		host, field = a.probe.HTTPGet.Host, "httpGet.host"
	case a.probe.TCPSocket != nil:
		host, field = a.probe.TCPSocket.Host, "tcpSocket.host"
	}
	if host == "" || j.Workload.Pod.Spec.HostNetwork || j.usesHostPort() {
		return
	}
	if address, _ := netip.ParseAddr(host); (host == "localhost" || address.IsLoopback()) && mutation.May(j.Cluster, j.Workload, mutation.InjectSidecar) == "" {
		j.add(check.Finding{
			Rule: nameProbeHostIsNode, Doubts: check.Inferred, Field: j.Container.Path.Child(a.field).Child(field),
			Message: fmt.Sprintf("the %s goes to %s, which for the kubelet is the node and not the pod", a.label, host),
			Help:    "remove host. If the program listens only on localhost, use an exec probe",
		})
	}
}

func (j *containerWalk) usesHostPort() bool {
	for _, port := range j.Container.Ports {
		if port.HostPort != 0 {
			return true
		}
	}
	return false
}
