package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
)

var githubCommands = map[check.Severity]string{check.Error: "error", check.Warning: "warning", check.Unverified: "notice"}

// GitHub writes the workflow commands that annotate a pull request.
func GitHub(out io.Writer, r *Report, options Options) error {
	data := strings.NewReplacer("%", "%25", "\n", "%0A", "##[", "## [", "##vso[", "## vso[")
	delimiters := strings.NewReplacer(":", "%3A", ",", "%2C")
	property := func(text string) string { return delimiters.Replace(data.Replace(escape.Line(text))) }
	buffer := bufio.NewWriter(out)
	for _, e := range r.entries(newRepository(options.Workspace), options) {
		place, title, text := "", "kcheck: "+e.Rule, e.text()
		switch p := e.Position; {
		case e.wholeRun:
			title = "kcheck"
		case e.file.tracked:
			place = "file=" + property(e.file.path) + ","
			if p.Line > 0 {
				// GitHub's end column is the last one marked.
				column := max(p.Column, 1)
				place += fmt.Sprintf("line=%d,endLine=%d,col=%d,endColumn=%d,", p.Line, p.Line, column, max(p.EndColumn-1, column))
			}
		case e.file.path != "":
			text = e.place() + ": " + text
		}
		fmt.Fprintf(buffer, "::%s %stitle=%s::%s\n", githubCommands[e.Severity], place, property(title), data.Replace(text))
	}
	return buffer.Flush()
}

// MaxJobSummary is the most bytes that GitHub takes from one step. It drops a
// larger summary whole.
const MaxJobSummary = 1 << 20

// JobSummary gives the report as Markdown of at most room bytes, the gravest
// findings first.
func JobSummary(r *Report, options Options, room int) string {
	const (
		tableHead = "| Severity | Where | Finding |\n|---|---|---|\n"
		lastLine  = 100
	)
	var text strings.Builder
	text.WriteString("\n### kcheck\n\n")
	for _, line := range r.summary() {
		text.WriteString(markdown(line) + "\n\n")
	}
	if text.Len()+len(tableHead)+lastLine > room {
		return ""
	}
	entries := slices.DeleteFunc(r.entries(newRepository(options.Workspace), options), func(e entry) bool { return e.wholeRun })
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(b.Severity, a.Severity) })
	if len(entries) > 0 {
		text.WriteString(tableHead)
	}
	for i, e := range entries {
		lines := strings.Split(e.text(), "\n")
		for j, line := range lines {
			if lines[j] = markdown(line); strings.HasPrefix(line, "  ") {
				indent := strings.Repeat("&nbsp;", len(line)-len(strings.TrimLeft(line[2:], " "))-2)
				lines[j] = "<code>" + indent + strings.TrimLeft(lines[j], " ") + "</code>"
			}
		}
		row := fmt.Sprintf("| %s | %s | %s<br>%s |\n", e.Severity, markdown(e.place()), strings.Join(lines, "<br>"), markdown("["+e.Rule+"]"))
		if text.Len()+len(row)+lastLine > room {
			fmt.Fprintf(&text, "\nThere is no room here for %s: see the log.\n", suggest.Count(len(entries)-i, "more finding"))
			break
		}
		text.WriteString(row)
	}
	return text.String()
}
