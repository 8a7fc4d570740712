package kustomize

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// patch is a strategic merge patch, or a list of JSON patch operations.
type patch struct {
	fragment
	// field is the entry that names the patch, and target its selector, if any.
	field  object.Path
	target *yamltree.Node
	// kind and name are the target's patterns. They are nil if they do not compile.
	kind, name *regexp.Regexp
}

// patchesOf lists a layer's patches in the order that kustomize applies them.
func (t *Tree) patchesOf(l layer) []patch {
	var patches []patch
	for _, name := range []string{"patchesStrategicMerge", "patches", "patchesJson6902"} {
		for i, entry := range l.fields.Children(name) {
			field := object.Path(name).Index(i)
			for _, text := range t.patchText(l, field, entry) {
				p := patch{fragment: text, field: field, target: entry.Get("target")}
				if p.target != nil {
					p.kind, _ = regexp.Compile("^(?:" + cmp.Or(p.target.Text("kind"), ".*") + ")$")
					p.name, _ = regexp.Compile("^(?:" + cmp.Or(p.target.Text("name"), ".*") + ")$")
				}
				patches = append(patches, p)
			}
		}
	}
	return patches
}

func (t *Tree) patchText(l layer, field object.Path, entry *yamltree.Node) []fragment {
	path, inline := entry.Text("path"), entry.Get("patch")
	if entry.IsScalar() && isInline(entry.Value) {
		inline = entry
	} else if entry.IsScalar() {
		path = entry.Value
	}
	var file string
	var documents []*manifest.Document
	if k := l.kustomization; k != nil && path != "" {
		file = filepath.Join(k.Dir, path)
		documents = t.documents(file)
	} else if k != nil && inline.IsScalar() {
		file, documents = k.File, k.document.Embedded(inline)
	}
	var fragments []fragment
	for _, document := range documents {
		fragments = append(fragments, fragment{value: document.Value(), place: document.Place, file: file})
	}
	if documents == nil && inline.IsScalar() {
		// The lines of the patch are not lines of a file.
		whole := func([]*yamltree.Node) object.Position { return l.source.Locate(field.Child("patch")) }
		for _, document := range manifest.Documents("", []byte(inline.Value)) {
			fragments = append(fragments, fragment{value: document.Value(), place: whole, file: file})
		}
	}
	return fragments
}

func (s *source) findPatches() [][]patch {
	built := manifest.Written(s.built)
	// The names that the object has on its way out through the layers.
	names, layers := []string{built.Text("metadata", "name"), s.origin().name}, s.origin().layers
	found := make([][]patch, len(layers))
	for i, l := range slices.Backward(layers) {
		names = append(names, l.fields.Text("namePrefix")+names[1]+l.fields.Text("nameSuffix"))
		names[1], names[len(names)-1] = names[len(names)-1], names[1]
		for _, p := range slices.Backward(l.patches()) {
			if p.selects(built, names) {
				found[i] = append(found[i], p)
			}
		}
	}
	return found
}

func (p patch) selects(built *yamltree.Node, names []string) bool {
	if p.target == nil {
		return p.value.Text("kind") == built.Text("kind") && slices.Contains(names, p.value.Text("metadata", "name"))
	}
	selected := func(key, field string) bool {
		set := labels.Set{}
		for _, entry := range built.Children("metadata", field) {
			set[entry.Key] = entry.Value
		}
		selector, err := labels.Parse(p.target.Text(key))
		return err == nil && selector.Matches(set)
	}
	named := p.kind != nil && p.name != nil && p.kind.MatchString(built.Text("kind")) && slices.ContainsFunc(names, p.name.MatchString)
	return named && selected("labelSelector", "labels") && selected("annotationSelector", "annotations")
}

// matches gives the parts of the patch that lie on the wanted trail.
func (p patch) matches(wanted []*yamltree.Node) []match {
	if !p.value.Is(yamltree.Sequence) {
		trail := align(p.value, wanted)
		return []match{{fragment: p.fragment, trail: trail, depth: len(trail)}}
	}
	var found []match
	for _, operation := range slices.Backward(p.value.Children()) {
		steps, value := strings.Split(operation.Text("path"), "/"), operation.Get("value")
		if value == nil || operation.Text("op") == "test" || !leadsAlong(steps, value, wanted) {
			continue
		}
		below := align(value, wanted[len(steps)-1:])
		found = append(found, match{fragment: p.fragment, trail: append([]*yamltree.Node{p.value, operation}, below...), depth: len(steps) - 1 + len(below)})
	}
	return found
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// leadsAlong reports whether an operation's JSON pointer, split at its slashes,
// follows the wanted trail.
func leadsAlong(steps []string, value *yamltree.Node, wanted []*yamltree.Node) bool {
	if len(steps) > len(wanted) {
		return false
	}
	for i := 1; i < len(steps); i++ {
		parent, node := wanted[i-1], wanted[i]
		switch {
		case parent.Kind != yamltree.Sequence:
			if pointerEscapes.Replace(steps[i]) != node.Key {
				return false
			}
		case i == len(steps)-1 && (value.IsScalar() || value.Get("name") != nil):
			// Later patches may have moved the item that this one added.
			if closeness(value, node) == different && closeness(value.Get("name"), node.Get("name")) == different {
				return false
			}
		case steps[i] != "-" && steps[i] != strconv.Itoa(slices.Index(parent.Children(), node)):
			return false
		}
	}
	return true
}
