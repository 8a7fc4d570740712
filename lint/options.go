package lint

import (
	"context"
	"net"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kcheck-dev/kcheck/internal/base/version"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

// Options set up a Checker. With the zero value it contacts no cluster, and
// whichever registries the manifests name. It reads no configuration file,
// kubeconfig or Docker login by itself.
type Options struct {
	// Cluster, Snapshot and Profile each name a target. Set at most one.
	Cluster *rest.Config
	// Snapshot is the content of a file from `kcheck snapshot`.
	Snapshot []byte
	// Profile is a stock cluster, such as "minikube".
	Profile string
	// Platforms are the nodes', such as "linux/arm64", where no cluster tells.
	Platforms []string
	// KubeVersion, such as "1.36", is judged for in place of the target's own.
	KubeVersion string
	// ServerDryRun has a live cluster judge each object too. Nothing is stored,
	// but it needs the right to write.
	ServerDryRun bool

	// Offline contacts no registry.
	Offline bool
	// Deep reads the files inside images, up to DeepBudget bytes of layers for
	// each. The default budget is 2 GiB.
	Deep       bool
	DeepBudget int64
	// DockerLogin lets the user's own login settle what an image is. It never
	// counts as the pod's.
	DockerLogin bool
	// CacheDir keeps registry content between checks.
	CacheDir string
	// RegistryCA holds PEM certificates to trust besides the system's.
	RegistryCA []byte
	// Mirrors maps a registry host to the URLs that nodes try first.
	Mirrors map[string][]string
	// PlainHTTP lists the registry hosts that have no TLS.
	PlainHTTP []string
	// DialContext, if set, makes every connection to a registry.
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
	// TuneRegistry, if set, has the last word on the registry client's options.
	TuneRegistry func(*registry.Options)

	// NodeCredentials are patterns of registry hosts that nodes can log in to.
	NodeCredentials []string
	// Preloaded and BuiltLater are patterns of images that every node holds,
	// and that a later step builds.
	Preloaded, BuiltLater []string
	// Emulation means that nodes run binaries of other architectures.
	Emulation bool
	// NodePools are groups of nodes that an autoscaler adds on demand.
	NodePools []NodePool
	// Existing are objects that will exist, although neither the manifests nor
	// the target show them. An empty namespace means any.
	Existing []ObjectRef
	// CustomResources locate the pods of kinds that kcheck does not know.
	CustomResources []CustomResource

	// Rules run beside the built-in ones.
	Rules []Rule
	// Disable names the rules whose findings are dropped.
	Disable []string
}

// NodePool is a group of like nodes that may be empty now.
type NodePool struct {
	Name   string
	Labels map[string]string
	Taints []corev1.Taint
	// Allocatable is the size of one node. Resources not listed are unknown.
	Allocatable corev1.ResourceList
}

// CustomResource says where a kind keeps its pod. Paths are written as in
// findings, such as "spec.nodes[0].image".
type CustomResource struct {
	Group, Kind string
	// Template is the path of a pod template, with metadata and spec.
	Template string
	// Spec is the path of fields named as in a pod spec, for a kind with no template.
	Spec string
	// Images are the paths of image names that stand outside any container.
	Images []string
	// Claim is the path of a claim template, with metadata and spec.
	Claim string
}

func (o *Options) settings() (check.Settings, error) {
	platforms, err := check.ParsePlatforms(o.Platforms)
	settings := check.Settings{
		Platforms: platforms, Emulation: o.Emulation, ServerDryRun: o.ServerDryRun,
		NodeCredentials: o.NodeCredentials, Preloaded: o.Preloaded, BuiltLater: o.BuiltLater,
	}
	for _, pool := range o.NodePools {
		settings.Pools = append(settings.Pools, check.Pool(pool))
	}
	for _, ref := range o.Existing {
		settings.Existing = append(settings.Existing, object.Ref(ref))
	}
	for _, resource := range o.CustomResources {
		settings.Shapes = append(settings.Shapes, resource.shape())
	}
	return settings, err
}

func (r CustomResource) shape() workload.Shape {
	shape := workload.Shape{Group: r.Group, Kind: r.Kind, Template: object.Path(r.Template), Spec: object.Path(r.Spec)}
	if r.Claim != "" {
		shape.Claims = []workload.ClaimShape{workload.ClaimFromTemplate(object.Path(r.Claim))}
	}
	for _, image := range r.Images {
		shape.Images = append(shape.Images, object.Path(image))
	}
	return shape
}

func (o *Options) registry() registry.Options {
	options := registry.Options{
		CABundle: o.RegistryCA, Mirrors: o.Mirrors, PlainHTTP: o.PlainHTTP, CacheDir: o.CacheDir, DialContext: o.DialContext,
		UserAgent: "kcheck/" + version.String(),
	}
	if o.TuneRegistry != nil {
		o.TuneRegistry(&options)
	}
	return options
}
