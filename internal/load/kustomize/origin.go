package kustomize

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// kustomize can say where an object came from, but then copies every object for
// every patch. So the origin is found by the name that each written object would get.

// origin is a written object or a generator, on one way from the root to it.
type origin struct {
	fragment
	// layers are those that it passes through, the outermost first.
	layers []layer
	// name is as written, and namespace as it will be.
	name, namespace string
	// rendered is set if it came from a chart.
	rendered *object.Object
}

// origins holds those of one kind.
type origins struct {
	all    []*origin
	byName map[string][]*origin
}

func (b *build) originsOf(kind string) *origins {
	return b.origins.Get(kind, func() *origins {
		found := &origins{byName: map[string][]*origin{}}
		var outer []layer
		if override := b.options.Override; override != nil {
			outer = append(outer, b.newLayer(override.Fields, override.Source, nil))
			outer[0].namespace = override.namespace()
		}
		b.findOrigins(found, kind, b.top, outer)
		return found
	})
}

func (b *build) findOrigins(found *origins, kind string, v *visit, outer []layer) {
	layers := b.withLayersOf(v, slices.Clip(outer))
	add := func(text fragment, identity *yamltree.Node, rendered *object.Object) {
		o := &origin{fragment: text, layers: layers, name: identity.Text("name"), namespace: identity.Text("namespace"), rendered: rendered}
		name := o.name
		for _, l := range slices.Backward(layers) {
			name, o.namespace = l.fields.Text("namePrefix")+name+l.fields.Text("nameSuffix"), cmp.Or(l.namespace, o.namespace)
		}
		found.all, found.byName[name] = append(found.all, o), append(found.byName[name], o)
	}
	generator := map[string]string{"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}[kind]
	for _, item := range v.fields.Children(generator) {
		add(within(v.document, v.File, item, v.fields, v.fields.Get(generator)), item, nil)
	}
	for _, file := range v.inputs {
		for _, document := range b.documents(file) {
			if !mayHold(document.Text(), kind) {
				continue
			}
			root := document.Value()
			if root.Text("kind") == kind || root.Text("kind") == kind+"Generator" {
				add(within(document, file, root), root.Get("metadata"), nil)
			}
			for _, item := range root.Children("items") {
				if cmp.Or(item.Text("kind"), kind) == kind {
					add(within(document, file, item, root, root.Get("items")), item.Get("metadata"), nil)
				}
			}
		}
	}
	for _, o := range v.rendered {
		if o.GVK.Kind == kind {
			root := manifest.Documents("", o.JSON)[0].Value()
			add(fragment{value: root, place: func(trail []*yamltree.Node) object.Position { return o.Source.Locate(pathOf(trail)) }}, root.Get("metadata"), o)
		}
	}
	for _, included := range v.includes {
		b.findOrigins(found, kind, included, layers)
	}
}

// withLayersOf adds a kustomization and its components, which act on all of its objects.
func (b *build) withLayersOf(v *visit, layers []layer) []layer {
	if slices.ContainsFunc(layers, func(l layer) bool { return l.kustomization == v.Kustomization }) {
		return layers
	}
	layers = append(layers, b.layerOf(v.Kustomization))
	for _, included := range slices.Backward(v.includes) {
		if included.Component {
			layers = b.withLayersOf(included, layers)
		}
	}
	return layers
}

// mayHold spares the parsing of a document that plainly is of another kind.
func mayHold(text, kind string) bool {
	_, rest, found := strings.Cut(text, "\nkind: ")
	written, _, _ := strings.Cut(rest, "\n")
	return !found || strings.Contains(written, kind) || strings.Contains(written, "List") || strings.Contains(written, "*")
}

func within(document *manifest.Document, file string, value *yamltree.Node, above ...*yamltree.Node) fragment {
	return fragment{value: value, file: file, place: func(trail []*yamltree.Node) object.Position { return document.Place(slices.Concat(above, trail)) }}
}

func pathOf(trail []*yamltree.Node) (path object.Path) {
	for i, node := range trail[1:] {
		if trail[i].Kind == yamltree.Sequence {
			path = path.Index(slices.Index(trail[i].Children(), node))
		} else if strings.Contains(node.Key, ".") {
			path = path.Key(node.Key)
		} else {
			path = path.Child(node.Key)
		}
	}
	return path
}

// findOrigin goes by likeness where names do not decide, as after a patch of the name.
func (s *source) findOrigin() *origin {
	const hashLength = len("-0123456789")
	built := manifest.Written(s.built)
	name, namespace := built.Text("metadata", "name"), built.Text("metadata", "namespace")
	all := s.build.originsOf(built.Text("kind"))
	candidates := all.byName[name]
	if candidates == nil {
		candidates = all.byName[name[:max(0, len(name)-hashLength)]]
	}
	if candidates == nil {
		candidates = all.all
	}
	if here := slices.DeleteFunc(slices.Clone(candidates), func(o *origin) bool { return o.namespace != namespace }); len(here) > 0 {
		candidates = here
	}
	best, bestScore := &origin{layers: s.build.withLayersOf(s.build.top, nil)}, -1
	for _, candidate := range candidates {
		score := likeness(candidate.value, built)
		if strings.Contains(name, candidate.name) {
			score += len(candidate.name)
		}
		if score > bestScore {
			best, bestScore = candidate, score
		}
	}
	return best
}

// likeness counts the scalars that two trees have in the same places.
func likeness(written, built *yamltree.Node) (count int) {
	if closeness(written, built) == same {
		return 1
	}
	for i := 0; built != nil && i < len(written.Items); i++ {
		item := &written.Items[i]
		step := item.Key
		if written.Kind == yamltree.Sequence {
			step = strconv.Itoa(i)
		}
		count += likeness(item, built.Step(step))
	}
	return count
}
