package fix

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/app/fix/rewrite"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var (
	errUntraced = errors.New("kcheck cannot tell which line sets it")
	errComposed = errors.New("its value is put together from several places")
	errHelmType = errors.New("the Helm template decides its type: add \"| quote\" there")
)

// trail is the nodes from a root down to one of them.
type trail = []*yamltree.Node

func last(t trail) *yamltree.Node { return t[len(t)-1] }

// resolveRendered follows an edit back to what kustomize or Helm read.
func (r *round) resolveRendered(f *check.Finding, edit check.Edit) (place, rewrite.Change, error) {
	tree, failure := new(yamltree.Parser).JSON(string(f.Object.JSON))
	if failure != nil {
		return place{}, rewrite.Change{}, errUntraced
	}
	steps := stepsIn(&tree.Root, edit.Field)
	built := rewrite.Walk(&tree.Root, steps)
	missing, position := steps[len(built)-1:], f.Position
	if edit.Field != f.Field {
		position = f.Object.Source.Locate(edit.Field)
	}
	switch {
	case edit.MoveTo != "" && len(missing) > 0:
		return place{}, rewrite.Change{}, errUntraced
	case edit.MoveTo != "":
		return r.moveRendered(position, built, edit.MoveTo.Steps())
	case len(missing) == 0 && last(built).IsScalar():
		return r.setRendered(position, built, edit)
	}
	// An overlay's own patch is a better home for a new field than the base.
	at, written, err := r.counterpart(position, built)
	if near, other, failure := r.counterpart(f.Position, built); failure == nil && (err != nil || !near.position.Shared) {
		at, written, err = near, other, nil
	}
	if err != nil {
		return at, rewrite.Change{}, err
	}
	missing, err = translate(last(written), last(built), missing)
	return at, rewrite.Change{Path: append(stepsOf(written), missing...), Value: edit.Value, Literal: edit.Literal}, err
}

// writtenAt gives the nodes whose key or value starts at a position. There may
// be several, through aliases.
func (r *round) writtenAt(position object.Position) (place, []trail, error) {
	at := place{position: position}
	f, err := r.open(position)
	if err != nil {
		return at, nil, err
	}
	if at.piece, err = r.piece(f, documentAt(f.documents(), position.Line, position.Column)); err != nil {
		return at, nil, err
	}
	offset := f.offset(position.Line, position.Column)
	if found := at.piece.trailsAt(offset); len(found) > 0 {
		return at, found, nil
	}
	for _, node := range inlineTexts(at.piece.document.Value()) {
		if patch := documentAt(at.piece.document.Embedded(node), position.Line, position.Column); patch != nil {
			if p, err := r.piece(f, patch); err == nil && len(p.trailsAt(offset)) > 0 {
				at.piece = p
				return at, p.trailsAt(offset), nil
			}
		}
	}
	return at, nil, errUntraced
}

func inlineTexts(root *yamltree.Node) (found []*yamltree.Node) {
	root.Any(func(node *yamltree.Node) bool {
		if node.Kind == yamltree.String && strings.Contains(node.Value, "\n") {
			found = append(found, node)
		}
		return false
	})
	return found
}

func (p *piece) trailsAt(offset int) []trail { return slices.Clone(p.byOffset()[offset]) }

func (p *piece) indexOffsets() map[int][]trail {
	trails := map[int][]trail{}
	start := func(at int32, value string) int {
		if at == yamltree.Nowhere {
			return yamltree.Nowhere
		}
		start, _ := yamltree.Extent(p.before.Text, int(at), value)
		return p.start + start
	}
	visit(trail{p.before.Root}, func(t trail) {
		node := last(t)
		for _, offset := range slices.Compact([]int{start(node.KeyOffset, node.Key), start(node.Offset, node.Value)}) {
			trails[offset] = append(trails[offset], slices.Clone(t))
		}
	})
	return trails
}

func visit(t trail, each func(trail)) {
	each(t)
	for _, child := range last(t).Children() {
		visit(append(t, child), each)
	}
}

// counterpart finds, at or above a position, the text of a built node.
func (r *round) counterpart(position object.Position, built trail) (place, trail, error) {
	at, found, err := r.writtenAt(position)
	for _, written := range found {
		for ; len(written) > 0; written = written[:len(written)-1] {
			if !agrees(written, built) {
				continue
			}
			name := written[0].Text("metadata", "name")
			if written[0].Get("items") == nil && (name == "" || !strings.Contains(built[0].Text("metadata", "name"), name)) {
				at.caveat = "in a patch, which may apply to other objects too"
			}
			return at, written, nil
		}
	}
	return at, nil, cmp.Or(err, errUntraced)
}

// agrees reports whether a trail in a base or patch stands for a built one.
func agrees(written, built trail) bool {
	w, b := last(written), last(built)
	switch {
	case len(written) == 3 && written[0].Kind == yamltree.Sequence && w.Key == "value":
		return w.Kind == b.Kind && strings.Count(written[1].Text("path"), "/") == len(built)-1
	case len(built) == 1:
		return w.Text("kind") == b.Text("kind")
	case len(written) == 1, w.Key != b.Key, w.Kind != b.Kind, w.Key == "" && !strings.Contains(b.Text("name"), w.Text("name")):
		return false
	}
	return agrees(written[:len(written)-1], built[:len(built)-1])
}

// translate gives steps below a built node the indexes of the written one.
func translate(written, built *yamltree.Node, steps []string) ([]string, error) {
	steps = slices.Clone(steps)
	for i, step := range steps {
		item := built.Step(step)
		if items := written.Children(); built.Is(yamltree.Sequence) {
			index := len(items)
			if item != nil {
				index = slices.IndexFunc(items, func(n *yamltree.Node) bool { return n.Text("name") == item.Text("name") && n.Text("name") != "" })
			}
			if steps[i] = strconv.Itoa(index); index < 0 {
				return nil, errUntraced
			}
		}
		written, built = written.Step(steps[i]), item
	}
	return steps, nil
}

func (r *round) moveRendered(position object.Position, built trail, to []string) (place, rewrite.Change, error) {
	at, found, err := r.writtenAt(position)
	depth := min(sharedSteps(stepsOf(built), to), len(built)-2)
	up := len(built) - 1 - depth
	for _, written := range found {
		if last(written).Key != last(built).Key || len(written) <= up {
			continue
		}
		// Helm may copy a map from anywhere in its values, so a new name is all that it can get.
		home := written[:len(written)-up]
		if renamed := up == 1 && len(to) == depth+1; renamed || agrees(home, built[:depth+1]) {
			below, err := translate(last(home), built[depth], to[depth:])
			return at, rewrite.Change{Path: stepsOf(written), MoveTo: append(stepsOf(home), below...)}, err
		}
	}
	return at, rewrite.Change{}, cmp.Or(err, errUntraced)
}

// The keys by which kustomize's images, and most charts, give parts of an image's name.
var imageParts = []string{"newTag", "newName", "tag", "repository", "registry"}

func (r *round) setRendered(position object.Position, built trail, edit check.Edit) (place, rewrite.Change, error) {
	at, found, err := r.writtenAt(position)
	found = slices.DeleteFunc(found, func(t trail) bool { return len(t) < 2 || !last(t).IsScalar() })
	if len(found) == 0 {
		return at, rewrite.Change{}, cmp.Or(err, errUntraced)
	}
	written := found[max(0, slices.IndexFunc(found, func(t trail) bool { return agrees(t, built) }))]
	node, old := last(written), last(built)
	change := rewrite.Change{Path: stepsOf(written), Value: edit.Value, Literal: edit.Literal}
	quoting := edit.Value == old.Value && !edit.Literal
	switch {
	case position.Value != nil && position.Value.Became != "" && edit.Value == position.Value.Meant:
		change.Value = position.Number
		return at, change, nil
	case quoting && position.Via != nil && (node.Kind == yamltree.String || position.Via.Text != "" && !strings.Contains(position.Via.Text, "toYaml")):
		return at, change, errHelmType
	case quoting && node.Kind != yamltree.String && node.Value == old.Value:
		// Rendering has turned "yes" into true, and 0755 into 493.
		start, end := yamltree.Extent(at.piece.before.Text, int(node.Offset), node.Value)
		change.Value = at.piece.before.Text[start:end]
		return at, change, nil
	case node.Value == old.Value:
		return at, change, nil
	}
	parent, candidates := written[len(written)-2], []*yamltree.Node{node}
	for _, key := range imageParts {
		if sibling := parent.Get(key); sibling.IsScalar() && old.Key == "image" {
			candidates = append(candidates, sibling)
		}
	}
	for _, candidate := range candidates {
		if part, ok := newPart(candidate.Value, old.Value, edit.Value); ok && !edit.Literal {
			change.Path, change.Value = stepsOf(slices.Concat(written[:len(written)-1], trail{candidate})), part
			return at, change, nil
		}
	}
	return at, change, errComposed
}

// newPart gives what one part of a value must become for the whole to be as wanted.
func newPart(part, whole, wanted string) (string, bool) {
	for end := len(whole); part != ""; {
		start := strings.LastIndex(whole[:end], part)
		if start < 0 {
			break
		}
		if rest, ok := strings.CutPrefix(wanted, whole[:start]); ok {
			if rest, ok = strings.CutSuffix(rest, whole[start+len(part):]); ok && rest != "" {
				return rest, true
			}
		}
		end = start + len(part) - 1
	}
	return "", false
}
