package report

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Minified JSON is one long line, so only this much is shown around the place.
const (
	shownBefore = 60
	shownAfter  = 140
)

// excerpt gives the source line as it is safe to print, and the terminal
// columns to underline.
func excerpt(position object.Position) (text string, offset, length int) {
	line := []rune(strings.TrimRight(position.Text, "\r\n"))
	start := min(max(position.Column-1, 0), len(line))
	end := min(max(position.EndColumn-1, start), len(line), start+shownAfter)
	from, to := max(start-shownBefore, 0), min(start+shownAfter, len(line))
	before, marked, after := printable(line[from:start]), printable(line[start:end]), printable(line[end:to])
	if from > 0 {
		before = "..." + before
	}
	if to < len(line) {
		after += "..."
	}
	return before + marked + after, columns(before), max(columns(marked), 1)
}

func printable(text []rune) string {
	return escape.Line(strings.ReplaceAll(string(text), "\t", "    "))
}

func columns(text string) int {
	total := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			total += 2
		default:
			total++
		}
	}
	return total
}
