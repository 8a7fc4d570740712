package rewrite

import (
	"encoding/json"
	"strings"
	"time"
	"unicode"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
)

// value is what is to be written at the end of a path.
type value struct {
	node *yamltree.Node
	// spelling, if set, is how it is written on one line.
	spelling string
	// lines, if set, are its whole block entry, key and comments too, at column 0.
	lines string
}

func newValue(change Change) value {
	if !change.Literal {
		return value{node: &yamltree.Node{Kind: yamltree.String, Value: change.Value}}
	}
	tree, _ := new(yamltree.Parser).YAML("value: " + change.Value + "\n")
	return value{node: tree.Root.Get("value"), spelling: change.Value}
}

func toJSON(node *yamltree.Node) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(node.Interface()) // A node is always JSON.
	return strings.TrimSuffix(text.String(), "\n")
}

// spell writes a string in the quotes that are asked for, or else bare if every
// reader takes it for that string.
func (d *Document) spell(text string, quote byte) string {
	node := &yamltree.Node{Kind: yamltree.String, Value: text}
	switch {
	case d.json || quote == '"' || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return toJSON(node)
	case quote == '\'':
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	tree, _ := new(yamltree.Parser).YAML("value: [" + text + "]\n")
	// kustomize reads a date as a time, where kubectl does not.
	if _, err := time.Parse(time.DateOnly, text); err == nil || !same(node, tree.Root.Get("value").Step("0")) {
		return toJSON(node)
	}
	return text
}

// inline writes a value, below the missing parents of a path, in flow style.
func (d *Document) inline(path []string, v value) string {
	switch {
	case len(path) > 0 && isIndex(path[0]):
		return "[" + d.inline(path[1:], v) + "]"
	case len(path) > 0:
		return "{" + d.inlineEntry(path, v) + "}"
	case v.spelling != "" && (!d.json || json.Valid([]byte(v.spelling))):
		return v.spelling
	case v.node.Kind == yamltree.String:
		return d.spell(v.node.Value, 0)
	}
	return toJSON(v.node)
}

func (d *Document) inlineEntry(path []string, v value) string {
	if isIndex(path[0]) {
		return d.inline(path[1:], v)
	}
	return d.spell(path[0], 0) + ":" + d.gap() + d.inline(path[1:], v)
}

// gap is what follows a colon or comma: nothing in minified JSON.
func (d *Document) gap() string {
	if d.json && !strings.Contains(d.Text, `": `) {
		return ""
	}
	return " "
}

// block writes a value, below the missing parents of a path, as lines at column 0.
func (d *Document) block(path []string, v value) string {
	switch {
	case len(path) == 0:
		return d.inline(nil, v) + "\n"
	case isIndex(path[0]):
		return "-" + shift(d.block(path[1:], v), len("- "))[1:]
	case len(path) == 1 && v.lines != "":
		return v.lines
	case len(path) == 1:
		return d.inlineEntry(path, v) + "\n"
	}
	return d.spell(path[0], 0) + ":\n" + shift(d.block(path[1:], v), d.indentOf(path[1]))
}

// indentOf says how far a step is indented below its key.
func (d *Document) indentOf(step string) int {
	if isIndex(step) {
		return d.style().dash
	}
	return d.style().step
}
