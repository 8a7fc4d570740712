package rewrite

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
)

// Fields that are read best beside another.
var follows = map[string]string{"imagePullPolicy": "image", "targetPort": "port"}

// set lists the texts that may put a value at a path. A new key goes after the
// one that is named, if its mapping has it.
func (d *Document) set(path []string, v value, after string) []string {
	trail := Walk(d.Root, path)
	node, missing := trail[len(trail)-1], path[len(trail)-1:]
	switch {
	case len(trail) > 1 && node.Kind == yamltree.Null:
		return d.fill(trail[len(trail)-2], node, missing, v)
	case len(missing) > 0:
		return d.add(node, missing, v, cmp.Or(after, follows[missing[0]]))
	case len(trail) == 1 || node.Offset == yamltree.Nowhere:
		return nil
	}
	texts := d.overwrite(node, v)
	if node.KeyOffset == yamltree.Nowhere {
		return texts
	}
	// What comes from an anchor can also be given a text of its own.
	if at := d.skipBlank(d.afterColon(node)); strings.HasPrefix(d.Text[at:], "*") {
		texts = append(texts, d.replace(span{at, d.tokenEnd(at)}, d.inline(nil, v)))
	}
	if parent := trail[len(trail)-2]; node.KeyOffset < parent.Offset {
		texts = append(texts, d.add(parent, path[len(path)-1:], v, "")...)
	}
	return texts
}

// overwrite keeps a scalar's quotes.
func (d *Document) overwrite(node *yamltree.Node, v value) []string {
	if d.isFlow(node) {
		_, closing := d.flowEntries(node)
		return []string{d.replace(span{d.content(node), min(closing+1, len(d.Text))}, d.inline(nil, v))}
	}
	start, end := yamltree.Extent(d.Text, d.content(node), node.Value)
	if !node.IsScalar() || start == end {
		return nil
	}
	text := d.inline(nil, v)
	if v.spelling == "" {
		text = d.spell(v.node.Value, d.Text[start])
	}
	// A mode that is written in octal stays so.
	number, err := strconv.ParseUint(v.node.Value, 10, 32)
	if err == nil && v.node.Kind == yamltree.Number && node.Kind == yamltree.Number && d.Text[start] == '0' && node.Value != "0" {
		text = "0" + strconv.FormatUint(number, 8)
	}
	if header := d.Text[start]; header == '|' || header == '>' {
		body := span{d.nextLine(end), d.End(node)}
		margin := body.end - len(strings.TrimLeft(d.Text[body.start:body.end], " "))
		return []string{d.replace(span{margin, body.end}, v.node.Value+"\n"), d.Text[:start] + text + d.Text[end:body.start] + d.Text[body.end:]}
	}
	// The braces of ${NAME} need quotes only in flow style.
	if bare := d.Text[start] != '"' && d.Text[start] != '\''; bare && v.spelling == "" && strings.Contains(v.node.Value, "${") {
		return []string{d.replace(span{start, end}, v.node.Value), d.replace(span{start, end}, text)}
	}
	return []string{d.replace(span{start, end}, text)}
}

// fill gives a value to a key that has none, or null.
func (d *Document) fill(parent, entry *yamltree.Node, missing []string, v value) []string {
	if entry.KeyOffset == yamltree.Nowhere {
		return nil
	}
	null, gap := span{d.afterColon(entry), d.afterColon(entry)}, d.gap()
	if entry.Offset > entry.KeyOffset {
		_, null.end = yamltree.Extent(d.Text, int(entry.Offset), "")
	}
	inline := d.replace(null, gap+d.inline(missing, v))
	if len(missing) == 0 || d.isFlow(parent) {
		return []string{inline}
	}
	next := d.nextLine(null.end)
	lines := shift(d.block(missing, v), d.column(int(entry.KeyOffset))+d.indentOf(missing[0]))
	return []string{d.Text[:null.start] + d.Text[null.end:next] + lines + d.Text[next:], inline}
}

// add puts a new entry in a mapping or list.
func (d *Document) add(node *yamltree.Node, missing []string, v value, after string) []string {
	if node.IsScalar() || node.Offset == yamltree.Nowhere {
		return nil
	}
	neighbour := yamltree.Nowhere
	if entry := node.Get(after); entry != nil {
		neighbour = int(entry.KeyOffset)
	}
	if d.isFlow(node) {
		return []string{d.addInFlow(node, missing, v, neighbour)}
	}
	entries := d.blockEntries(node)
	last := entries[len(entries)-1]
	lines := shift(d.block(missing, v), d.column(last))
	var texts []string
	if slices.Contains(entries, neighbour) {
		texts = append(texts, d.insert(d.blockEnd(neighbour), lines))
	}
	// Blank lines after the last entry may be part of its text.
	end := d.blockEnd(last)
	return append(texts, d.insert(end, lines), d.insert(len(d.Text)-len(strings.TrimLeft(d.Text[end:], "\n")), lines))
}

func (d *Document) addInFlow(node *yamltree.Node, missing []string, v value, neighbour int) string {
	entries, closing := d.flowEntries(node)
	text := d.inlineEntry(missing, v)
	if len(entries) == 0 {
		return d.insert(d.content(node)+1, text)
	}
	i := slices.IndexFunc(entries, func(entry span) bool { return entry.start == neighbour })
	if i < 0 {
		i = len(entries) - 1
	}
	before := entries[i]
	margin, alone := d.margin(before.start)
	if !alone {
		return d.insert(before.end, ","+d.gap()+text)
	}
	if outer, alone := d.margin(closing); d.json && alone {
		text = prettyJSON(text, isIndex(missing[0]), margin, strings.TrimPrefix(margin, outer))
	}
	// A comment stays with the entry that it follows.
	next := d.nextLine(before.end)
	switch rest := strings.TrimSpace(d.Text[before.end:next]); {
	case rest == "" || rest[0] == '#':
		return d.Text[:before.end] + "," + d.Text[before.end:next] + margin + text + "\n" + d.Text[next:]
	case rest[0] == ',' && d.skipBlank(d.skipBlank(before.end)+1) >= next:
		return d.insert(next, margin+text+",\n")
	}
	return d.insert(before.end, ",\n"+margin+text)
}

// prettyJSON spreads an entry or item over lines, all but the first after a margin.
func prettyJSON(text string, isItem bool, margin, step string) string {
	key := ""
	if !isItem {
		key, text, _ = strings.Cut(text, `":`)
		key += `": `
	}
	var lines bytes.Buffer
	if json.Indent(&lines, []byte(strings.TrimSpace(text)), margin, step) != nil {
		return key + text
	}
	return key + lines.String()
}
