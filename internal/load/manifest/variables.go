package manifest

import (
	"regexp"
	"sort"
	"strings"
	"sync"
)

// edit records one substituted variable: its bytes in the parsed text, and in
// the written one.
type edit struct {
	start, end               int
	writtenStart, writtenEnd int
}

var variablePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(:?[-=][^}\n]*)?\})`)
})

// substitute replaces the variables that have a value, as envsubst does.
func (d *Document) substitute(variables map[string]string) {
	if len(variables) == 0 || !strings.Contains(d.written, "$") {
		return
	}
	var text strings.Builder
	done := 0
	for _, match := range variablePattern().FindAllStringSubmatchIndex(d.written, -1) {
		group := func(i int) string { return d.written[max(0, match[2*i]):max(0, match[2*i+1])] }
		value, supplied := variables[group(1)+group(2)]
		if !supplied {
			continue
		}
		if fallback := group(3); value == "" && strings.HasPrefix(fallback, ":") {
			value = fallback[len(":-"):]
		}
		text.WriteString(d.written[done:match[0]])
		d.edits = append(d.edits, edit{start: text.Len(), end: text.Len() + len(value), writtenStart: match[0], writtenEnd: match[1]})
		text.WriteString(value)
		done = match[1]
	}
	if done > 0 {
		d.text = text.String() + d.written[done:]
	}
}

// writtenOffset undoes the edits. Text that a variable supplied starts and ends
// where the variable does.
func (d *Document) writtenOffset(offset int, isEnd bool) int {
	i := sort.Search(len(d.edits), func(i int) bool { return d.edits[i].start > offset || isEnd && d.edits[i].start == offset }) - 1
	switch {
	case i < 0:
		return offset
	case offset >= d.edits[i].end:
		return d.edits[i].writtenEnd + offset - d.edits[i].end
	case isEnd:
		return d.edits[i].writtenEnd
	default:
		return d.edits[i].writtenStart
	}
}
