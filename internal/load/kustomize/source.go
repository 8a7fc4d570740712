package kustomize

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// source traces a built object. The line that set a field is found by going back
// through the layers until one has written the value that came out.
type source struct {
	build  *build
	built  object.Source
	origin func() *origin
	// patches holds, for each layer, those that apply, the last applied first.
	patches func() [][]patch
}

// layer is a kustomization, or the part of a custom resource that acts as one.
type layer struct {
	fields *yamltree.Node
	source object.Source
	// kustomization is nil for a custom resource.
	kustomization *Kustomization
	namespace     string
	patches       func() []patch
}

func (t *Tree) newLayer(fields *yamltree.Node, source object.Source, k *Kustomization) layer {
	l := layer{fields: fields, source: source, kustomization: k, namespace: fields.Text("namespace")}
	l.patches = sync.OnceValue(func() []patch { return t.patchesOf(l) })
	return l
}

func (t *Tree) layerOf(k *Kustomization) layer {
	return t.layers.Get(k, func() layer { return t.newLayer(k.fields, k.source, k) })
}

// fragment is text with the form of an object, or of part of one.
type fragment struct {
	value *yamltree.Node
	// place gives the position of a trail that starts at value.
	place func(trail []*yamltree.Node) object.Position
	// file is empty if the text is not in a kustomization's files.
	file string
}

func newSource(b *build, built object.Source) *source {
	s := &source{build: b, built: built}
	s.origin, s.patches = sync.OnceValue(s.findOrigin), sync.OnceValue(s.findPatches)
	return s
}

// FromTemplate implements object.Traced.
func (s *source) FromTemplate() bool {
	return s.build.hasRendered && s.origin().rendered != nil && object.FromTemplate(s.origin().rendered)
}

// Expect implements object.Traced.
func (s *source) Expect(path object.Path) {
	if s.build.hasRendered && s.origin().rendered != nil {
		wanted, _ := manifest.Written(s.built).Follow(cmp.Or(path, "kind").Steps())
		object.Expect(s.origin().rendered.Source, pathOf(align(s.origin().value, wanted)))
	}
}

// match is how well a fragment accounts for a field.
type match struct {
	fragment
	trail []*yamltree.Node
	// depth counts the steps of the field's path that the fragment has.
	depth int
}

// Locate implements object.Source.
func (s *source) Locate(path object.Path) object.Position {
	wanted, whole := manifest.Written(s.built).Follow(cmp.Or(path, "kind").Steps())
	position, file := s.trace(wanted, whole && wanted[len(wanted)-1].IsScalar())
	position.Rendered = true
	if file != "" {
		position.Unwritable = s.build.isFetched(file)
		position.Shared = !folder.Holds(s.build.root.Dir, file) || s.build.options.Shared != nil && s.build.options.Shared(file)
	}
	if manifest.Confidential(wanted) {
		manifest.Conceal(&position, wanted)
	}
	return position
}

func (s *source) trace(wanted []*yamltree.Node, scalar bool) (position object.Position, file string) {
	leaf := wanted[len(wanted)-1]
	// A patch repeats these only to say what it patches.
	namesItem := leaf.Key == "name" && len(wanted) > 2 && (wanted[len(wanted)-2].Key == "" || wanted[len(wanted)-2].Key == "metadata")
	identifies := leaf.Key == "kind" || leaf.Key == "apiVersion" || namesItem
	var matches []match
	if base := s.origin().fragment; base.value != nil {
		trail := align(base.value, wanted)
		matches = append(matches, match{fragment: base, trail: trail, depth: len(trail)})
	}
	for i, layer := range s.origin().layers {
		if field := layer.sets(wanted); scalar && field != "" {
			if layer.kustomization != nil && layer.kustomization.generated == nil {
				file = layer.kustomization.File
			}
			return layer.source.Locate(field), file
		}
		for _, patch := range s.patches()[i] {
			for _, found := range patch.matches(wanted) {
				if scalar && !identifies && found.closeness(wanted) == same {
					return found.place(found.trail), found.file
				}
				matches = append(matches, found)
			}
		}
	}
	if len(matches) == 0 {
		return s.build.root.source.Locate("resources"), s.build.root.File
	}
	best := slices.MaxFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.closeness(wanted), b.closeness(wanted)))
	})
	if len(best.trail) == 1 && best.value.Get("kind") != nil {
		best.trail = append(best.trail, best.value.Get("kind"))
	}
	return best.place(best.trail), best.file
}

const (
	different = iota
	// renamed is a name before a prefix, suffix or hash was added.
	renamed
	same
)

func (m match) closeness(wanted []*yamltree.Node) int {
	if m.depth < len(wanted) {
		return different
	}
	return closeness(m.trail[len(m.trail)-1], wanted[len(wanted)-1])
}

func closeness(written, built *yamltree.Node) int {
	switch {
	case !written.IsScalar() || !built.IsScalar():
		return different
	case written.Value == built.Value:
		return same
	case written.Kind == yamltree.String && written.Value != "" && strings.Contains(built.Value, written.Value):
		return renamed
	default:
		return different
	}
}

// align follows a trail of the built object through written text, as far as it
// goes. Patches reorder lists, so items are matched by their merge keys.
func align(written *yamltree.Node, wanted []*yamltree.Node) []*yamltree.Node {
	trail := []*yamltree.Node{written}
	for i := 1; i < len(wanted); i++ {
		if wanted[i-1].Kind == yamltree.Sequence {
			written = alignItem(written, wanted[i-1], wanted[i])
		} else {
			written = written.Get(wanted[i].Key)
		}
		if written == nil {
			break
		}
		trail = append(trail, written)
	}
	return trail
}

func alignItem(written, list, item *yamltree.Node) *yamltree.Node {
	var key []string
	for _, name := range []string{"mountPath", "containerPort", "name", "port"} {
		if item.Get(name) != nil {
			key = []string{name}
			break
		}
	}
	candidates := written.Children()
	// Items may share a name, as those of valuesFrom do, and then the place tells them apart.
	index := slices.Index(list.Children(), item)
	if key != nil && index < len(candidates) && closeness(candidates[index].Get(key...), item.Get(key...)) == same {
		return candidates[index]
	}
	for _, degree := range []int{same, renamed} {
		for _, candidate := range candidates {
			if closeness(candidate.Get(key...), item.Get(key...)) == degree {
				return candidate
			}
		}
	}
	if key == nil && written.Is(yamltree.Sequence) && index < len(candidates) {
		return candidates[index]
	}
	return nil
}

// sets gives the field of the layer that sets the wanted value directly, or "".
func (l layer) sets(wanted []*yamltree.Node) object.Path {
	leaf := wanted[len(wanted)-1]
	switch {
	case leaf.Key == "image":
		for i, entry := range slices.Backward(l.fields.Children("images")) {
			if field, ok := setsImage(entry, leaf.Value); ok {
				return object.Path("images").Index(i) + field
			}
		}
	case leaf.Key == "replicas" && len(wanted) == 3:
		for i, entry := range l.fields.Children("replicas") {
			if entry.Text("count") == leaf.Value && strings.Contains(wanted[0].Text("metadata", "name"), entry.Text("name")) {
				return object.Path("replicas").Index(i).Child("count")
			}
		}
	case leaf.Key == "namespace" && len(wanted) == 3 && l.fields.Text("namespace") == leaf.Value:
		return "namespace"
	}
	return ""
}

func setsImage(entry *yamltree.Node, image string) (field object.Path, ok bool) {
	if entry.IsScalar() {
		return "", entry.Value == image || strings.HasSuffix(entry.Value, "="+image)
	}
	name, tag, digest := SplitImage(image)
	// newName may hold a tag of its own.
	newName, _, _ := SplitImage(cmp.Or(entry.Text("newName"), entry.Text("name")))
	if newName != name || cmp.Or(entry.Text("newTag"), tag) != tag || cmp.Or(entry.Text("digest"), digest) != digest {
		return "", false
	}
	for _, key := range []string{"digest", "newTag", "tagSuffix", "newName"} {
		if entry.Text(key) != "" {
			return object.Path("." + key), true
		}
	}
	return "", false
}
