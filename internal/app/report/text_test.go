package report

import (
	"strings"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func TestTextFromManifestsStaysText(t *testing.T) {
	const hostile = "\x1b[2J\r\n::error::x\u202e\x9b##[error]"
	var out strings.Builder
	err := Text(&out, &Report{Target: hostile, Notes: []string{hostile}, Findings: []check.Finding{{
		Severity: check.Error, Message: hostile, Help: hostile, Scopes: []string{hostile},
		Position: object.Position{File: "::" + hostile, Line: 1, Column: 2, EndColumn: 900, Text: hostile},
	}}}, TextOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(out.String()) {
		if strings.ContainsAny(line, "\x1b\r\u202e\u009b") || strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") {
			t.Errorf("%q could act", line)
		}
	}
}

func TestExcerptsUnderlineTerminalColumns(t *testing.T) {
	for _, c := range []struct {
		position       object.Position
		offset, length int
	}{
		{object.Position{Text: "a: web", Column: 4, EndColumn: 7}, 3, 3},
		{object.Position{Text: "名前: 値", Column: 5, EndColumn: 6}, 6, 2},
		{object.Position{Text: "\ta: b", Column: 2}, 4, 1},
		{object.Position{Text: strings.Repeat("x", 500), Column: 301, EndColumn: 303}, shownBefore + len("..."), 2},
	} {
		if _, offset, length := excerpt(c.position); offset != c.offset || length != c.length {
			t.Errorf("%.20q: got %d+%d, want %d+%d", c.position.Text, offset, length, c.offset, c.length)
		}
	}
}
