package rewrite

import (
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
)

// move lists the texts that may move an entry, with its comments.
func (d *Document) move(from, to []string) []string {
	trail := Walk(d.Root, from)
	if len(trail) <= len(from) || trail[len(from)].KeyOffset == yamltree.Nowhere {
		return nil
	}
	parent, entry := trail[len(from)-1], trail[len(from)]
	key := d.key(entry)
	name := d.Text[key.start:key.end]
	if last := to[len(to)-1]; last != entry.Key {
		name = d.spell(last, d.Text[key.start])
	}
	if slices.Equal(from[:len(from)-1], to[:len(to)-1]) {
		return []string{d.replace(key, name)}
	}
	var text string
	var v value
	if d.isFlow(parent) {
		text, v = d.cutFromFlow(parent, entry)
	} else {
		text, v = d.cutFromBlock(parent, entry, name, len(to) > len(from) && slices.Equal(from[:len(from)-1], to[:len(from)-1]))
	}
	rest, err := Parse(text)
	if err != nil || v.node == nil {
		return nil
	}
	// Flow style has no place for its comments.
	if home := Walk(rest.Root, to); rest.isFlow(home[len(home)-1]) && (strings.Contains(v.lines, " #") || strings.HasPrefix(v.lines, "#")) {
		return nil
	}
	// An entry that was only indented too far stays where it is.
	after := ""
	if depth := len(to) - 1; depth < len(from) && slices.Equal(from[:depth], to[:depth]) {
		after = from[depth]
	}
	return rest.set(to, v, after)
}

// cutFromBlock gives the text without an entry, and the entry under a new name.
// A mapping that is left empty becomes {}, unless it is about to be refilled.
func (d *Document) cutFromBlock(parent, entry *yamltree.Node, name string, refilled bool) (string, value) {
	key, entries := d.key(entry), d.blockEntries(parent)
	if !slices.Contains(entries, key.start) {
		return "", value{}
	}
	whole := span{d.lineStart(key.start), d.blockEnd(key.start)}
	margin, alone := d.margin(key.start)
	for alone && whole.start > 0 && strings.HasPrefix(d.Text[d.lineStart(whole.start-1):], margin+"#") {
		whole.start = d.lineStart(whole.start - 1)
	}
	column := d.column(key.start)
	comments := d.Text[whole.start:d.lineStart(key.start)]
	v := value{node: entry, lines: shift(comments+strings.Repeat(" ", column)+name+d.Text[key.end:whole.end], -column)}
	switch {
	case alone && refilled:
	case len(entries) == 1 && alone && parent.KeyOffset != yamltree.Nowhere && parent.KeyOffset < entry.KeyOffset:
		colon := d.afterColon(parent)
		return d.Text[:colon] + " {}" + d.Text[colon:whole.start] + d.Text[whole.end:], v
	case len(entries) == 1:
		return d.replace(span{key.start, whole.end}, "{}\n"), v
	case !alone:
		// The next entry takes over the dash, after any comments before it.
		return d.Text[:whole.start] + d.Text[whole.end:d.lineStart(entries[1])] + margin + d.Text[entries[1]:], v
	}
	return d.replace(whole, ""), v
}

func (d *Document) cutFromFlow(parent, entry *yamltree.Node) (string, value) {
	entries, closing := d.flowEntries(parent)
	i := slices.IndexFunc(entries, func(s span) bool { return s.start == int(entry.KeyOffset) })
	if i < 0 {
		return "", value{}
	}
	gone := span{d.content(parent) + 1, closing}
	if i+1 < len(entries) {
		gone = span{entries[i].start, entries[i+1].start}
	} else if i > 0 {
		gone = span{entries[i-1].end, entries[i].end}
	}
	if !d.json && strings.Contains(d.Text[gone.start:gone.end], " #") {
		return "", value{}
	}
	v := value{node: entry}
	if colon := d.afterColon(entry); colon <= entries[i].end && (d.json || !strings.Contains(d.Text[colon:entries[i].end], "\n")) {
		v.spelling = strings.TrimSpace(d.Text[colon:entries[i].end])
	}
	return d.replace(gone, ""), v
}
