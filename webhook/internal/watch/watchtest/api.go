// Package watchtest is a cluster in memory whose watches a test can hold back.
package watchtest

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/webhook/internal/watch"
)

// API implements watch.API.
type API struct {
	// Forbidden lists the resources that may not be read.
	Forbidden []string
	// Reads counts the direct reads.
	Reads atomic.Int64

	mu      sync.Mutex
	objects []*object.Object
	static  *cluster.Static
	events  map[object.Kind]chan apiwatch.Event
	needs   map[Need]bool
}

// Need is a right that was used.
type Need struct{ Verb, Group, Resource string }

// New serves the objects.
func New(objects ...*object.Object) *API {
	a := &API{events: map[object.Kind]chan apiwatch.Event{}, needs: map[Need]bool{}}
	a.Put(objects...)
	return a
}

// Start returns a source that is ready, and ends with the test.
func (a *API) Start(t testing.TB) *watch.Source {
	source := watch.Start(t.Context(), a, slog.New(slog.DiscardHandler))
	for source.Ready() != nil {
		time.Sleep(time.Millisecond)
	}
	return source
}

// Put adds or replaces objects, and tells no watch.
func (a *API) Put(objects ...*object.Object) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.objects = append(a.objects, objects...)
	a.static = cluster.NewStatic(a.objects, nil)
}

// Send tells a watch of a change, and returns once it has been taken.
func (a *API) Send(event apiwatch.EventType, o *object.Object) {
	kind, _ := object.Builtin(o.GVK)
	a.channel(kind) <- apiwatch.Event{Type: event, Object: o.Value}
	// The reflector takes the next event only after storing this one.
	a.channel(kind) <- apiwatch.Event{Type: apiwatch.Bookmark, Object: kind.New()}
}

// Needs lists the rights that were used so far.
func (a *API) Needs() (needs []Need) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for need := range a.needs {
		needs = append(needs, need)
	}
	return needs
}

func (a *API) channel(kind object.Kind) chan apiwatch.Event {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.events[kind] == nil {
		a.events[kind] = make(chan apiwatch.Event)
	}
	return a.events[kind]
}

// use returns nil for a forbidden kind.
func (a *API) use(kind object.Kind, verbs ...string) *cluster.Static {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, verb := range verbs {
		a.needs[Need{verb, kind.Group, kind.Resource}] = true
	}
	if slices.Contains(a.Forbidden, kind.Resource) {
		return nil
	}
	return a.static
}

// ListWatch implements watch.API.
func (a *API) ListWatch(kind object.Kind) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			static := a.use(kind, "list", "watch")
			if static == nil {
				return nil, apierrors.NewForbidden(schema.GroupResource{Resource: kind.Resource}, "", errors.New("by the test"))
			}
			objects, err := static.List(ctx, kind, "")
			list := &internalversion.List{}
			for _, o := range objects {
				list.Items = append(list.Items, o.Value)
			}
			return list, err
		},
		WatchFuncWithContext: func(_ context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			if options.SendInitialEvents != nil {
				return nil, apierrors.NewBadRequest("listings are not streamed")
			}
			return apiwatch.NewProxyWatcher(a.channel(kind)), nil
		},
	}
}

// Direct implements watch.API.
func (a *API) Direct() cluster.Source { return direct{a} }

type direct struct{ *API }

func (d direct) read(kind object.Kind, verbs ...string) cluster.Source {
	d.Reads.Add(1)
	if static := d.use(kind, verbs...); static != nil {
		return static
	}
	return cluster.NewStatic(nil, cluster.UnknownFor(&cluster.Unknown{Cause: "reading " + kind.Resource + " is forbidden", Remedy: "grant it"}))
}

func (d direct) Get(ctx context.Context, kind object.Kind, namespace, name string) (*object.Object, error) {
	return d.read(kind, "get").Get(ctx, kind, namespace, name)
}

func (d direct) List(ctx context.Context, kind object.Kind, namespace string) ([]*object.Object, error) {
	return d.read(kind, "list").List(ctx, kind, namespace)
}

func (d direct) Served(ctx context.Context, version schema.GroupVersion) ([]object.Kind, error) {
	return d.read(object.Kind{}).Served(ctx, version)
}
