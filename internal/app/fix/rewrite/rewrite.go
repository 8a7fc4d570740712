// Package rewrite changes one field of a YAML or JSON document, and keeps the
// rest of its text. Each new text is parsed, and is used only if it means the
// old one with that field changed.
package rewrite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
)

// Change sets or moves a field.
type Change struct {
	// Path leads down from the document's root. Missing parents are created,
	// and an index one past the end of a list appends to it.
	Path []string
	// Value is a string, unless Literal, which makes it YAML on one line.
	Value   string
	Literal bool
	// MoveTo, if set, is the field's new path.
	MoveTo []string
}

// The errors complete "not made, as ...".
var (
	errUnreadable = errors.New("the document does not parse as it is written")
	errShape      = errors.New("what is written around the field is not of the right type")
	errAnchor     = errors.New("a YAML anchor shares this text with other fields")
	errLayout     = errors.New("kcheck cannot edit YAML that is laid out like this")
)

// Document is a parsed text whose lines end in "\n".
type Document struct {
	Text string
	Root *yamltree.Node
	json bool
}

// Parse reads one document.
func Parse(text string) (*Document, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		if tree, failure := new(yamltree.Parser).JSON(text); failure == nil {
			return &Document{Text: text, Root: &tree.Root, json: true}, nil
		}
	}
	tree, failure := new(yamltree.Parser).YAML(strings.TrimSuffix(text, "\n") + "\n")
	if failure != nil {
		return nil, errUnreadable
	}
	return &Document{Text: text, Root: &tree.Root}, nil
}

// Apply makes a change. Where an anchor makes one text stand for several
// fields, it is edited only if others asks the same for each of them.
func (d *Document) Apply(change Change, others []Change) (*Document, error) {
	wanted, err := changed(d.Root, change)
	if err != nil || same(wanted, d.Root) {
		return d, err
	}
	texts := d.attempts(change)
	for i, attempt := range texts {
		edited, err := Parse(attempt)
		if err != nil || edited.json != d.json {
			continue
		}
		if same(edited.Root, wanted) || len(others) > 0 && same(edited.Root, d.withTwins(wanted, change, i, attempt, others)) {
			return edited, nil
		}
	}
	if d.shared(change.Path) || d.shared(change.MoveTo) {
		return d, errAnchor
	}
	return d, errLayout
}

// attempts lists the texts that may make a change, the neatest first.
func (d *Document) attempts(change Change) []string {
	if change.MoveTo != nil {
		return d.move(change.Path, change.MoveTo)
	}
	return d.set(change.Path, newValue(change), "")
}

// withTwins also makes the other changes that come to the same text.
func (d *Document) withTwins(wanted *yamltree.Node, change Change, i int, text string, others []Change) *yamltree.Node {
	if !d.shared(change.Path) {
		return wanted
	}
	for _, other := range others {
		if texts := d.attempts(other); i < len(texts) && texts[i] == text {
			if both, err := changed(wanted, other); err == nil {
				wanted = both
			}
		}
	}
	return wanted
}

// shared reports whether the last written node of a path is reached twice.
func (d *Document) shared(path []string) bool {
	trail := Walk(d.Root, path)
	last := trail[len(trail)-1]
	return d.Root.Any(func(node *yamltree.Node) bool {
		return node != last && node.Kind == last.Kind && node.Offset == last.Offset && node.Offset != yamltree.Nowhere
	})
}

// Walk gives the nodes on a path, from root to the last that is written.
func Walk(root *yamltree.Node, path []string) []*yamltree.Node {
	trail := []*yamltree.Node{root}
	for _, step := range path {
		if root = root.Step(step); root == nil {
			break
		}
		trail = append(trail, root)
	}
	return trail
}

// At gives the node at the end of a path, or nil.
func At(root *yamltree.Node, path []string) *yamltree.Node {
	if trail := Walk(root, path); len(trail) > len(path) {
		return trail[len(path)]
	}
	return nil
}

// changed gives what the document should mean after a change.
func changed(root *yamltree.Node, change Change) (*yamltree.Node, error) {
	if change.MoveTo == nil {
		value := newValue(change)
		if value.node == nil {
			return nil, errShape
		}
		return with(root, change.Path, value.node)
	}
	moved, there := At(root, change.Path), At(root, change.MoveTo)
	switch {
	case moved == nil && there != nil:
		return root, nil // It went with a field that shares its text.
	case moved == nil || moved.KeyOffset == yamltree.Nowhere:
		return nil, errShape
	case there != nil:
		return nil, fmt.Errorf("%s is set there already: merge the two by hand", change.MoveTo[len(change.MoveTo)-1])
	}
	return with(without(root, change.Path), change.MoveTo, moved)
}

func isIndex(step string) bool { return step != "" && strings.Trim(step, "0123456789") == "" }

// with gives a copy that has a value at the end of a path.
func with(node *yamltree.Node, path []string, value *yamltree.Node) (*yamltree.Node, error) {
	if len(path) == 0 {
		return value, nil
	}
	step, kind := path[0], yamltree.Mapping
	old := node.Step(step)
	if isIndex(step) && (old == nil || node.Kind == yamltree.Sequence) {
		kind = yamltree.Sequence
	}
	parent := yamltree.Node{Kind: kind}
	if node != nil {
		parent.Items = slices.Clone(node.Items)
	}
	if node != nil && node.Kind != yamltree.Null && node.Kind != kind || old == nil && kind == yamltree.Sequence && step != fmt.Sprint(len(parent.Items)) {
		return nil, errShape
	}
	below, err := with(old, path[1:], value)
	if err != nil {
		return nil, err
	}
	child := *below
	if child.Key = ""; kind == yamltree.Mapping {
		child.Key = step
	}
	if old == nil {
		parent.Items = append(parent.Items, child)
	} else {
		parent.Items[slices.Index(node.Children(), old)] = child
	}
	return &parent, nil
}

// without gives a copy that lacks a field that is written.
func without(node *yamltree.Node, path []string) *yamltree.Node {
	parent, i := *node, slices.Index(node.Children(), node.Step(path[0]))
	if parent.Items = slices.Clone(node.Items); len(path) == 1 {
		parent.Items = slices.Delete(parent.Items, i, i+1)
	} else {
		parent.Items[i] = *without(&node.Items[i], path[1:])
	}
	return &parent
}

// same compares meanings, in which the order of keys is nothing.
func same(a, b *yamltree.Node) bool {
	if b == nil || a.Kind != b.Kind || a.Value != b.Value || len(a.Items) != len(b.Items) {
		return false
	}
	for i := range a.Items {
		other := &b.Items[i]
		if other.Key != a.Items[i].Key {
			other = b.Get(a.Items[i].Key)
		}
		if !same(&a.Items[i], other) {
			return false
		}
	}
	return true
}
