package recipe

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// ContentOf locates the YAML in one key of a ConfigMap. That of the cluster's is placed where it is referred to.
func (r *Reader) ContentOf(configMap *object.Object, key string, reference object.Source) object.Source {
	if configMap.Source == nil {
		return Whole{reference}
	}
	return &embedded{fs: r.FS, name: r.Name, outer: FieldsOf(configMap).Get("data", key), text: Data(configMap)[key], files: r.FilesOf(configMap)}
}

// embedded locates YAML that is the text of a field: in the block that follows the
// field, or in the file from which a generator took it.
type embedded struct {
	fs    vfs.FS
	name  func(path string) string
	outer object.Source
	text  string
	files []string
}

// Locate implements object.Source.
func (e *embedded) Locate(path object.Path) object.Position {
	outer := e.outer.Locate("")
	documents := manifest.Documents("", []byte(e.text))
	at := slices.IndexFunc(documents, func(d *manifest.Document) bool { return len(d.Value().Items) > 0 })
	if at < 0 {
		return outer
	}
	inner, lines := documents[at].Locate(path), splitLines(e.text)
	if file, err := filepath.Abs(outer.File); err == nil && !outer.Unwritable {
		if written := e.linesOf(file); outer.Line > 0 && outer.Line <= len(written) && sameLines(written[outer.Line:], lines) {
			return moved(inner, outer.File, outer.Line, written, lines)
		}
	}
	for _, file := range e.files {
		if written := e.linesOf(file); len(written) == len(lines) && sameLines(written, lines) {
			return moved(inner, e.name(file), 0, written, lines)
		}
	}
	return outer
}

func splitLines(text string) []string { return strings.Split(strings.TrimRight(text, "\n"), "\n") }

func (e *embedded) linesOf(file string) []string {
	data, _ := e.fs.ReadFile(file) // Then it matches nothing.
	return splitLines(manifest.Text(data))
}

// sameLines reports whether written text begins with the lines, but for indentation and variables.
func sameLines(written, lines []string) bool {
	return len(written) >= len(lines) && slices.EqualFunc(written[:len(lines)], lines, func(a, b string) bool {
		before, _, _ := strings.Cut(strings.TrimSpace(a), "$")
		return strings.TrimSpace(a) == strings.TrimSpace(b) || strings.Contains(a, "$") && strings.HasPrefix(strings.TrimSpace(b), before)
	})
}

// moved gives the place in a file of a position in lines that follow some others there.
func moved(inner object.Position, file string, above int, written, lines []string) object.Position {
	row := min(max(inner.Line, 1), len(lines)) - 1
	indentation := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
	line := written[above+row]
	shift := indentation(line) - indentation(lines[row])
	position := object.Position{File: file, Line: above + row + 1, Column: inner.Column + shift, EndColumn: inner.EndColumn + shift, Rendered: true}
	if inner.Text != "" || row == len(lines)-1 {
		position.Text = line
	}
	return position
}
