package pull

import (
	"runtime"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
)

// InDesktopVM reports whether the pod lands in a VM that usually emulates other
// architectures. It knows minikube and kind inside such a VM by their kernel.
func (p *Pod) InDesktopVM(facts *check.Facts) bool {
	local := facts.Cluster.Local()
	if local.Product == "" || local.Desktop() {
		return local.Desktop()
	}
	if facts.Cluster.Target.Origin == cluster.Profile {
		return runtime.GOOS != "linux"
	}
	return !p.Placement.Likely().Where(func(node *corev1.Node) bool {
		kernel := node.Status.NodeInfo.KernelVersion
		return strings.Contains(kernel, "linuxkit") || strings.Contains(kernel, "WSL") || strings.Contains(kernel, "orbstack")
	}).Empty()
}
