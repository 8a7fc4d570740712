package watch

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Connect returns the API of the client's cluster. The client must have no
// timeout of its own, which would end every watch.
func Connect(client *live.Client) API {
	client = client.Again()
	client.Forbidden = forbidden
	return liveAPI{client}
}

func forbidden(action string) *cluster.Unknown {
	return &cluster.Unknown{Cause: "the webhook may not " + action, Remedy: "grant the right with the chart's rbac values"}
}

type liveAPI struct{ client *live.Client }

func (a liveAPI) Direct() cluster.Source { return a.client.Again().NewSource() }

func (a liveAPI) ListWatch(kind object.Kind) *cache.ListWatch {
	request := func(options metav1.ListOptions) *rest.Request {
		if kind.Resource == "pods" {
			// Finished pods hold nothing, and can outnumber the rest.
			options.FieldSelector = "status.phase!=Succeeded,status.phase!=Failed"
		}
		return a.client.Request(kind, "").SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return request(options).Do(ctx).Get()
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.Watch = true
			return request(options).Watch(ctx)
		},
	}
}
