// Package profile stands in for a cluster with what a stock one of its kind has.
package profile

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

type class struct {
	name, provisioner  string
	isDefault, delayed bool
}

// stock holds confirmed facts only. Whatever is left empty is unknown.
type stock struct {
	local cluster.Local
	// node is the name of the single node of a local cluster.
	node    string
	labels  map[string]string
	classes []class
	// moreClasses means that classes is not the whole list.
	moreClasses bool
}

const controlPlane = "node-role.kubernetes.io/control-plane"

var stocks = map[string]stock{
	"minikube": {
		local: cluster.Local{Product: cluster.Minikube, Name: "minikube"}, node: "minikube",
		labels:  map[string]string{controlPlane: "", "minikube.k8s.io/name": "minikube", "minikube.k8s.io/primary": "true"},
		classes: []class{{name: "standard", provisioner: "k8s.io/minikube-hostpath", isDefault: true}},
	},
	"kind": {
		local: cluster.Local{Product: cluster.Kind, Name: "kind"}, node: "kind-control-plane",
		labels:  map[string]string{controlPlane: ""},
		classes: []class{{name: "standard", provisioner: "rancher.io/local-path", isDefault: true, delayed: true}},
	},
	"k3d": {
		local: cluster.Local{Product: cluster.K3d, Name: "k3s-default"}, node: "k3d-k3s-default-server-0",
		labels:  map[string]string{controlPlane: "true"},
		classes: []class{{name: "local-path", provisioner: "rancher.io/local-path", isDefault: true, delayed: true}},
	},
	"docker-desktop": {
		local: cluster.Local{Product: cluster.DockerDesktop}, node: "docker-desktop",
		labels: map[string]string{controlPlane: ""}, moreClasses: true,
	},
	"eks": {classes: []class{{name: "gp2", provisioner: "kubernetes.io/aws-ebs", delayed: true}}},
	"gke": {moreClasses: true},
	"aks": {moreClasses: true, classes: []class{
		{name: "default", provisioner: "disk.csi.azure.com", isDefault: true, delayed: true},
		{name: "managed-csi", provisioner: "disk.csi.azure.com", delayed: true},
		{name: "managed-csi-premium", provisioner: "disk.csi.azure.com", delayed: true},
		{name: "azurefile-csi", provisioner: "file.csi.azure.com"},
	}},
}

// Names lists the profiles.
func Names() []string { return slices.Sorted(maps.Keys(stocks)) }

// Target assumes a stock cluster. A local one has a node for each of the
// platforms, or else one with this machine's architecture.
func Target(name string, platforms []registry.Node) (*cluster.Target, error) {
	known, ok := stocks[name]
	if !ok {
		return nil, fmt.Errorf("there is no profile %q: use one of %s", name, strings.Join(Names(), ", "))
	}
	if len(platforms) == 0 {
		platforms = []registry.Node{{OS: "linux", Architecture: runtime.GOARCH}}
	}
	objects := known.nodes(platforms)
	for _, class := range known.classes {
		objects = append(objects, object.Of(class.storageClass()))
	}
	return &cluster.Target{
		Source: source{cluster.NewStatic(objects, known.gaps)},
		Origin: cluster.Profile, Profile: name, Description: "a stock " + name, Local: known.local,
	}, nil
}

// gaps leaves unknown all that people add to a cluster, such as Secrets.
func (s stock) gaps(kind object.Kind, _, _ string) *cluster.Unknown {
	switch kind.Kind {
	case "Node":
		if s.node != "" {
			return nil
		}
	case "StorageClass":
		if !s.moreClasses {
			return nil
		}
	case "PersistentVolume", "LimitRange", "ResourceQuota", "NodePool":
		return nil
	}
	return cluster.AssumedOnly
}

func (s stock) nodes(platforms []registry.Node) []*object.Object {
	if s.node == "" {
		return nil
	}
	var nodes []*object.Object
	for i, platform := range platforms {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.node, Labels: cluster.PlatformLabels(platform.OS, platform.Architecture)}}
		if i > 0 {
			node.Name = fmt.Sprintf("%s-%d", s.node, i+1)
		}
		maps.Copy(node.Labels, s.labels)
		node.Labels[corev1.LabelHostname] = node.Name
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		nodes = append(nodes, object.Of(node))
	}
	return nodes
}

func (c class) storageClass() *storagev1.StorageClass {
	result := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: c.name}, Provisioner: c.provisioner}
	if c.isDefault {
		result.Annotations = map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
	}
	if c.delayed {
		result.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
	}
	return result
}
