package lsp

import (
	"net/url"
	"path/filepath"
	"strings"
	"unicode/utf16"

	protocol "github.com/tliron/glsp/protocol_3_16"

	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// document is a file's text. Nobody changes it.
type document struct {
	uri, path string
	// version is nil unless the editor has it open.
	version *protocol.UInteger
	text    []byte
	lines   []string
}

func newDocument(uri, path string, version *protocol.UInteger, text []byte) *document {
	return &document{uri: uri, path: path, version: version, text: text, lines: strings.Split(manifest.Text(text), "\n")}
}

// pathOf is empty for a URI that names no file.
func pathOf(uri string) string {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" {
		return ""
	}
	path := filepath.FromSlash(parsed.Path)
	if rest := filepath.FromSlash(strings.TrimPrefix(parsed.Path, "/")); filepath.IsAbs(rest) {
		path = rest // It starts with a drive.
	} else if share := filepath.FromSlash("//" + parsed.Host + parsed.Path); parsed.Host != "" && filepath.VolumeName(share) != "" {
		path = share
	}
	if !filepath.IsAbs(path) {
		return ""
	}
	return filepath.Clean(path)
}

func uriOf(path string) string {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	if rest, isShare := strings.CutPrefix(uri.Path, "//"); isShare {
		uri.Host, rest, _ = strings.Cut(rest, "/")
		uri.Path = "/" + rest
	}
	return uri.String()
}

// line counts from 0. It is empty past the end.
func (d *document) line(index int) string {
	if index < 0 || index >= len(d.lines) {
		return ""
	}
	return d.lines[index]
}

// position turns a line and a column in code points, both from 1, into the protocol's UTF-16 units from 0.
func (d *document) position(line, column int) protocol.Position {
	line = max(line, 1)
	runes := []rune(d.line(line - 1))
	return positionAfter(line-1, string(runes[:min(max(column-1, 0), len(runes))]))
}

func positionAfter(line int, text string) protocol.Position {
	units := len(utf16.Encode([]rune(text)))
	return protocol.Position{Line: protocol.UInteger(line), Character: protocol.UInteger(units)} //nolint:gosec // No file is that long.
}

// split cuts a line at a position.
func (d *document) split(at protocol.Position) (before, after string) {
	line, units := d.line(int(at.Line)), 0
	for i, r := range line {
		if units += utf16.RuneLen(r); units > int(at.Character) {
			return line[:i], line[i:]
		}
	}
	return line, ""
}

// rangeOf takes in the rest of the line, for a position that has no end.
func (d *document) rangeOf(p object.Position) protocol.Range {
	if p.EndColumn <= p.Column {
		p.EndColumn = len(d.line(p.Line-1)) + 1
	}
	return protocol.Range{Start: d.position(p.Line, p.Column), End: d.position(p.Line, p.EndColumn)}
}

// texts is all files as one check saw them. It is safe for concurrent use.
type texts struct {
	// open holds the editor's documents, by unsaved.Key.
	open   map[string]*document
	byName memo.Map[string, *document]
}

func (t *texts) drafts() unsaved.Files {
	drafts := unsaved.Files{}
	for key, d := range t.open {
		drafts[key] = d.text
	}
	return drafts
}

// named gives the same document for all the names of an open file. One that cannot be read has no text.
func (t *texts) named(name string) *document {
	return t.byName.Get(name, func() *document {
		if d := t.open[unsaved.Key(name)]; d != nil {
			return d
		}
		path, _ := filepath.Abs(name)
		text, _ := vfs.Disk.ReadFile(path)
		return newDocument(uriOf(path), path, nil, text)
	})
}
