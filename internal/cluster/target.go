package cluster

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/object/apis"
	"github.com/kcheck-dev/kcheck/registry"
)

// Origin says where a target's facts come from.
type Origin int

// The origins of a target.
const (
	None Origin = iota
	Live
	Snapshot
	// Profile is a stock cluster, assumed. Its nodes have no known size and
	// no known images.
	Profile
)

// Target is the cluster that manifests are checked against. One Target serves
// any number of scopes and requests.
type Target struct {
	Source Source
	Origin Origin
	// Description completes "checked against ...": `context "prod"`.
	Description string
	// Minor is the x of Kubernetes 1.x, or 0 if unknown.
	Minor int
	// Supposed means that Minor is the user's choice, and not what the cluster runs.
	Supposed bool
	// Taken and File say when a snapshot was taken, and where it is stored.
	Taken time.Time
	File  string
	// Profile names the stock cluster, if the origin is one.
	Profile string
	// Namespace is the context's, for objects that name none.
	Namespace string
	// Local is set for a development cluster on the user's machine.
	Local Local
	// RemoteNodes means that localhost on a node is not kcheck's localhost.
	RemoteNodes bool
	// Confidential means that whoever reads the findings may not be allowed to read
	// the cluster. They learn nothing of other namespaces, a Secret's keys or nodes' images.
	Confidential bool
	// Host is nil unless kcheck may run the user's local cluster tools.
	Host Host

	earlier  *earlier
	sharedMu sync.Mutex
	shared   map[sharedKey]*sharedTable
}

// Nowhere is the target when no cluster was given.
func Nowhere() *Target { return &Target{Source: NewStatic(nil, UnknownFor(NoCluster))} }

// Suppose has the target judged as if it ran a release such as "1.36" or "v1.36.2". An empty one changes nothing.
func (t *Target) Suppose(release string) error {
	if release == "" {
		return nil
	}
	minor, err := apis.ParseRelease(release)
	if err != nil {
		return err
	}
	t.Supposed, t.Minor = minor != t.Minor, minor
	if t.Description == "" {
		t.Description = fmt.Sprintf("Kubernetes 1.%d", minor)
	} else if t.Supposed {
		t.Description += fmt.Sprintf(", as Kubernetes 1.%d", minor)
	}
	return nil
}

// Host asks the tools on the user's machine about images. It is safe for
// concurrent use.
type Host interface {
	// Loaded reports whether the local cluster's runtime holds the image.
	// The answer counts only if known.
	Loaded(ctx context.Context, local Local, image registry.Reference) (loaded, known bool)
	// InDocker reports whether the host's own Docker holds the image.
	InDocker(ctx context.Context, image registry.Reference) bool
}

// Product is a kind of local cluster.
type Product string

// The local clusters that kcheck recognises.
const (
	Minikube       Product = "minikube"
	Kind           Product = "kind"
	K3d            Product = "k3d"
	DockerDesktop  Product = "docker-desktop"
	RancherDesktop Product = "rancher-desktop"
	MicroK8s       Product = "microk8s"
	Colima         Product = "colima"
	OrbStack       Product = "orbstack"
)

// Local identifies a development cluster. The zero Local is any other cluster.
type Local struct {
	Product Product
	// Name is the minikube profile, or the kind or k3d cluster.
	Name string
}

// Desktop reports whether the cluster runs in a desktop VM, which emulates
// other architectures and may share its images with the host's Docker.
func (l Local) Desktop() bool {
	return l.Product == DockerDesktop || l.Product == RancherDesktop || l.Product == OrbStack || l.Product == Colima
}

// LocalByNode recognises a local cluster by the marks on one of its nodes.
func LocalByNode(node *corev1.Node) Local {
	if profile := node.Labels["minikube.k8s.io/name"]; profile != "" {
		return Local{Minikube, profile}
	}
	if node.Name == "docker-desktop" || node.Name == "desktop-control-plane" {
		return Local{Product: DockerDesktop}
	}
	if id, ok := strings.CutPrefix(node.Spec.ProviderID, "kind://"); ok {
		if parts := strings.Split(id, "/"); len(parts) == 3 {
			return Local{Kind, parts[1]}
		}
	}
	if name, ok := strings.CutPrefix(node.Name, "k3d-"); ok {
		if end := max(strings.LastIndex(name, "-server-"), strings.LastIndex(name, "-agent-")); end > 0 {
			return Local{K3d, name[:end]}
		}
	}
	if node.Name == "lima-rancher-desktop" {
		return Local{Product: RancherDesktop}
	}
	return Local{}
}

// PlatformLabels are the labels that the kubelet puts on a node of a platform,
// with their deprecated twins.
func PlatformLabels(os, architecture string) map[string]string {
	return map[string]string{
		corev1.LabelOSStable: os, "beta." + corev1.LabelOSStable: os,
		corev1.LabelArchStable: architecture, "beta." + corev1.LabelArchStable: architecture,
	}
}
