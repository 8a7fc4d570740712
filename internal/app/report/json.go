package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Fields may be added to this format, but never removed or changed.
const jsonVersion = 1

type jsonReport struct {
	Version  int           `json:"version"`
	Findings []jsonFinding `json:"findings"`
	Summary  jsonSummary   `json:"summary"`
	Fixed    []Fixed       `json:"fixed,omitempty"`
	Change   *Change       `json:"change,omitempty"`
}

type jsonFinding struct {
	Rule     string       `json:"rule"`
	Severity string       `json:"severity"`
	Predicts check.Status `json:"predicts"`
	Message  string       `json:"message"`
	Help     string       `json:"help"`
	jsonPlace
	Object       object.Ref  `json:"object"`
	Field        object.Path `json:"field"`
	Container    string      `json:"container,omitempty"`
	Cause        string      `json:"cause,omitempty"`
	Via          *jsonPlace  `json:"via,omitempty"`
	Scopes       []string    `json:"scopes,omitempty"`
	Environments []string    `json:"environments,omitempty"`
	Notes        []string    `json:"notes,omitempty"`
	*check.Observation
	Fix *jsonFix `json:"fix,omitempty"`
}

type jsonFix struct {
	Title  string        `json:"title"`
	Safe   bool          `json:"safe"`
	Caveat string        `json:"caveat,omitempty"`
	Left   string        `json:"left,omitempty"`
	Edits  []Replacement `json:"edits,omitempty"`
}

type jsonPlace struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

type jsonSummary struct {
	Checked
	Units        map[string]Coverage `json:"units,omitempty"`
	Environments []string            `json:"environments,omitempty"`
	Errors       int                 `json:"errors"`
	Warnings     int                 `json:"warnings"`
	Unverified   int                 `json:"unverified"`
	Target       string              `json:"target,omitempty"`
	Notes        []string            `json:"notes,omitempty"`
}

// JSON writes the report for programs.
func JSON(out io.Writer, r *Report) error {
	document := jsonReport{
		Version: jsonVersion, Change: r.Change, Findings: make([]jsonFinding, len(r.Findings)),
		Summary: jsonSummary{
			Checked: r.Checked, Errors: r.Count(check.Error), Warnings: r.Count(check.Warning), Unverified: r.Count(check.Unverified),
			Target: r.Target, Notes: r.notes(), Units: r.Units, Environments: r.Environments,
		},
	}
	if !r.Preview {
		document.Fixed = r.Fixed
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		entry := jsonFinding{
			Rule: f.Rule, Severity: f.Severity.String(), Predicts: f.Predicts, Message: f.Message, Help: f.Help,
			jsonPlace: placeOf(f.Position), Object: f.Ref(), Field: f.Field, Container: f.Container, Scopes: f.Scopes,
			Environments: f.Environments, Notes: f.Notes, Observation: f.Observed,
		}
		if f.Unknown != nil {
			entry.Cause = f.Unknown.Cause
		}
		if via := f.Position.Via; via != nil {
			entry.Via = new(placeOf(*via))
		}
		if repair, ok := r.Repairs[f]; ok {
			entry.Fix = &jsonFix{Title: f.Fix.Title, Safe: !repair.Unsafe, Caveat: repair.Caveat, Left: repair.Left, Edits: repair.Replacements}
		}
		document.Findings[i] = entry
	}
	return writeJSON(out, document)
}

func writeJSON[T jsonReport | sarifLog | []gitlabIssue](out io.Writer, document T) error {
	encoder := json.NewEncoder(inertJSON{out})
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

// inertJSON escapes what encoding/json leaves, and a terminal or CI runner would
// act on. It needs each document in one write, which an Encoder gives it.
type inertJSON struct{ out io.Writer }

func (w inertJSON) Write(text []byte) (int, error) {
	done := 0
	var safe []byte
	for i := 0; i < len(text); i++ {
		if text[i] != '#' && text[i] < 0x7f {
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if bytes.HasPrefix(text[i:], []byte("#[")) || bytes.HasPrefix(text[i:], []byte("#vso[")) || unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			safe, done = fmt.Appendf(append(safe, text[done:i]...), `\u%04x`, r), i+size
		}
	}
	rest := text
	if safe != nil {
		rest = append(safe, text[done:]...)
	}
	_, err := w.out.Write(rest)
	return len(text), err
}

func placeOf(position object.Position) jsonPlace {
	return jsonPlace{position.File, position.Line, position.Column}
}
