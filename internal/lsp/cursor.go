package lsp

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	protocol "github.com/tliron/glsp/protocol_3_16"

	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// The text is parsed with cursorMark at the cursor, and with actionMark for each action of a template.
const cursorMark, actionMark = "kcheckcursor", "kcheckaction"

var templateAction = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\{.*?\}\}`) })

// cursor is a place in the value of a YAML field.
type cursor struct {
	// trail leads from the document's root to the value.
	trail []*yamltree.Node
	// before and after are the value's text on either side.
	before, after string
}

// cursorAt is nil outside a value, and where the document does not parse.
func cursorAt(d *document, at protocol.Position) *cursor {
	if int(at.Line) >= len(d.lines) {
		return nil
	}
	before, after := d.split(at)
	// Inside an action, the whole of it stands at the cursor.
	for _, span := range templateAction().FindAllStringIndex(before+after, -1) {
		if span[0] <= len(before) && len(before) < span[1] {
			before, after = (before + after)[:span[1]], (before + after)[span[1]:]
		}
	}
	lines := slices.Clone(d.lines)
	// A quote may not be closed yet.
	for _, closing := range []string{"", `"`, `'`} {
		lines[at.Line] = before + cursorMark + after + closing
		for _, part := range manifest.Documents("", []byte(withoutActions(lines))) {
			if !strings.Contains(part.Text(), cursorMark) {
				continue
			}
			if trail := trailToMark(part.Value()); len(trail) > 1 {
				c := &cursor{trail: trail}
				c.before, c.after, _ = strings.Cut(trail[len(trail)-1].Value, cursorMark)
				return c
			}
		}
	}
	return nil
}

// withoutActions makes YAML of most templates.
func withoutActions(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		if strings.Contains(line, "{{") {
			line = templateAction().ReplaceAllString(line, actionMark)
			if strings.TrimSpace(strings.ReplaceAll(line, actionMark, "")) == "" {
				line = ""
			}
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}

func trailToMark(node *yamltree.Node) []*yamltree.Node {
	if node.IsScalar() && strings.Contains(node.Value, cursorMark) {
		return []*yamltree.Node{node}
	}
	for _, child := range node.Children() {
		if below := trailToMark(child); below != nil {
			return append([]*yamltree.Node{node}, below...)
		}
	}
	return nil
}

// up gives the value itself for 0, its parent for 1, and so on. Above the root it is an empty node.
func (c *cursor) up(levels int) *yamltree.Node {
	if levels >= len(c.trail) {
		return &yamltree.Node{}
	}
	return c.trail[len(c.trail)-1-levels]
}

func (c *cursor) value() string { return c.before + c.after }

func (s *snapshot) units() (all []run.Unit) {
	for _, o := range s.outcomes {
		all = append(all, o.units...)
	}
	return all
}

// unitsNear gives the units that read a file, or else those of its project.
func (s *snapshot) unitsNear(d *document) (units []run.Unit) {
	holds := func(path string) bool { return folder.Holds(path, d.path) }
	writtenHere := func(o *object.Object) bool {
		written, _ := manifest.Origin(o.Source)
		return written != nil && written.File() == d.path
	}
	for _, unit := range s.units() {
		if slices.ContainsFunc(unit.Scope.Files, holds) || slices.ContainsFunc(unit.Scope.Objects, writtenHere) {
			units = append(units, unit)
		}
	}
	if len(units) > 0 {
		return units
	}
	for _, o := range s.outcomes {
		if holds(o.root) {
			units = append(units, o.units...)
		}
	}
	return units
}
