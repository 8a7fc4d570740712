package manifest

import (
	"slices"
	"sort"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// view is a parsed document.
type view struct {
	*Document
	yamltree.Tree

	once       sync.Once
	lineStarts []int
	ascii      bool
	sensitive  bool
}

func (v *view) index() {
	v.once.Do(func() {
		v.lineStarts = slices.Grow(v.lineStarts, strings.Count(v.written, "\n")+1)
		start := 0
		for line := range strings.Lines(v.written) {
			v.lineStarts = append(v.lineStarts, start)
			start += len(line)
		}
		v.ascii = utf8.RuneCountInString(v.written) == len(v.written)
		v.sensitive = v.Root.Any(mayHoldSecret)
	})
}

func (v *view) locate(item []string, path object.Path) object.Position {
	trail, _ := v.Root.Follow(item)
	top := trail[len(trail)-1]
	below, _ := top.Follow(path.Steps())
	if kind := top.Get("kind"); len(below) == 1 && kind != nil {
		below = append(below, kind)
	}
	if len(item) == 0 {
		return v.place(below, false)
	}
	return v.place(append(trail, below[1:]...), false)
}

// place points at the value that ends the trail if it is a scalar and no key is
// asked for, and else at its key.
func (v *view) place(trail []*yamltree.Node, atKey bool) object.Position {
	for ; len(trail) > 0; trail, atKey = trail[:len(trail)-1], true {
		node := trail[len(trail)-1]
		offset, value := node.KeyOffset, node.Key
		if offset == yamltree.Nowhere || !atKey && node.IsScalar() && node.Offset != yamltree.Nowhere {
			offset, value = node.Offset, node.Value
			if node.Kind == yamltree.Mapping && len(node.Items) > 0 {
				offset, value = node.Items[0].KeyOffset, node.Items[0].Key
			}
		}
		if offset == yamltree.Nowhere {
			continue
		}
		start, end := yamltree.Extent(v.text, int(offset), value)
		position := v.span(start, end)
		if node.Kind == yamltree.Number && offset == node.Offset {
			position.Number = v.text[start:end]
		}
		if v.sensitive && !v.safeToShow(trail, position.Text) {
			Conceal(&position, trail)
		}
		return position
	}
	return object.Position{File: v.file, Line: v.line, Column: v.column}
}

// span gives the position of some bytes of the parsed text. Its Text may hold
// anything.
func (v *view) span(start, end int) object.Position {
	const longestExcerpt = 2000
	v.index()
	start, end = min(v.writtenOffset(start, false), len(v.written)-1), v.writtenOffset(end, true)
	row := sort.SearchInts(v.lineStarts, start+1) - 1
	lineStart, lineEnd := v.lineStarts[row], len(v.written)
	if row+1 < len(v.lineStarts) {
		lineEnd = v.lineStarts[row+1]
	}
	line, ended := strings.CutSuffix(v.written[lineStart:lineEnd], "\n")
	end = max(start, min(end, lineStart+len(line)))
	position := object.Position{File: v.file, Line: v.line + row, Column: 1}
	if row == 0 {
		position.Column = v.column
	}
	// JSON documents may share a line, and the other may be a Secret.
	if ended && position.Column == 1 && len(line) <= longestExcerpt {
		position.Text = line
	}
	position.Column += v.width(lineStart, start)
	position.EndColumn = position.Column + max(1, v.width(start, end))
	return position
}

func (v *view) width(start, end int) int {
	if v.ascii {
		return end - start
	}
	return utf8.RuneCountInString(v.written[start:end])
}

// spelling gives a number or boolean as its author wrote it: 0755, not 493.
func (v *view) spelling(node *yamltree.Node) string {
	if node.Offset == yamltree.Nowhere {
		return node.Value
	}
	start, end := yamltree.Extent(v.text, int(node.Offset), node.Value)
	return v.text[start:end]
}

// locator holds the document that it was last asked about, in memory that the
// next one reuses. Findings are located object by object, so each is parsed once.
type locator struct {
	parser yamltree.Parser
	view   view
}

var locators = sync.Pool{New: func() any { return new(locator) }}

func (d *Document) locate(item []string, path object.Path) object.Position {
	if len(d.text) > slowToParse {
		return d.view().locate(item, path)
	}
	l, _ := locators.Get().(*locator)
	defer locators.Put(l)
	if l.view.Document != d {
		l.parser.Recycle()
		tree, _ := d.parse(&l.parser)
		l.view = view{Document: d, Tree: tree, lineStarts: l.view.lineStarts[:0]}
	}
	return l.view.locate(item, path)
}
