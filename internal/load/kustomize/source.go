package kustomize

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/resource"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// source traces a built object. kustomize records only the file that an object
// began in, so the line that set a field is found by going back through the
// layers until one has written the value that came out.
type source struct {
	build  *build
	built  object.Source
	file   string
	layers []layer
	base   func() fragment
	// patches holds, for each layer, those that apply, the last applied first.
	patches func() [][]patch
}

// layer is a kustomization, or the part of a custom resource that acts as one.
type layer struct {
	fields *yamltree.Node
	source object.Source
	// kustomization is nil for a custom resource.
	kustomization *Kustomization
}

func (k *Kustomization) layer() layer {
	return layer{fields: k.document.Value(), source: k.document, kustomization: k}
}

// fragment is text with the form of an object, or of part of one.
type fragment struct {
	value *yamltree.Node
	// place gives the position of a trail that starts at value.
	place func(trail []*yamltree.Node) object.Position
	// file is empty if the text is not in a kustomization's files.
	file string
}

func newSource(b *build, o *object.Object, origin *resource.Origin) *source {
	s := &source{build: b, built: o.Source, file: b.originFile(origin)}
	if override := b.options.Override; override != nil {
		s.layers = append(s.layers, layer{fields: override.Fields, source: override.Source})
	}
	owners := b.Owners(s.file)
	for _, k := range b.closure() {
		if k.Component || slices.ContainsFunc(k.Closure(), func(k *Kustomization) bool { return slices.Contains(owners, k) }) {
			s.layers = append(s.layers, k.layer())
		}
	}
	s.base, s.patches = sync.OnceValue(s.findBase), sync.OnceValue(s.findPatches)
	return s
}

// findBase picks the object, or the generator, in the file of origin.
func (s *source) findBase() fragment {
	built := manifest.Written(s.built)
	kind, name := built.Text("kind"), built.Text("metadata", "name")
	best, bestScore := fragment{}, -1
	consider := func(document *manifest.Document, above []*yamltree.Node, value *yamltree.Node, writtenName string) {
		score := 0
		if strings.Contains(name, writtenName) {
			score = 2 * len(writtenName)
		}
		if value.Text("metadata", "namespace") == built.Text("metadata", "namespace") {
			score++
		}
		if score > bestScore {
			bestScore, best = score, fragment{value: value, file: s.file, place: func(trail []*yamltree.Node) object.Position {
				return document.Place(slices.Concat(above, trail))
			}}
		}
	}
	generator := map[string]string{"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}[kind]
	for _, document := range s.build.documents(s.file) {
		root := document.Value()
		if root.Text("kind") == kind || root.Text("kind") == kind+"Generator" {
			consider(document, nil, root, root.Text("metadata", "name"))
		}
		for _, item := range root.Children("items") {
			if cmp.Or(item.Text("kind"), kind) == kind {
				consider(document, []*yamltree.Node{root, root.Get("items")}, item, item.Text("metadata", "name"))
			}
		}
		for _, item := range root.Children(generator) {
			consider(document, []*yamltree.Node{root, root.Get(generator)}, item, item.Text("name"))
		}
	}
	return best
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
		position.Shared = !folder.Holds(s.build.root.Dir, file) || s.build.options.Shared != nil && s.build.options.Shared(file)
	}
	if manifest.Confidential(wanted) {
		position.Text = ""
	}
	return position
}

func (s *source) trace(wanted []*yamltree.Node, scalar bool) (position object.Position, file string) {
	leaf := wanted[len(wanted)-1]
	// A patch repeats these only to say what it patches.
	identifies := leaf.Key == "kind" || leaf.Key == "apiVersion" || leaf.Key == "name" && len(wanted) > 2 && (wanted[len(wanted)-2].Key == "" || wanted[len(wanted)-2].Key == "metadata")
	var matches []match
	if base := s.base(); base.value != nil {
		trail := align(base.value, wanted)
		matches = append(matches, match{fragment: base, trail: trail, depth: len(trail)})
	}
	for i, layer := range s.layers {
		if field := layer.sets(wanted); scalar && field != "" {
			if layer.kustomization != nil {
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
		return s.build.root.document.Locate("resources"), s.build.root.File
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
	for _, degree := range []int{same, renamed} {
		for _, candidate := range candidates {
			if closeness(candidate.Get(key...), item.Get(key...)) == degree {
				return candidate
			}
		}
	}
	if index := slices.Index(list.Children(), item); key == nil && written.Is(yamltree.Sequence) && index < len(candidates) {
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
	name, tag, digest := splitImage(image)
	// newName may hold a tag of its own.
	newName, _, _ := splitImage(cmp.Or(entry.Text("newName"), entry.Text("name")))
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
