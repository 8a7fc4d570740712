package crd

import (
	"strconv"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// place is a field of a document, which need not be written, with its part of the schema.
type place struct {
	path  object.Path
	name  string
	value any
	// schema is nil for a field that the definition does not describe.
	schema *structural.Structural
	parent *place
}

// locate follows one of the API server's paths. These do not quote keys that have dots
// in them, so only the document tells where a key ends.
func (s *Schema) locate(document Document, path string) *place {
	at := &place{value: document, schema: s.root}
	if path == "<nil>" {
		return at
	}
	for path = strings.TrimPrefix(path, "."); path != ""; path = strings.TrimPrefix(path, ".") {
		var step string
		if path[0] == '[' {
			step, path, _ = strings.Cut(path[1:], "]")
		} else {
			step = firstKey(at.value, path)
			path = path[len(step):]
		}
		at = at.child(step)
	}
	return at
}

// firstKey gives the longest key of a map with which a path begins, or else the path's first word.
func firstKey(value any, path string) string {
	fields, _ := value.(Document)
	first := path
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if _, found := fields[path[:end]]; found {
			return path[:end]
		}
		first = path[:end]
	}
	return first
}

func (p *place) child(step string) *place {
	child := &place{path: p.path.Child(step), name: step, parent: p}
	if items, isList := p.value.([]any); isList {
		child.path, child.name = p.path.Key(step), p.name+"["+step+"]"
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(items) {
			child.value = items[i]
		}
		if p.schema != nil {
			child.schema = p.schema.Items
		}
		return child
	}
	if strings.ContainsAny(step, ".[") {
		child.path = p.path.Key(step)
	}
	fields, _ := p.value.(Document)
	child.value, child.schema = fields[step], property(p.schema, step)
	return child
}

func property(s *structural.Structural, name string) *structural.Structural {
	if s == nil {
		return nil
	}
	if found, ok := s.Properties[name]; ok {
		return &found
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Structural
	}
	return nil
}

// anyText reports whether some text in or below a value passes the test.
func anyText(value any, test func(string) bool) bool {
	switch value := value.(type) {
	case string:
		return test(value)
	case []any:
		for _, item := range value {
			if anyText(item, test) {
				return true
			}
		}
	case Document:
		for _, child := range value {
			if anyText(child, test) {
				return true
			}
		}
	}
	return false
}
