package recipe

import (
	"strings"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Field is a value in a deployer's settings, which knows where it is written. It is an
// object.Source for the paths below it. One that is not written has a nil Node.
type Field struct {
	Node   *yamltree.Node
	source object.Source
	path   object.Path
}

// FieldsOf gives an object as a Field.
func FieldsOf(o *object.Object) Field { return Parse(o.JSON, o.Source) }

// Parse gives YAML or JSON as a Field whose places a source knows.
func Parse(text []byte, source object.Source) Field {
	for _, document := range manifest.Documents("", text) {
		if !document.Value().Is(yamltree.Null) {
			return Field{Node: document.Value(), source: source}
		}
	}
	return Field{source: source}
}

// InDocument gives a document as a Field.
func InDocument(document *manifest.Document) Field {
	return Field{Node: document.Value(), source: document}
}

// Locate implements object.Source.
func (f Field) Locate(path object.Path) object.Position {
	switch {
	case f.source == nil:
		return object.Position{}
	case path == "" || path[0] == '[':
		return f.source.Locate(f.path + path)
	}
	return f.source.Locate(f.path.Child(string(path)))
}

// Get goes down by keys.
func (f Field) Get(keys ...string) Field {
	for _, key := range keys {
		if f.Node = f.Node.Get(key); strings.Contains(key, ".") {
			f.path = f.path.Key(key)
		} else {
			f.path = f.path.Child(key)
		}
	}
	return f
}

// Items gives the items of a list, or the entries of a mapping.
func (f Field) Items(keys ...string) []Field {
	f = f.Get(keys...)
	var items []Field
	for i, child := range f.Node.Children() {
		item := Field{Node: child, source: f.source, path: f.path.Index(i)}
		if f.Node.Is(yamltree.Mapping) {
			item.path = f.path.Key(child.Key)
		}
		items = append(items, item)
	}
	return items
}

// Has reports whether a value other than null is written.
func (f Field) Has(keys ...string) bool {
	node := f.Node.Get(keys...)
	return node != nil && !node.Is(yamltree.Null)
}

// Text gives a scalar, or "".
func (f Field) Text(keys ...string) string { return f.Node.Text(keys...) }

// True reports whether a switch is on.
func (f Field) True(keys ...string) bool { return f.Text(keys...) == "true" }

// Texts gives a list of scalars.
func (f Field) Texts(keys ...string) []string {
	var texts []string
	for _, child := range f.Node.Children(keys...) {
		texts = append(texts, child.Value)
	}
	return texts
}

// TextMap gives a mapping of scalars.
func (f Field) TextMap(keys ...string) map[string]string {
	entries := map[string]string{}
	for _, child := range f.Node.Children(keys...) {
		entries[child.Key] = child.Value
	}
	return entries
}

// JSON gives the value, which is null if it is not written.
func (f Field) JSON() []byte {
	if f.Node == nil {
		return []byte("null")
	}
	return f.Node.AppendJSON(nil)
}

// Or gives the field if it is written, and else the other.
func (f Field) Or(other Field) Field {
	if f.Has() {
		return f
	}
	return other
}

// Whole is a source that gives one place for every path.
type Whole struct{ Of object.Source }

// Locate implements object.Source.
func (w Whole) Locate(object.Path) object.Position { return w.Of.Locate("") }

// At gives a value that a source knows under a path.
func At(node *yamltree.Node, source object.Source, path object.Path) Field {
	return Field{Node: node, source: source, path: path}
}
