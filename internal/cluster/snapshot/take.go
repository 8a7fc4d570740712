package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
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
	view := target.View(ctx, &object.Scope{})
	t := taker{ctx, target, namespace, parametersIn(view)}
	rows := object.Rows(object.Listed)
	custom := slices.DeleteFunc(definitionsIn(view), func(d definition) bool {
		return slices.ContainsFunc(rows, func(row object.Row) bool { return row.GroupKind() == d.GroupKind() })
	})
	s.Kinds = slices.Concat(
		parallel.Map(rows, kindsAtOnce, func(row object.Row) Objects {
			return t.take(row.Kind, func(value object.Value) map[string]any { return hideListed(row, value) })
		}),
		parallel.Map(custom, kindsAtOnce, func(d definition) Objects {
			objects := t.take(d.Kind, d.hideResource)
			objects.Custom = true
			return objects
		}),
	)
	slices.SortFunc(s.Kinds, func(a, b Objects) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.APIVersion, b.APIVersion))
	})
	return s, ctx.Err()
}

type taker struct {
	ctx        context.Context
	target     *cluster.Target
	namespace  string
	parameters parameters
}

// take lists one kind. hide gives the JSON form of what may be stored of an object, or nil.
func (t taker) take(kind object.Kind, hide func(object.Value) map[string]any) Objects {
	objects := Objects{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Items: []json.RawMessage{}}
	if kind.Namespaced {
		objects.Only = t.namespace
	}
	listed, err := t.target.Source.List(t.ctx, kind, objects.Only)
	if err != nil && kind.Namespaced && t.namespace == "" && t.target.Namespace != "" {
		objects.Only = t.target.Namespace
		listed, err = t.target.Source.List(t.ctx, kind, objects.Only)
	}
	if err != nil {
		objects.Unreadable, objects.Only = cluster.AsUnknown(err).Cause, ""
		return objects
	}
	for _, o := range slices.SortedFunc(slices.Values(listed), func(a, b *object.Object) int {
		return cmp.Or(cmp.Compare(a.Namespace(), b.Namespace()), cmp.Compare(a.Name(), b.Name()))
	}) {
		fields := hide(o.Value)
		if fields == nil {
			continue
		}
		if t.parameters.include(o) {
			restoreValues(fields, o)
		}
		objects.Items = append(objects.Items, encode(fields))
	}
	return objects
}

func hideListed(row object.Row, original object.Value) map[string]any {
	value := redact(row.Kind, original)
	if value == nil {
		return nil
	}
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(value) // Kubernetes' types always convert.
	if row.Kind == object.Definitions {
		packSchemas(fields)
	}
	hide(fields, row)
	return fields
}

// encode sorts keys, and leaves out the type, which the list gives.
func encode(fields map[string]any) json.RawMessage {
	delete(fields, "apiVersion")
	delete(fields, "kind")
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(fields) // It was decoded from JSON.
	return bytes.TrimSpace(text.Bytes())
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
