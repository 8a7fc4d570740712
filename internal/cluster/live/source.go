// Package live reads a running cluster, and changes nothing in it.
package live

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

// After this many single reads of one kind, listing its namespaces is cheaper.
const readsBeforeListing = 32

// Source fetches each thing once, when first asked for it. It never forgets,
// so it serves one run.
type Source struct {
	*Client

	objects memo.Map[objectKey, answer[*object.Object]]
	lists   memo.Map[objectKey, answer[listing]]
	served  memo.Map[schema.GroupVersion, answer[[]object.Kind]]
	schemas memo.Map[schema.GroupVersion, answer[*apis.Schema]]

	mu     sync.Mutex
	reads  map[schema.GroupVersionKind]int
	listed map[objectKey]bool
}

type objectKey struct {
	kind            schema.GroupVersionKind
	namespace, name string
}

type answer[T any] struct {
	value T
	err   error
}

type listing struct {
	items  []*object.Object
	byName map[string]*object.Object
	// byNamespace is set in a listing of all namespaces.
	byNamespace map[string]*listing
}

func (l *listing) add(o *object.Object) {
	if l.byName == nil {
		l.byName = map[string]*object.Object{}
	}
	l.items, l.byName[o.Name()] = append(l.items, o), o
}

// NewSource contacts nothing until it is asked.
func NewSource(config *rest.Config) (*Source, error) {
	client, err := NewClient(config)
	if err != nil {
		return nil, err
	}
	return client.NewSource(), nil
}

// NewSource starts afresh, over the same connections.
func (c *Client) NewSource() *Source {
	return &Source{Client: c, reads: map[schema.GroupVersionKind]int{}, listed: map[objectKey]bool{}}
}

// LostIn fails if the target is a live cluster that has stopped answering.
func LostIn(target *cluster.Target) error {
	if source, ok := target.Source.(*Source); ok && source.Lost() != nil {
		return source.Lost()
	}
	return nil
}

// Get implements cluster.Source.
func (s *Source) Get(ctx context.Context, kind object.Kind, namespace, name string) (*object.Object, error) {
	if !addressable(namespace) || !addressable(name) {
		return nil, cluster.ErrAbsent
	}
	found := s.objects.Get(objectKey{kind.GroupVersionKind, namespace, name}, func() answer[*object.Object] {
		if s.worthListing(kind, namespace) {
			// A user may be allowed to get what they may not list.
			if all := s.list(ctx, kind, namespace); all.err == nil {
				if o := all.value.byName[name]; o != nil {
					return answer[*object.Object]{value: o}
				}
				return answer[*object.Object]{err: cluster.ErrAbsent}
			}
		}
		o, err := s.Client.Get(ctx, kind, namespace, name)
		return answer[*object.Object]{o, err}
	})
	return found.value, found.err
}

func addressable(name string) bool { return len(content.IsPathSegmentName(name)) == 0 }

func (s *Source) worthListing(kind object.Kind, namespace string) bool {
	// These are large or confidential, so only the named ones are fetched.
	if kind.Kind == "Secret" || kind.Kind == "ConfigMap" || kind == object.Definitions {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads[kind.GroupVersionKind]++
	key := objectKey{kind: kind.GroupVersionKind}
	return s.reads[key.kind] > readsBeforeListing || s.listed[key] || s.listed[objectKey{kind: key.kind, namespace: namespace}]
}

// List implements cluster.Source.
func (s *Source) List(ctx context.Context, kind object.Kind, namespace string) ([]*object.Object, error) {
	if !addressable(namespace) {
		return nil, nil
	}
	all := s.list(ctx, kind, namespace)
	return all.value.items, all.err
}

func (s *Source) list(ctx context.Context, kind object.Kind, namespace string) answer[listing] {
	s.mu.Lock()
	listedEverywhere := s.listed[objectKey{kind: kind.GroupVersionKind}]
	s.mu.Unlock()
	if listedEverywhere && kind.Namespaced && namespace != "" {
		return answer[listing]{value: ptr.Deref(s.list(ctx, kind, "").value.byNamespace[namespace], listing{})}
	}
	key := objectKey{kind: kind.GroupVersionKind, namespace: namespace}
	return s.lists.Get(key, func() answer[listing] {
		all := listing{byNamespace: map[string]*listing{}}
		err := s.Pages(ctx, kind, namespace, "", func(page []*object.Object) {
			for _, o := range page {
				if all.add(o); namespace == "" && kind.Namespaced {
					if all.byNamespace[o.Namespace()] == nil {
						all.byNamespace[o.Namespace()] = &listing{}
					}
					all.byNamespace[o.Namespace()].add(o)
				}
			}
		})
		if err != nil && !errors.Is(err, cluster.ErrAbsent) {
			return answer[listing]{err: err}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.listed[key] = true
		return answer[listing]{value: all}
	})
}

// Served implements cluster.Source.
func (s *Source) Served(ctx context.Context, version schema.GroupVersion) ([]object.Kind, error) {
	found := s.served.Get(version, func() answer[[]object.Kind] {
		kinds, err := s.Client.Served(ctx, version)
		return answer[[]object.Kind]{kinds, err}
	})
	return found.value, found.err
}
