// Package platform recognises the product that a cluster is, where that changes what it accepts.
package platform

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

// The clouds with managed clusters of their own, by the scheme of their nodes' provider IDs.
const (
	Amazon = "aws"
	Google = "gce"
	Azure  = "azure"
)

var cloudOfProfile = map[string]string{"eks": Amazon, "gke": Google, "aks": Azure}

// Cloud is the scheme of the nodes' provider IDs. It is empty unless they are a cloud's machines.
func Cloud(view *cluster.View) string {
	return cmp.Or(cloudOfProfile[view.Target.Profile], marksOf(view).cloud)
}

// GKE reports that the cluster is one of Google Kubernetes Engine.
func GKE(view *cluster.View) bool { return view.Target.Profile == "gke" || marksOf(view).gke }

// UserRange is the annotation in which OpenShift gives a namespace its user IDs.
const UserRange = "openshift.io/sa.scc.uid-range"

// OpenShift reports a sign that the workload is deployed to OpenShift.
func OpenShift(view *cluster.View, w *workload.Workload) bool {
	if w.Object.GVK.Group == "apps.openshift.io" || marksOf(view).openShift {
		return true
	}
	namespace := cluster.Get[*corev1.Namespace](view, "", w.Namespace())
	return namespace.Present() && namespace.Value.Annotations[UserRange] != ""
}

type marks struct {
	cloud          string
	gke, openShift bool
}

func marksOf(view *cluster.View) marks {
	type key struct{}
	return nodeset.Derive(view, key{}, func(table *nodeset.Table) (found marks) {
		for node := range table.All().All() {
			if scheme, _, _ := strings.Cut(node.Spec.ProviderID, "://"); !slices.Contains([]string{"", "kind", "k3s", "rke2"}, scheme) {
				found.cloud = cmp.Or(found.cloud, scheme)
			}
			found.gke = found.gke || node.Labels["cloud.google.com/gke-nodepool"] != ""
			found.openShift = found.openShift || node.Labels["node.openshift.io/os_id"] != ""
		}
		return found
	})
}

// Runtime is a container runtime, by the name that nodes report.
type Runtime string

// The runtimes that differ in what they accept.
const (
	Containerd Runtime = "containerd"
	CRIO       Runtime = "cri-o"
)

// Running gives the nodes that have a runtime, in the version 1.minor or a later one.
func Running(view *cluster.View, runtime Runtime, minor uint) nodeset.Set {
	type key struct {
		runtime Runtime
		minor   uint
	}
	return nodeset.Derive(view, key{runtime, minor}, func(table *nodeset.Table) nodeset.Set {
		return table.All().Where(func(node *corev1.Node) bool {
			name, release, _ := strings.Cut(node.Status.NodeInfo.ContainerRuntimeVersion, "://")
			parsed, err := version.ParseGeneric(release)
			return Runtime(name) == runtime && (minor == 0 || err == nil && parsed.AtLeast(version.MajorMinor(1, minor)))
		})
	})
}
