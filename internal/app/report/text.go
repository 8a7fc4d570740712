package report

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// TextOptions adjust the text form.
type TextOptions struct {
	Colour bool
	// Unfold shows each unverified finding in full.
	Unfold bool
}

// Text writes the report for people.
func Text(out io.Writer, r *Report, options TextOptions) error {
	w := textWriter{bufio.NewWriter(out), options.Colour}
	w.fixed(r)
	for i := range r.Findings {
		if f := &r.Findings[i]; f.Severity > check.Unverified || options.Unfold {
			w.finding(f, r.offer(f))
		}
	}
	folded := false
	for _, g := range r.gaps() {
		if !g.WholeRun && !options.Unfold {
			w.gap(g)
			folded = true
		}
	}
	if folded {
		w.line("")
	}
	w.line(w.paint(bold, escape.Line(r.headline())))
	for _, note := range r.notes() {
		w.line(escape.Line(note))
	}
	if fixable := r.fixable(); fixable != "" {
		w.line(fixable)
	}
	return w.out.Flush()
}

func (w textWriter) fixed(r *Report) {
	verb := "fixed:"
	if r.Preview {
		verb = "would fix:"
	}
	for _, fixed := range r.Fixed {
		title := fixed.Title
		if fixed.Caveat != "" {
			title += " (" + fixed.Caveat + ")"
		}
		where := fmt.Sprintf("%s:%d:", escape.Line(fixed.File), fixed.Line)
		w.line(w.paint(bold, where) + " " + w.paint(green, verb) + " " + escape.Line(title) + " " + w.paint(dim, "["+fixed.Rule+"]"))
	}
	if len(r.Fixed) > 0 {
		w.line("")
	}
}

type textWriter struct {
	out    *bufio.Writer
	colour bool
}

const (
	bold  = "1"
	dim   = "2"
	green = "1;32"
)

var severityColours = map[check.Severity]string{check.Error: "1;31", check.Warning: "1;33", check.Unverified: "1;36"}

func (w textWriter) paint(style, text string) string {
	if !w.colour {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// line leaves errors to Flush, which returns the first.
func (w textWriter) line(text string) {
	_, _ = w.out.WriteString(escape.Commands(text) + "\n")
}

func (w textWriter) heading(f *check.Finding, message string) {
	where := ""
	if f.Position.File != "" {
		where = w.paint(bold, place(f.Position)+":") + " "
	}
	w.line(where + w.paint(severityColours[f.Severity], f.Severity.String()+":") + " " + escape.Line(message) + " " + w.paint(dim, "["+f.Rule+"]"))
}

func place(position object.Position) string {
	if position.Line == 0 {
		return escape.Line(position.File)
	}
	return fmt.Sprintf("%s:%d:%d", escape.Line(position.File), position.Line, max(position.Column, 1))
}

func (w textWriter) finding(f *check.Finding, offer string) {
	w.heading(f, f.Message)
	number := strconv.Itoa(f.Position.Line)
	margin := strings.Repeat(" ", len(number)+1)
	if text, offset, length := excerpt(f.Position); text != "" {
		w.line(w.paint(dim, margin+"|"))
		w.line(w.paint(dim, number+" |") + " " + text)
		w.line(w.paint(dim, margin+"|") + " " + strings.Repeat(" ", offset) + w.paint(severityColours[f.Severity], strings.Repeat("^", length)))
	}
	note := func(text string) { w.line(margin + w.paint(dim, "=") + " " + text) }
	if consequence := Consequence(f); consequence != "" {
		note(escape.Line(consequence))
	}
	if f.Unknown != nil && !strings.Contains(f.Message, f.Unknown.Cause) {
		note(escape.Line(f.Unknown.Cause))
	}
	if via := f.Position.Via; via != nil {
		note("used at " + place(*via))
	}
	if len(f.Scopes) > 0 {
		note("in " + escape.Line(suggest.List(f.Scopes, 6)))
	}
	for _, text := range f.Notes {
		note(escape.Line(text))
	}
	if f.Observed != nil {
		w.observed(f.Observed, margin, note)
	}
	if f.Help != "" {
		lines := strings.Split(f.Help, "\n")
		note(w.paint(bold, "help:") + " " + escape.Line(lines[0]))
		for _, text := range lines[1:] {
			w.line(margin + "        " + escape.Line(text))
		}
	}
	if offer != "" {
		note(w.paint(bold, "fix:") + " " + escape.Line(offer))
	}
	if f.Observed != nil && f.Observed.Next != "" {
		note(w.paint(bold, "next:") + " " + escape.Line(f.Observed.Next))
	}
	w.line("")
}

func (w textWriter) gap(g *gap) {
	message := g.message()
	remedy, commands, _ := strings.Cut(g.Remedy, "\n")
	if remedy != "" {
		message += "; " + remedy
	}
	w.heading(g.first, message)
	for command := range strings.Lines(commands) {
		w.line("  " + escape.Line(strings.TrimSuffix(command, "\n")))
	}
}
