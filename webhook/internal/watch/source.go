// Package watch is the webhook's view of its cluster. It follows built-in kinds
// with reflectors, and reads Secrets, ConfigMaps and custom resources directly,
// remembering them briefly.
package watch

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// API reaches an API server.
type API interface {
	// ListWatch serves a reflector with a built-in kind, across namespaces.
	ListWatch(kind object.Kind) *cache.ListWatch
	// Direct returns a source that has remembered nothing yet.
	Direct() cluster.Source
}

// Source implements cluster.Changing.
type Source struct {
	// OnRead, if set, hears whether each read of a kind that is not followed
	// came from memory.
	OnRead func(remembered bool)

	api API
	// life ends the reflectors, which outlast the request that starts them.
	life   context.Context
	log    *slog.Logger
	stores map[schema.GroupVersionKind]func() *store
	recent recent
}

// Start begins to follow the awaited kinds, until the context ends.
func Start(ctx context.Context, api API, log *slog.Logger) *Source {
	s := &Source{api: api, life: ctx, log: log, recent: newRecent(clock.RealClock{}), stores: map[schema.GroupVersionKind]func() *store{}}
	for _, row := range object.Rows(object.Watched) {
		s.stores[row.GroupVersionKind] = sync.OnceValue(func() *store { return s.follow(row.Kind) })
	}
	for _, kind := range object.Rows(object.Awaited) {
		s.stores[kind.GroupVersionKind]()
	}
	return s
}

var byNameOnly = object.Rows(object.ByName)

// Ready fails while an awaited kind is still being read. One that the API
// server refuses does not hold it up: look-ups of that kind are unknown.
func (s *Source) Ready() error {
	for _, kind := range object.Rows(object.Awaited) {
		if !s.stores[kind.GroupVersionKind]().isSettled() {
			return fmt.Errorf("still reading %s", kind.Resource)
		}
	}
	return nil
}

// Generation implements cluster.Changing.
func (s *Source) Generation(kind object.Kind) (uint64, bool) {
	if followed, ok := s.stores[kind.GroupVersionKind]; ok {
		return followed().generation.Load(), true
	}
	return 0, false
}

// Get implements cluster.Source.
func (s *Source) Get(ctx context.Context, kind object.Kind, namespace, name string) (*object.Object, error) {
	if followed, ok := s.stores[kind.GroupVersionKind]; ok {
		return followed().get(ctx, namespace, name)
	}
	if a, ok := s.remembered(question{opGet, kind.GroupVersionKind, namespace, name}); ok {
		return a.object, a.err
	}
	return s.read(ctx, s.api.Direct(), kind, namespace, name)
}

func (s *Source) read(ctx context.Context, direct cluster.Source, kind object.Kind, namespace, name string) (*object.Object, error) {
	found, err := direct.Get(ctx, kind, namespace, name)
	s.recent.keep(ctx, question{opGet, kind.GroupVersionKind, namespace, name}, answer{object: found, err: err})
	return found, err
}

// List implements cluster.Source.
func (s *Source) List(ctx context.Context, kind object.Kind, namespace string) ([]*object.Object, error) {
	if followed, ok := s.stores[kind.GroupVersionKind]; ok {
		return followed().list(ctx, namespace)
	}
	if slices.ContainsFunc(byNameOnly, func(row object.Row) bool { return row.Kind == kind }) {
		return nil, &cluster.Unknown{Cause: "the webhook reads " + kind.Resource + " by name only", Remedy: "run kcheck --cluster"}
	}
	q := question{operation: opList, kind: kind.GroupVersionKind, namespace: namespace}
	a, ok := s.remembered(q)
	if !ok {
		a.objects, a.err = s.api.Direct().List(ctx, kind, namespace)
		s.recent.keep(ctx, q, a)
	}
	return a.objects, a.err
}

// Served implements cluster.Source.
func (s *Source) Served(ctx context.Context, version schema.GroupVersion) ([]object.Kind, error) {
	q := question{operation: opServed, kind: version.WithKind("")}
	a, ok := s.remembered(q)
	if !ok {
		a.kinds, a.err = s.api.Direct().Served(ctx, version)
		s.recent.keep(ctx, q, a)
	}
	return a.kinds, a.err
}

func (s *Source) remembered(q question) (answer, bool) {
	a, ok := s.recent.find(q)
	if s.OnRead != nil {
		s.OnRead(ok)
	}
	return a, ok
}

// Fresh returns a source for one second look. It asks the API server for every
// object by name and for all classes and volumes, since these are often made
// just before the workload that needs them. Long listings stay with the watches.
func (s *Source) Fresh() cluster.Source { return fresh{s, s.api.Direct()} }

type fresh struct {
	cached *Source
	direct cluster.Source
}

func (f fresh) Get(ctx context.Context, kind object.Kind, namespace, name string) (*object.Object, error) {
	if _, followed := f.cached.stores[kind.GroupVersionKind]; followed {
		return f.direct.Get(ctx, kind, namespace, name)
	}
	return f.cached.read(ctx, f.direct, kind, namespace, name)
}

func (f fresh) List(ctx context.Context, kind object.Kind, namespace string) ([]*object.Object, error) {
	if kind == object.KindOf[*storagev1.StorageClass]() || kind == object.KindOf[*corev1.PersistentVolume]() {
		return f.direct.List(ctx, kind, namespace)
	}
	return f.cached.List(ctx, kind, namespace)
}

func (f fresh) Served(ctx context.Context, version schema.GroupVersion) ([]object.Kind, error) {
	return f.cached.Served(ctx, version)
}
