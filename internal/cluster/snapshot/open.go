package snapshot

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Open reads a snapshot file.
func Open(file string) (*Snapshot, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the snapshot: %w", err)
	}
	s, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return s, nil
}

// Parse also takes UTF-16, which is what > writes in Windows PowerShell.
func Parse(data []byte) (*Snapshot, error) {
	if !bytes.HasPrefix(data, []byte("{")) {
		data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // Garbage fails below.
	}
	s := &Snapshot{}
	err := json.Unmarshal(data, s)
	switch {
	case s.Version > version:
		return nil, fmt.Errorf("this snapshot is of version %d, and this kcheck reads version %d: upgrade kcheck", s.Version, version)
	case err != nil:
		return nil, fmt.Errorf("this is not a whole kcheck snapshot: %w", err)
	case s.Version != version:
		return nil, errors.New("this is not a kcheck snapshot: write one with 'kcheck snapshot'")
	}
	return s, nil
}

// Target makes the snapshot stand in for its cluster.
func (s *Snapshot) Target() (*cluster.Target, error) {
	var objects []*object.Object
	held := map[schema.GroupKind]Objects{}
	for _, group := range s.Kinds {
		gvk := schema.FromAPIVersionAndKind(group.APIVersion, group.Kind)
		if slices.ContainsFunc(object.Rows(object.Listed),
			func(kind object.Row) bool { return kind.GroupKind() == gvk.GroupKind() && kind.Version != gvk.Version }) {
			return nil, fmt.Errorf("the snapshot gives %s the API version %q: take it again", group.Kind, group.APIVersion)
		}
		for i, o := range parallel.Map(group.Items, runtime.GOMAXPROCS(0), func(item json.RawMessage) *object.Object { return decode(gvk, item, s.Masked) }) {
			if o == nil {
				return nil, fmt.Errorf("%s number %d of the snapshot is damaged: take the snapshot again", group.Kind, i+1)
			}
			objects = append(objects, o)
		}
		group.Items = nil
		held[gvk.GroupKind()] = group
	}
	return &cluster.Target{
		Source: source{cluster.NewStatic(objects, gaps(held)), s.Served},
		Origin: cluster.Snapshot, Description: "a snapshot of " + s.Source, Minor: s.Minor, Namespace: s.Namespace,
		Local: cluster.Local{Product: s.LocalProduct, Name: s.LocalName}, RemoteNodes: s.RemoteNodes, Taken: s.TakenAt,
	}, nil
}

func decode(gvk schema.GroupVersionKind, item json.RawMessage, masked bool) *object.Object {
	o := &object.Object{GVK: gvk, FromSnapshot: true}
	var err error
	if kind, ok := object.Builtin(gvk); ok {
		o.Value = kind.New()
		err = kjson.UnmarshalCaseSensitivePreserveInts(item, o.Value)
	} else {
		resource := &unstructured.Unstructured{}
		err = kjson.UnmarshalCaseSensitivePreserveInts(item, &resource.Object)
		resource.SetGroupVersionKind(gvk)
		o.Value = resource
	}
	if err != nil || o.Value.GetName() == "" {
		return nil
	}
	o.Withheld, o.Masked = withheld(o), masked && applied(o.Value)
	return o
}

func gaps(held map[schema.GroupKind]Objects) cluster.Gaps {
	return func(kind object.Kind, namespace, _ string) *cluster.Unknown {
		switch group, ok := held[kind.GroupKind()]; {
		case !ok:
			return &cluster.Unknown{
				Cause: "the snapshot holds no " + kind.Kind + " objects", Remedy: "take the snapshot again with this kcheck, or use --cluster",
			}
		case group.Unreadable != "":
			return &cluster.Unknown{
				Cause: "the snapshot's " + kind.Kind + " objects could not be read", Remedy: "take the snapshot again with the right to list them",
			}
		case group.Only != "" && group.Only != namespace:
			return &cluster.Unknown{Cause: "the snapshot holds only the namespace " + group.Only, Remedy: "take a snapshot of the whole cluster"}
		}
		return nil
	}
}

type source struct {
	*cluster.Static
	served map[string][]string
}

var errNoDiscovery = &cluster.Unknown{Cause: "the snapshot does not say which kinds the cluster serves", Remedy: "take the snapshot again"}

func (s source) Served(_ context.Context, version schema.GroupVersion) ([]object.Kind, error) {
	names, listed := s.served[version.String()]
	if s.served == nil || listed && names == nil {
		return nil, errNoDiscovery
	}
	var kinds []object.Kind
	for _, name := range names {
		name, wide := strings.CutSuffix(name, clusterWide)
		kind, ok := object.Builtin(version.WithKind(name))
		if !ok {
			kind = object.Kind{GroupVersionKind: version.WithKind(name), Namespaced: !wide}
		}
		kinds = append(kinds, kind)
	}
	return kinds, nil
}

func (s source) Versions(context.Context) ([]schema.GroupVersion, error) {
	if s.served == nil {
		return nil, errNoDiscovery
	}
	var versions []schema.GroupVersion
	for name := range s.served {
		if version, err := schema.ParseGroupVersion(name); err == nil {
			versions = append(versions, version)
		}
	}
	return versions, nil
}
