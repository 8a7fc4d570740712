package fix

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
)

const contextLines = 3

var (
	errNoPatch = errors.New("a patch cannot carry UTF-16, nor lines that end in a bare CR: use --fix")
	errReveals = errors.New("the patch would show a line that may hold a Secret's value or a control sequence: use --fix")
)

// patchable says why splices cannot be printed as a patch, if so.
func (f *file) patchable(splices []splice, known secrets) error {
	switch {
	case f.utf16 != nil || f.hasBareCR:
		return errNoPatch
	case f.reveals(splices, true, known) || slices.ContainsFunc(splices, func(s splice) bool { return slices.ContainsFunc(strings.Split(s.text, "\n"), acts) }):
		return errReveals
	}
	return nil
}

// patch gives all the edits as git diff would.
func (w *workspace) patch(known secrets) []byte {
	var out bytes.Buffer
	drafts := w.drafts()
	for _, key := range slices.Sorted(maps.Keys(drafts)) {
		path := patchPath(key)
		a, b, end := gitQuoted("a/"+path), gitQuoted("b/"+path), "\n"
		if strings.Contains(path, " ") {
			end = "\t\n"
		}
		fmt.Fprintf(&out, "diff --git %s %s\n--- %s%s+++ %s%s", a, b, a, end, b, end)
		writeHunks(&out, w.byKey[key].compare(drafts[key], known))
	}
	return out.Bytes()
}

// patchPath counts from the top of the checkout, as git does, or else from here.
func patchPath(key string) string {
	for _, top := range []string{report.CheckoutOf("."), unsaved.Key("."), report.CheckoutOf(filepath.Dir(key))} {
		if relative, err := filepath.Rel(top, key); top != "" && err == nil && filepath.IsLocal(relative) {
			return filepath.ToSlash(relative)
		}
	}
	return strings.TrimPrefix(filepath.ToSlash(key[len(filepath.VolumeName(key)):]), "/")
}

// gitQuoted writes a name with unusual bytes as a C string.
func gitQuoted(name string) string {
	var text strings.Builder
	for _, c := range []byte(name) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' || c == '#' {
			fmt.Fprintf(&text, `\%03o`, c)
		} else {
			text.WriteByte(c)
		}
	}
	if text.Len() == len(name) {
		return name
	}
	return `"` + text.String() + `"`
}

// patchLine is a line of either text, with its break.
type patchLine struct {
	sign  byte
	text  string
	shown bool
	// row is an unchanged line's index in the edited text.
	row int
}

// compare gives the lines of both texts, and marks those that a patch shows.
func (f *file) compare(edited []byte, known secrets) []patchLine {
	before := slices.Collect(strings.Lines(string(f.original)))
	var lines, added []patchLine
	next := 0
	flush := func(until int) {
		for ; next < until; next++ {
			lines = append(lines, patchLine{sign: '-', text: before[next], shown: true})
		}
		lines, added = append(lines, added...), nil
	}
	for row, text := range slices.Collect(strings.Lines(string(edited))) {
		if origin := f.breaks[row].origin; origin >= next && before[origin] == text {
			flush(origin)
			lines, next = append(lines, patchLine{sign: ' ', text: text, row: row}), origin+1
		} else {
			added = append(added, patchLine{sign: '+', text: text, shown: true})
		}
	}
	flush(len(before))
	for i := range lines {
		for _, direction := range []int{-1, 1} {
			for n, j := 0, i+direction; lines[i].sign != ' ' && n < contextLines && j >= 0 && j < len(lines) && lines[j].sign == ' '; n, j = n+1, j+direction {
				// Without one line after a change, git apply takes it to be at the end of the file.
				needed := direction == 1 && n == 0
				if !needed && (f.isAtLeast(discreet, lines[j].row, known) || acts(f.line(lines[j].row))) {
					break
				}
				lines[j].shown = true
			}
		}
	}
	return lines
}

func writeHunks(out *bytes.Buffer, lines []patchLine) {
	before, after := 0, 0
	for len(lines) > 0 {
		if !lines[0].shown {
			before, after, lines = before+1, after+1, lines[1:]
			continue
		}
		var body strings.Builder
		removed, added := 0, 0
		for ; len(lines) > 0 && lines[0].shown; lines = lines[1:] {
			line := lines[0]
			if line.sign != '+' {
				removed++
			}
			if line.sign != '-' {
				added++
			}
			if body.WriteString(string(line.sign) + line.text); !strings.HasSuffix(line.text, "\n") {
				body.WriteString("\n\\ No newline at end of file\n")
			}
		}
		// An empty range is named by the line before it.
		fmt.Fprintf(out, "@@ -%d,%d +%d,%d @@\n%s", before+cmp.Compare(removed, 0), removed, after+cmp.Compare(added, 0), added, body.String())
		before, after = before+removed, after+added
	}
}
