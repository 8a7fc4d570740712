package manifest

import (
	"strings"
	"sync"
	"weak"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

type format uint8

const (
	yamlFormat format = iota
	jsonFormat
	// badSeparator is a "---" line with more than a comment after it.
	badSeparator
)

// Document is the text of one YAML or JSON document. It is an object.Source.
type Document struct {
	file string
	// text is what is parsed: written, with the edits made.
	text, written string
	edits         []edit
	line, column  int
	format        format
	// encoded means that a JSON encoder wrote it, so that it is valid.
	encoded bool

	// A tree is several times the size of its text, and most are never asked
	// for, so it is parsed again on demand and left to the collector.
	mutex  sync.Mutex
	recent weak.Pointer[view]
	kept   *view
}

func (d *Document) parse(parser *yamltree.Parser) (yamltree.Tree, *yamltree.SyntaxError) {
	switch d.format {
	case jsonFormat:
		if d.encoded {
			return parser.ValidJSON(d.text)
		}
		return parser.JSON(d.text)
	case badSeparator:
		return yamltree.Tree{}, &yamltree.SyntaxError{Reason: reasonSeparator}
	default:
		tree, failure := parser.YAML(d.text)
		if failure != nil && !failure.Limit && looksLikeJSON(d.text) {
			return parser.JSON(d.text)
		}
		return tree, failure
	}
}

func looksLikeJSON(text string) bool {
	rest, ok := strings.CutPrefix(strings.TrimSpace(text), "{")
	return ok && strings.HasPrefix(strings.TrimSpace(rest), `"`)
}

// The tree of a longer document is kept.
const slowToParse = 16 << 10

func (d *Document) view() *view {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.kept != nil {
		return d.kept
	}
	if recent := d.recent.Value(); recent != nil {
		return recent
	}
	tree, _ := d.parse(new(yamltree.Parser))
	parsed := &view{Document: d, Tree: tree}
	if len(d.text) > slowToParse {
		d.kept = parsed
	} else {
		d.recent = weak.Make(parsed)
	}
	return parsed
}

// Value gives the document's value, which is null if it does not parse. The
// caller must not change it.
func (d *Document) Value() *yamltree.Node { return &d.view().Root }

// Text gives the document as it was written, with "\n" for line breaks.
func (d *Document) Text() string { return d.written }

// Locate implements object.Source.
func (d *Document) Locate(path object.Path) object.Position {
	return d.locate(nil, path)
}

// Place gives the position of the last of a trail of nodes, which leads down
// from Value.
func (d *Document) Place(trail []*yamltree.Node) object.Position {
	return d.view().place(trail, false)
}

// Embedded gives the documents inside a string that is written after "|", such
// as an inline patch, with their positions in this file. It gives nil for a
// string that is written in any other way.
func (d *Document) Embedded(node *yamltree.Node) []*Document {
	if node.Offset == yamltree.Nowhere || d.text[node.Offset] != '|' {
		return nil
	}
	header := d.view().span(int(node.Offset), int(node.Offset))
	lines := strings.SplitAfter(d.text[node.Offset:], "\n")[1:]
	lines = lines[:min(len(lines), strings.Count(strings.TrimSuffix(node.Value, "\n"), "\n")+1)]
	for i, line := range lines {
		if strings.TrimSpace(line) == "---" {
			lines[i] = "---\n"
		}
	}
	s := splitter{name: d.file, text: strings.Join(lines, ""), line: header.Line + 1, column: 1}
	s.splitYAML()
	return s.documents
}

// Fault says why the document does not parse, if it does not.
func (d *Document) Fault() (object.Problem, bool) {
	_, failure := d.parse(new(yamltree.Parser))
	if failure == nil {
		return object.Problem{}, false
	}
	return (&view{Document: d}).syntaxProblem(failure), true
}

// listItem is the source of an object inside a List.
type listItem struct {
	document *Document
	steps    []string
}

func (i *listItem) Locate(path object.Path) object.Position {
	return i.document.locate(i.steps, path)
}

// Written gives the text of an object that Read made, as a tree, or nil.
func Written(source object.Source) *yamltree.Node {
	switch source := source.(type) {
	case *Document:
		return source.Value()
	case *listItem:
		trail, _ := source.document.Value().Follow(source.steps)
		return trail[len(trail)-1]
	default:
		return nil
	}
}

// PlaceProblems moves the problems of rendered objects to the sources that they now have.
func PlaceProblems(objects []*object.Object) {
	for _, o := range objects {
		for _, problem := range o.Problems {
			object.Expect(o.Source, problem.Field)
		}
	}
	for _, o := range objects {
		for i := range o.Problems {
			o.Problems[i].Position = o.Source.Locate(o.Problems[i].Field)
		}
	}
}
