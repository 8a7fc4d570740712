package fix

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/kcheck-dev/kcheck/internal/app/report"
)

// splice puts text in the place of some bytes of a file's text.
type splice struct {
	start, end int
	text       string
}

// splicesBetween compares two texts by lines. The first starts at an offset.
func splicesBetween(before, after string, offset int) []splice {
	a, b := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	// The matcher is slow on long texts, and most of these are the same.
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		offset, a, b = offset+len(a[0]), a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	var splices []splice
	for _, op := range difflib.NewMatcher(a, b).GetOpCodes() {
		old := strings.Join(a[op.I1:op.I2], "")
		if op.Tag != 'e' {
			splices = append(splices, splice{offset, offset + len(old), strings.Join(b[op.J1:op.J2], "")})
		}
		offset += len(old)
	}
	return splices
}

// replacement narrows a splice to the words that differ, for other tools to make.
func (f *file) replacement(s splice) report.Replacement {
	const boundaries = " \t\n\"',:{}[]"
	old, shared := f.text[s.start:s.end], 0
	for shared < min(len(old), len(s.text)) && old[shared] == s.text[shared] {
		shared++
	}
	head := strings.LastIndexAny(old[:shared], boundaries) + 1
	old, text, tail := old[head:], s.text[head:], 0
	for n := 1; n <= min(len(old), len(text)) && old[len(old)-n] == text[len(text)-n]; n++ {
		if c := old[len(old)-n]; c < utf8.RuneSelf && strings.IndexByte(boundaries, c) >= 0 {
			tail = n
		}
	}
	start, end := s.start+head, s.end-tail
	text = text[:len(text)-tail]
	if f.unended && start == len(f.text) {
		start, end, text = start-1, end-1, "\n"+strings.TrimSuffix(text, "\n")
	} else if f.unended && end == len(f.text) {
		end, text = end-1, strings.TrimSuffix(text, "\n")
	}
	r := report.Replacement{File: f.name, Text: strings.ReplaceAll(text, "\n", f.breakNear(start))}
	r.Line, r.Column = f.position(start)
	r.EndLine, r.EndColumn = f.position(end)
	return r
}
