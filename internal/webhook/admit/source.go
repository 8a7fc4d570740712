package admit

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
type requestSource struct{ cluster.Source }

// systemNamespaces hold the ConfigMaps in which a cluster describes itself.
var systemNamespaces = []string{metav1.NamespaceSystem, metav1.NamespacePublic, "local-path-storage"}

var otherNamespace = &cluster.Unknown{Cause: "the webhook does not look into other namespaces", Remedy: "run kcheck --cluster"}

func (s requestSource) Get(ctx context.Context, kind object.Kind, namespace, name string) (*object.Object, error) {
	r, ok := ctx.Value(requestKey{}).(*request)
	switch {
	case !ok:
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
	return s.Source.Get(ctx, kind, namespace, name)
}

// cachedSource is a requestSource that still tells when objects change.
type cachedSource struct {
	requestSource
	changing cluster.Changing
}

func (s cachedSource) Generation(kind object.Kind) (uint64, bool) { return s.changing.Generation(kind) }
