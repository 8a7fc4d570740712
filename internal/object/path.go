package object

import (
	"strconv"
	"strings"
)

// Path names a field as the API server does in its errors:
// spec.containers[0].image, metadata.labels[app.kubernetes.io/name].
type Path string

// Child is the path of a named field below p. The name may itself be a path.
func (p Path) Child(name string) Path {
	if p == "" {
		return Path(name)
	}
	return p + "." + Path(name)
}

// Index is the path of a list item.
func (p Path) Index(i int) Path { return p.Key(strconv.Itoa(i)) }

// Key is the path of a map entry.
func (p Path) Key(key string) Path { return p + "[" + Path(key) + "]" }

// Within reports whether p is parent, or lies below it.
func (p Path) Within(parent Path) bool {
	rest, ok := strings.CutPrefix(string(p), string(parent))
	return ok && (parent == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Steps splits the path into field names, map keys and list indexes. Only the
// document can tell whether "0" is a key or an index.
func (p Path) Steps() []string {
	steps := make([]string, 0, 8)
	for rest := string(p); rest != ""; {
		var step string
		if rest[0] == '[' {
			step, rest, _ = strings.Cut(rest[1:], "]")
		} else if end := strings.IndexAny(rest, ".["); end >= 0 {
			step, rest = rest[:end], rest[end:]
		} else {
			step, rest = rest, ""
		}
		steps = append(steps, step)
		rest = strings.TrimPrefix(rest, ".")
	}
	return steps
}

// In gives what a decoded JSON document has at the path, or nil.
func (p Path) In(document any) any {
	for _, step := range p.Steps() {
		fields, _ := document.(map[string]any)
		items, _ := document.([]any)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(items) {
			document = items[i]
		} else {
			document = fields[step]
		}
	}
	return document
}
