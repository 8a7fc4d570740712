package admit

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Cluster is what the handler reads.
type Cluster interface {
	cluster.Changing
	// Fresh returns a source for one check, which looks past the caches.
	Fresh() cluster.Source
}

type requestKey struct{}

// requestSource fits a source to the request in each call's context. The
// request travels there so that one Target, and the work that it shares, can
// serve all requests.
type requestSource struct {
	cached Cluster
	// second is set for the second look, which reads the request's fresh source.
	second bool
}

func requestOf(ctx context.Context) *request {
	r, _ := ctx.Value(requestKey{}).(*request)
	return r
}

func (s requestSource) source(ctx context.Context) cluster.Source {
	if s.second {
		return requestOf(ctx).fresh
	}
	return s.cached
}

// systemNamespaces hold the ConfigMaps in which a cluster describes itself.
var systemNamespaces = []string{metav1.NamespaceSystem, metav1.NamespacePublic, "local-path-storage"}

var otherNamespace = &cluster.Unknown{Cause: "the webhook does not look into other namespaces", Remedy: "run kcheck --cluster"}

func (s requestSource) Get(ctx context.Context, kind object.Kind, namespace, name string) (*object.Object, error) {
	switch r := requestOf(ctx); {
	case kind.GroupVersionKind == r.object.GVK && namespace == r.Namespace && name == r.object.Value.GetName():
		if r.old == nil {
			return nil, cluster.ErrAbsent
		}
		return r.old, nil
	case namespace == r.Namespace:
	case kind.Resource == "secrets":
		return nil, otherNamespace
	case kind.Resource == "configmaps" && !slices.Contains(systemNamespaces, namespace):
		return nil, otherNamespace
	}
	return s.source(ctx).Get(ctx, kind, namespace, name)
}

func (s requestSource) List(ctx context.Context, kind object.Kind, namespace string) ([]*object.Object, error) {
	return s.source(ctx).List(ctx, kind, namespace)
}

func (s requestSource) Served(ctx context.Context, version schema.GroupVersion) ([]object.Kind, error) {
	return s.source(ctx).Served(ctx, version)
}

// Generation lets second looks share only the costly work on nodes and pods,
// which they list from the watches too.
func (s requestSource) Generation(kind object.Kind) (uint64, bool) {
	if s.second && kind.Resource != "nodes" && kind.Resource != "pods" {
		return 0, false
	}
	return s.cached.Generation(kind)
}
