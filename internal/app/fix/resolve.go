package fix

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kcheck-dev/kcheck/internal/app/fix/rewrite"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var errVariable = errors.New("its value comes from a variable")

// place is where an edit is made.
type place struct {
	piece    *piece
	position object.Position
	caveat   string
}

// resolve turns an edit of an object into a change of its source.
func (r *round) resolve(f *check.Finding, edit check.Edit) (place, rewrite.Change, error) {
	if f.Object == nil || f.Object.Source == nil {
		return place{}, rewrite.Change{}, errNoFile
	}
	document, above := manifest.Origin(f.Object.Source)
	if document == nil {
		return r.resolveRendered(f, edit)
	}
	at := place{position: f.Position}
	if edit.Field != f.Field {
		at.position = f.Object.Source.Locate(edit.Field)
	}
	var err error
	if at.piece, err = r.pieceOf(document, at.position); err != nil {
		return at, rewrite.Change{}, err
	}
	written := rewrite.At(at.piece.before.Root, above)
	change := rewrite.Change{Path: slices.Concat(above, stepsIn(written, edit.Field)), Value: edit.Value, Literal: edit.Literal}
	if edit.MoveTo != "" {
		change.MoveTo = slices.Concat(above, stepsIn(written, edit.MoveTo))
	} else if node := rewrite.At(at.piece.before.Root, change.Path); node.IsScalar() && strings.Contains(node.Value, "$") {
		if read := rewrite.At(document.Value(), change.Path); read == nil || read.Value != node.Value {
			change.Value, err = aroundVariable(node, read, edit.Value)
		}
	}
	return at, change, err
}

// pieceOf finds a document that the check read in the file as it is now.
func (r *round) pieceOf(read *manifest.Document, position object.Position) (*piece, error) {
	f, err := r.open(position)
	if err != nil {
		return nil, err
	}
	line, column := read.Start()
	p, err := r.piece(f, documentAt(f.documents(), line, column))
	if err != nil || p.matched == read {
		return p, err
	}
	if p.before.Text != read.Text() && legible(p.before.Text) != legible(read.Text()) {
		return nil, errStale
	}
	p.matched = read
	return p, nil
}

// legible drops what stands for bytes that are not UTF-8.
func legible(text string) string {
	return strings.Map(func(r rune) rune {
		if r == utf8.RuneError || isStray(r) {
			return -1
		}
		return r
	}, text)
}

// stepsIn splits a path, keeping whole the written keys that hold dots.
func stepsIn(root *yamltree.Node, path object.Path) []string {
	steps := path.Steps()
	if trail, whole := root.Follow(steps); whole && rewrite.At(root, steps) == nil {
		return stepsOf(trail)
	}
	return steps
}

func stepsOf(trail []*yamltree.Node) []string {
	steps := make([]string, len(trail)-1)
	for i, node := range trail[1:] {
		if steps[i] = node.Key; trail[i].Kind == yamltree.Sequence {
			steps[i] = strconv.Itoa(slices.Index(trail[i].Children(), node))
		}
	}
	return steps
}

// aroundVariable changes the end of a value such as ${REGISTRY}/web:1.0, if
// that is all that differs.
func aroundVariable(written, read *yamltree.Node, wanted string) (string, error) {
	if read == nil {
		return "", errVariable
	}
	for cut := len(read.Value) - 1; cut > 0; cut-- {
		if strings.IndexByte(":/@", read.Value[cut]) >= 0 && strings.HasPrefix(wanted, read.Value[:cut+1]) {
			if head, ok := strings.CutSuffix(written.Value, read.Value[cut:]); ok {
				return head + wanted[cut:], nil
			}
		}
	}
	return "", errVariable
}
