package lsp

import (
	"context"
	"slices"

	protocol "github.com/tliron/glsp/protocol_3_16"

	"github.com/kcheck-dev/kcheck/internal/app/fix"
	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
)

// fixRequest is the part of a request for code actions that matters here.
type fixRequest struct {
	TextDocument protocol.TextDocumentIdentifier
	Range        protocol.Range
	Context      struct{ Only []protocol.CodeActionKind }
}

// quickFixes offers what --fix would do about the findings on some lines.
func (s *session) quickFixes(ctx context.Context, params fixRequest) []protocol.CodeAction {
	actions := []protocol.CodeAction{}
	if only := params.Context.Only; len(only) > 0 && !slices.Contains(only, protocol.CodeActionKindQuickFix) {
		return actions
	}
	d, latest := s.settled(ctx, params.TextDocument.URI)
	if d == nil {
		return actions
	}
	var here []shown
	checked := fix.Checked{Report: &report.Report{}, Drafts: latest.drafts()}
	for f := range latest.each {
		if line := f.at.Line - 1; f.Fix != nil && f.in == d && int(params.Range.Start.Line) <= line && line <= int(params.Range.End.Line) {
			here, checked.Report.Findings = append(here, f), append(checked.Report.Findings, *f.Finding)
		}
	}
	if len(here) == 0 {
		return actions
	}
	for _, unit := range latest.units() {
		checked.Scopes = append(checked.Scopes, unit.Scope)
	}
	fix.Offer(checked, false)
	for i, f := range here {
		repair := checked.Report.Repairs[&checked.Report.Findings[i]]
		if len(repair.Replacements) == 0 {
			continue
		}
		title := suggest.Capitalised(f.Fix.Title)
		if repair.Caveat != "" {
			title += " (" + fromRoot(f.root, repair.Caveat) + ")"
		}
		action := protocol.CodeAction{
			Title: escape.Line(title), Kind: new(protocol.CodeActionKindQuickFix), IsPreferred: new(!repair.Unsafe),
			Diagnostics: []protocol.Diagnostic{latest.diagnostic(f)}, Edit: latest.edit(repair.Replacements),
		}
		same := func(other protocol.CodeAction) bool {
			return other.Title == action.Title && other.Diagnostics[0].Range == action.Diagnostics[0].Range
		}
		if !slices.ContainsFunc(actions, same) {
			actions = append(actions, action)
		}
	}
	return actions
}

func (s *snapshot) edit(replacements []report.Replacement) *protocol.WorkspaceEdit {
	changes := map[protocol.DocumentUri][]protocol.TextEdit{}
	for _, r := range replacements {
		d := s.named(r.File)
		stretch := protocol.Range{Start: d.position(r.Line, r.Column), End: d.position(r.EndLine, r.EndColumn)}
		changes[d.uri] = append(changes[d.uri], protocol.TextEdit{Range: stretch, NewText: r.Text})
	}
	return &protocol.WorkspaceEdit{Changes: changes}
}
