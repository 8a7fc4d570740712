package lsp

import (
	"context"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/sourcegraph/jsonrpc2"
	protocol "github.com/tliron/glsp/protocol_3_16"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var severities = map[check.Severity]protocol.DiagnosticSeverity{
	check.Error: protocol.DiagnosticSeverityError, check.Warning: protocol.DiagnosticSeverityWarning, check.Unverified: protocol.DiagnosticSeverityInformation,
}

// isShown leaves out what says nothing of its line: that no cluster was given, or that an answer is on its way.
func isShown(f *check.Finding) bool {
	if f.Severity > check.Unverified || f.Unknown == nil {
		return f.Position.File != ""
	}
	return f.Position.File != "" && !f.Unknown.WholeRun && !strings.Contains(f.Unknown.Cause+f.Message, errPending.Detail)
}

// shown is a finding at one of its places.
type shown struct {
	*check.Finding
	root string
	in   *document
	at   object.Position
	// other is the second place of a finding that has two, such as a value and the template that uses it.
	other *object.Position
}

// each yields the findings. One with two places is shown at the second too, if that is open.
func (s *snapshot) each(yield func(shown) bool) {
	for _, o := range s.outcomes {
		for i := range o.findings {
			f := &o.findings[i]
			if !isShown(f) || s.belongsToAnother(o, f.Position.File) {
				continue
			}
			via := f.Position.Via
			if !yield(shown{f, o.root, s.named(f.Position.File), f.Position, via}) {
				return
			}
			if via != nil && s.named(via.File).version != nil && !yield(shown{f, o.root, s.named(via.File), *via, &f.Position}) {
				return
			}
		}
	}
}

// belongsToAnother reports a file of a project inside this one, which has a configuration of its own.
func (s *snapshot) belongsToAnother(o *outcome, file string) bool {
	return slices.ContainsFunc(s.outcomes, func(inner *outcome) bool {
		return inner != o && folder.Holds(o.root, inner.root) && folder.Holds(inner.root, file)
	})
}

func (s *snapshot) diagnostic(f shown) protocol.Diagnostic {
	d := protocol.Diagnostic{
		Range: f.in.rangeOf(f.at), Severity: new(severities[f.Severity]), Source: new("kcheck"),
		Code: &protocol.IntegerOrString{Value: f.Rule}, Message: f.message(),
	}
	// A place inside a chart's archive cannot be opened.
	if f.other != nil && len(s.named(f.other.File).text) > 0 {
		there, words := s.named(f.other.File), "used here"
		if f.other == &f.Position {
			words = "set here"
		}
		d.RelatedInformation = []protocol.DiagnosticRelatedInformation{{
			Location: protocol.Location{URI: there.uri, Range: there.rangeOf(*f.other)}, Message: words,
		}}
	}
	return d
}

func (f shown) message() string {
	lines := []string{f.Message}
	if f.Unknown != nil && !strings.Contains(f.Message, f.Unknown.Cause) {
		lines[0] += ": " + f.Unknown.Cause
	}
	if consequence := report.Consequence(f.Finding); consequence != "" && f.Severity > check.Unverified {
		lines = append(lines, consequence)
	}
	if len(f.Scopes) > 0 {
		lines = append(lines, "in "+suggest.List(f.Scopes, 6))
	}
	if lines = append(lines, f.Notes...); f.Help != "" {
		lines = append(lines, strings.Split("help: "+f.Help, "\n")...)
	}
	for i, line := range lines {
		lines[i] = escape.Line(fromRoot(f.root, line))
	}
	return strings.Join(lines, "\n")
}

// fromRoot shortens the paths in a text to those that the command would print there.
func fromRoot(root, text string) string {
	if root == filepath.Dir(root) {
		return text
	}
	return strings.ReplaceAll(text, root+string(filepath.Separator), "")
}

// board is what the editor has been told.
type board struct {
	conn     *jsonrpc2.Conn
	files    map[string]protocol.PublishDiagnosticsParams
	failures map[string]bool
}

// update sends what has changed, and an answer to each new version of an open file.
func (b *board) update(ctx context.Context, s *snapshot) {
	files := map[string]protocol.PublishDiagnosticsParams{}
	add := func(uri string, version *protocol.UInteger, more ...protocol.Diagnostic) {
		file, listed := files[uri]
		if !listed {
			file = protocol.PublishDiagnosticsParams{URI: uri, Version: version, Diagnostics: []protocol.Diagnostic{}}
		}
		file.Diagnostics = append(file.Diagnostics, more...)
		files[uri] = file
	}
	for _, d := range s.open {
		add(d.uri, d.version)
	}
	for f := range s.each {
		add(f.in.uri, f.in.version, s.diagnostic(f))
	}
	for uri, earlier := range b.files {
		if len(earlier.Diagnostics) > 0 {
			add(uri, nil)
		}
	}
	for uri, file := range files {
		if !reflect.DeepEqual(file, b.files[uri]) {
			_ = b.conn.Notify(ctx, protocol.ServerTextDocumentPublishDiagnostics, file) // Or the editor has gone.
		}
	}
	failures := map[string]bool{}
	for _, o := range s.outcomes {
		if o.failure == nil {
			continue
		}
		text := escape.Line(strings.ReplaceAll(o.failure.Error(), "\n", ". "))
		if failures[text] = true; !b.failures[text] {
			tell(ctx, b.conn, protocol.ServerWindowShowMessage, text)
		}
	}
	b.files, b.failures = files, failures
}
