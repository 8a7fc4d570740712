package watch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/cache"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// store holds the trimmed objects of one kind, for a reflector to fill. Unlike
// client-go's own, it counts only the changes that survive trimming, so that
// node heartbeats do not throw away work that requests share.
type store struct {
	kind       object.Kind
	generation atomic.Uint64
	// settled closes once the first listing has arrived or been refused.
	settled chan struct{}
	settle  func()

	mu          sync.RWMutex
	byNamespace map[string]map[string]*object.Object
	// refusal is set while the API server does not let the kind be read.
	refusal *cluster.Unknown
}

var _ cache.TransformingStore = (*store)(nil)

func newStore(kind object.Kind) *store {
	s := &store{kind: kind, settled: make(chan struct{}), byNamespace: map[string]map[string]*object.Object{}}
	s.settle = sync.OnceFunc(func() { close(s.settled) })
	return s
}

func (s *store) isSettled() bool {
	select {
	case <-s.settled:
		return true
	default:
		return false
	}
}

func (s *store) await(ctx context.Context) error {
	if s.isSettled() {
		return nil
	}
	select {
	case <-s.settled:
		return nil
	case <-ctx.Done():
		return &cluster.Unknown{Cause: "the webhook has not yet read all " + s.kind.Resource, Remedy: "try again"}
	}
}

func (s *store) get(ctx context.Context, namespace, name string) (*object.Object, error) {
	if err := s.await(ctx); err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.refusal != nil {
		return nil, s.refusal
	}
	if found := s.byNamespace[namespace][name]; found != nil {
		return found, nil
	}
	return nil, cluster.ErrAbsent
}

// list is in the API server's order, so that findings do not vary.
func (s *store) list(ctx context.Context, namespace string) ([]*object.Object, error) {
	if err := s.await(ctx); err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.refusal != nil {
		return nil, s.refusal
	}
	namespaces := []string{namespace}
	if namespace == "" {
		namespaces = slices.Sorted(maps.Keys(s.byNamespace))
	}
	var objects []*object.Object
	for _, namespace := range namespaces {
		start := len(objects)
		objects = slices.AppendSeq(objects, maps.Values(s.byNamespace[namespace]))
		slices.SortFunc(objects[start:], func(a, b *object.Object) int { return cmp.Compare(a.Value.GetName(), b.Value.GetName()) })
	}
	return objects, nil
}

// refuse makes every look-up unknown until the next listing arrives.
func (s *store) refuse(why *cluster.Unknown) {
	s.change(func() bool {
		s.refusal = why
		clear(s.byNamespace)
		return true
	})
	s.settle()
}

func (s *store) change(edit func() (changed bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if edit() {
		s.generation.Add(1)
	}
}

func (s *store) put(value object.Value) (changed bool) {
	objects := s.byNamespace[value.GetNamespace()]
	if objects == nil {
		objects = map[string]*object.Object{}
		s.byNamespace[value.GetNamespace()] = objects
	}
	if old := objects[value.GetName()]; old != nil && equality.Semantic.DeepEqual(old.Value, value) {
		return false
	}
	objects[value.GetName()] = &object.Object{GVK: s.kind.GroupVersionKind, Value: value}
	return true
}

// trimmed copies the item, since the reflector goes on to read the original's
// resource version, and a listed item would keep its whole list in memory.
func trimmed(item any) (object.Value, error) {
	value, ok := item.(object.Value)
	if !ok {
		return nil, fmt.Errorf("%T is no Kubernetes object", item)
	}
	value, _ = value.DeepCopyObject().(object.Value)
	trim(value)
	return value, nil
}

// Transformer lets the reflector trim objects while it gathers a listing.
func (s *store) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return trimmed(item) }
}

func (s *store) Add(item any) error { return s.Update(item) }

func (s *store) Update(item any) error {
	value, err := trimmed(item)
	if err == nil {
		s.change(func() bool { return s.put(value) })
	}
	return err
}

func (s *store) Delete(item any) error {
	name, err := cache.ObjectToName(item)
	if err == nil {
		s.change(func() bool {
			if delete(s.byNamespace[name.Namespace], name.Name); len(s.byNamespace[name.Namespace]) == 0 {
				delete(s.byNamespace, name.Namespace)
			}
			return true
		})
	}
	return err
}

func (s *store) Replace(items []any, _ string) error {
	next := newStore(s.kind)
	for _, item := range items {
		if err := next.Add(item); err != nil {
			return err
		}
	}
	s.change(func() bool {
		s.byNamespace, s.refusal = next.byNamespace, nil
		return true
	})
	s.settle()
	return nil
}

func (s *store) Resync() error { return nil }
