package rewrite

import (
	"strings"
	"unicode/utf8"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
)

// span is a stretch of the text, in bytes.
type span struct{ start, end int }

func (d *Document) replace(s span, text string) string {
	return d.Text[:s.start] + text + d.Text[s.end:]
}

func (d *Document) insert(at int, text string) string { return d.replace(span{at, at}, text) }

func (d *Document) lineStart(at int) int { return strings.LastIndexByte(d.Text[:at], '\n') + 1 }

// nextLine gives the start of the line after the one that holds an offset.
func (d *Document) nextLine(at int) int {
	if i := strings.IndexByte(d.Text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(d.Text)
}

func (d *Document) column(at int) int { return utf8.RuneCountInString(d.Text[d.lineStart(at):at]) }

// margin gives the white space before an offset, if nothing else is on its line there.
func (d *Document) margin(at int) (text string, alone bool) {
	text = d.Text[d.lineStart(at):at]
	return text, strings.Trim(text, " \t") == ""
}

// skipBlank passes white space and comments.
func (d *Document) skipBlank(at int) int {
	for at < len(d.Text) {
		switch d.Text[at] {
		case ' ', '\t', '\n':
			at++
		case '#':
			at = d.nextLine(at)
		default:
			return at
		}
	}
	return at
}

// content gives where a node's own text starts, past its anchor and tag.
func (d *Document) content(node *yamltree.Node) int {
	at := max(int(node.Offset), 0)
	for at < len(d.Text) && (d.Text[at] == '&' || d.Text[at] == '!') {
		at = d.skipBlank(at + strings.IndexAny(d.Text[at:]+" ", " \t\n"))
	}
	return at
}

func (d *Document) isFlow(node *yamltree.Node) bool {
	at := d.content(node)
	return node.Offset != yamltree.Nowhere && at < len(d.Text) && (d.Text[at] == '{' || d.Text[at] == '[')
}

func (d *Document) key(entry *yamltree.Node) span {
	start, end := yamltree.Extent(d.Text, int(entry.KeyOffset), entry.Key)
	return span{start, end}
}

// afterColon gives the offset just past an entry's colon.
func (d *Document) afterColon(entry *yamltree.Node) int {
	end := d.key(entry).end
	return end + strings.IndexByte(d.Text[end:], ':') + 1
}

// blockEnd gives the start of the line after the block entry whose key, or the
// list item whose dash, is at an offset. Blank lines and outer comments that
// follow it are not its own.
func (d *Document) blockEnd(at int) int {
	column, isItem := d.column(at), startsItem(d.Text[at:])
	end := d.nextLine(at)
	for start := end; start < len(d.Text); start = d.nextLine(start) {
		line := d.Text[start:d.nextLine(start)]
		rest := strings.TrimLeft(line, " ")
		switch indent := len(line) - len(rest); {
		case strings.TrimSpace(rest) == "":
		case indent > column, indent == column && (!isItem && startsItem(rest) || rest[0] == ']' || rest[0] == '}'):
			end = start + len(line)
		case rest[0] != '#':
			return end
		}
	}
	return end
}

// End gives the start of the line after the last that a written scalar may take.
func (d *Document) End(node *yamltree.Node) int {
	at := int(node.Offset)
	if node.KeyOffset != yamltree.Nowhere && node.KeyOffset < node.Offset {
		at = int(node.KeyOffset)
	} else if before := strings.TrimRight(d.Text[:at], " "); strings.HasSuffix(before, "-") {
		at = len(before) - 1
	}
	return max(d.blockEnd(at), d.nextLine(int(node.Offset)))
}

func startsItem(text string) bool {
	return strings.HasPrefix(text, "- ") || strings.HasPrefix(text, "-\n")
}

// blockEntries gives the offsets of the keys or dashes of a block collection.
func (d *Document) blockEntries(node *yamltree.Node) []int {
	first := d.content(node)
	entries := []int{first}
	for {
		next := d.skipBlank(d.blockEnd(entries[len(entries)-1]))
		if next == len(d.Text) || d.column(next) != d.column(first) ||
			startsItem(d.Text[next:]) != startsItem(d.Text[first:]) || strings.HasPrefix(d.Text[next:], "...") {
			return entries
		}
		entries = append(entries, next)
	}
}

// flowEntries gives the entries of a flow collection, and its closing bracket.
func (d *Document) flowEntries(node *yamltree.Node) (entries []span, closing int) {
	depth, inEntry := 0, false
	for at := d.content(node); at < len(d.Text); at = d.skipBlank(at) {
		start, c := at, d.Text[at]
		at = d.tokenEnd(at)
		switch {
		case c == '{' || c == '[':
			if depth++; depth == 1 {
				continue
			}
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return entries, start
			}
		case c == ',' && depth == 1:
			inEntry = false
			continue
		}
		if !inEntry {
			entries, inEntry = append(entries, span{start: start}), true
		}
		entries[len(entries)-1].end = at
	}
	return entries, len(d.Text)
}

// tokenEnd passes one token of a flow collection.
func (d *Document) tokenEnd(at int) int {
	text := d.Text
	switch quote := text[at]; quote {
	case '{', '}', '[', ']', ',', ':':
		return at + 1
	case '"', '\'':
		for at++; at < len(text) && text[at] != quote; at++ {
			if text[at] == '\\' && quote == '"' {
				at++
			}
		}
		return min(at+1, len(text))
	}
	end := at
	for ; at < len(text) && !strings.ContainsRune(",{}[]\n", rune(text[at])); at++ {
		if rest := text[at:]; strings.HasPrefix(rest, ": ") || strings.HasPrefix(rest, " #") {
			break
		}
		if text[at] != ' ' && text[at] != '\t' {
			end = at + 1
		}
	}
	return end
}

// style is how the author indents.
type style struct{ step, dash int }

// style goes by the first nested block mapping and list.
func (d *Document) style() style {
	found := style{step: -1, dash: -1}
	d.Root.Any(func(node *yamltree.Node) bool {
		if len(node.Items) == 0 || node.KeyOffset == yamltree.Nowhere || node.Offset < node.KeyOffset || d.isFlow(node) {
			return false
		}
		indent := d.column(d.content(node)) - d.column(int(node.KeyOffset))
		if node.Kind == yamltree.Mapping && found.step < 0 {
			found.step = indent
		} else if node.Kind == yamltree.Sequence && found.dash < 0 {
			found.dash = indent
		}
		return found.step >= 0 && found.dash >= 0
	})
	if found.step < 1 {
		found.step = 2
	}
	found.dash = max(found.dash, 0)
	return found
}

// shift moves lines to the right, or left, and leaves empty ones empty.
func shift(lines string, by int) string {
	var text strings.Builder
	for line := range strings.Lines(lines) {
		if by < 0 {
			line = line[min(-by, len(line)-len(strings.TrimLeft(line, " "))):]
		} else if line != "\n" {
			line = strings.Repeat(" ", by) + line
		}
		text.WriteString(line)
	}
	return text.String()
}
