package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const kindsAtOnce = 4

// Take reads the target. With a namespace, it reads no other. A kind that may
// not be listed everywhere is read in the context's namespace, if at all.
func Take(ctx context.Context, target *cluster.Target, namespace string, now time.Time) (*Snapshot, error) {
	s := &Snapshot{
		Version: version, TakenAt: now.UTC().Truncate(time.Second), Source: target.Description, Minor: target.Minor,
		Namespace: cmp.Or(namespace, target.Namespace), LocalProduct: target.Local.Product, LocalName: target.Local.Name,
		RemoteNodes: target.RemoteNodes, Masked: true, Served: served(ctx, target),
	}
	type result struct {
		Objects
		err error
	}
	for _, r := range parallel.Map(object.Rows(object.Listed), kindsAtOnce, func(kind object.Row) result {
		objects, err := take(ctx, target, kind, namespace)
		return result{objects, err}
	}) {
		if r.err != nil {
			return nil, r.err
		}
		s.Kinds = append(s.Kinds, r.Objects)
	}
	slices.SortFunc(s.Kinds, func(a, b Objects) int { return cmp.Compare(a.Kind, b.Kind) })
	return s, nil
}

func take(ctx context.Context, target *cluster.Target, kind object.Row, namespace string) (Objects, error) {
	objects := Objects{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind.Kind, Items: []json.RawMessage{}}
	if kind.Namespaced {
		objects.Only = namespace
	}
	listed, err := target.Source.List(ctx, kind.Kind, objects.Only)
	if err != nil && kind.Namespaced && namespace == "" && target.Namespace != "" {
		objects.Only = target.Namespace
		listed, err = target.Source.List(ctx, kind.Kind, objects.Only)
	}
	if err != nil {
		objects.Unreadable, objects.Only = cluster.AsUnknown(err).Cause, ""
		return objects, nil
	}
	for _, o := range slices.SortedFunc(slices.Values(listed), func(a, b *object.Object) int {
		return cmp.Or(cmp.Compare(a.Namespace(), b.Namespace()), cmp.Compare(a.Name(), b.Name()))
	}) {
		if value := redact(kind.Kind, o.Value); value != nil {
			item, err := encode(value, kind)
			if err != nil {
				return objects, errors.New("cannot encode " + o.Ref().String())
			}
			objects.Items = append(objects.Items, item)
		}
	}
	return objects, nil
}

// encode sorts keys, and leaves out the type, which the list gives.
func encode(value object.Value, row object.Row) (json.RawMessage, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(value)
	if err != nil {
		return nil, err
	}
	delete(fields, "apiVersion")
	delete(fields, "kind")
	hide(fields, row)
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(fields)
	return bytes.TrimSpace(text.Bytes()), err
}

func served(ctx context.Context, target *cluster.Target) map[string][]string {
	versions, known := target.AllServed(ctx)
	if !known {
		return nil
	}
	names := map[string][]string{}
	for version, kinds := range versions {
		names[version.String()] = nil
		for _, kind := range kinds {
			name := kind.Kind
			if !kind.Namespaced {
				name += clusterWide
			}
			names[version.String()] = append(names[version.String()], name)
		}
		slices.Sort(names[version.String()])
	}
	return names
}

const clusterWide = "/cluster"
