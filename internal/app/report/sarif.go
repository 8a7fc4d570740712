package report

import (
	"cmp"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/version"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const (
	sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
	// A change to what fingerprints are made of needs a new key.
	fingerprintKey = "kcheck/v1"
)

var sarifLevels = map[check.Severity]string{check.Error: "error", check.Warning: "warning", check.Unverified: "note"}

// SARIF writes a SARIF 2.1.0 log.
func SARIF(out io.Writer, r *Report, options Options) error {
	invocation := sarifInvocation{ExecutionSuccessful: true}
	for _, line := range r.summary() {
		invocation.Notifications = append(invocation.Notifications, sarifNotification{Level: "note", Message: sarifMessage(line)})
	}
	run := sarifRun{ColumnKind: "unicodeCodePoints", Invocations: []sarifInvocation{invocation}, Results: []sarifResult{}}
	driver := &run.Tool.Driver
	*driver = sarifDriver{Name: "kcheck", Version: version.String(), InformationURI: "https://github.com/kcheck-dev/kcheck", Rules: []sarifRule{}}
	files := newRepository(options.Workspace)
	for _, e := range r.entries(files, options) {
		if e.wholeRun && !e.blocks {
			continue // It is among the notifications.
		}
		result := sarifResultOf(&e, files)
		result.RuleIndex = slices.IndexFunc(driver.Rules, func(rule sarifRule) bool { return rule.ID == e.Rule })
		if result.RuleIndex < 0 {
			result.RuleIndex, driver.Rules = len(driver.Rules), append(driver.Rules, r.sarifRule(e.Rule))
		}
		if repair, ok := r.repair(e.Finding); ok && len(repair.Replacements) > 0 {
			result.Fixes = []sarifFix{sarifFixOf(e.Fix.Title, repair, files)}
		}
		run.Results = append(run.Results, result)
	}
	return writeJSON(out, sarifLog{Schema: sarifSchema, Version: "2.1.0", Runs: []sarifRun{run}})
}

func (r *Report) sarifRule(name string) sarifRule {
	rule := &check.Rule{}
	if i := slices.IndexFunc(r.Rules, func(rule *check.Rule) bool { return rule.Name == name }); i >= 0 {
		rule = r.Rules[i]
	}
	summary := sarifText{Text: cmp.Or(rule.Summary, name)}
	described := sarifRule{
		ID: name, ShortDescription: summary, FullDescription: summary, Help: sarifText{Text: cmp.Or(rule.Doc, summary.Text), Markdown: rule.Doc},
	}
	described.Properties.Tags = []string{"kubernetes"}
	for _, status := range rule.Predicts {
		described.Properties.Tags = append(described.Properties.Tags, string(status))
	}
	return described
}

// sarifMessage keeps text from forming a link, [text](target), or a placeholder, {0}.
func sarifMessage(text string) sarifText {
	return sarifText{Text: strings.NewReplacer("](", "] (", "{", "{{", "}", "}}").Replace(text)}
}

func sarifResultOf(e *entry, files *repository) sarifResult {
	// GitHub refuses a result that has no physical location.
	location := sarifLocationOf(file{path: e.path(), tracked: e.file.tracked}, e.Position)
	if ref := e.Ref(); e.Object != nil {
		location.Logical = []sarifLogical{{Name: escape.Line(ref.Name), FullName: escape.Line(ref.String()), Kind: "resource"}}
	}
	result := sarifResult{
		RuleID: e.Rule, Level: sarifLevels[e.Severity], Message: sarifMessage(e.text()),
		Locations: []sarifLocation{location}, Fingerprints: map[string]string{fingerprintKey: e.fingerprint},
	}
	result.Properties.Predicts, result.Properties.Field = string(e.Predicts), escape.Line(string(e.Field))
	if via := e.Position.Via; via != nil {
		related := sarifLocationOf(files.find(*via), *via)
		related.Message = &sarifText{Text: "used here"}
		result.RelatedLocations = []sarifLocation{related}
	}
	return result
}

func sarifLocationOf(f file, position object.Position) sarifLocation {
	var location sarifLocation
	location.Physical.Artifact = sarifArtifactOf(f)
	if position.Line > 0 {
		region := &sarifRegion{StartLine: position.Line, StartColumn: position.Column}
		if position.EndColumn > position.Column {
			region.EndLine, region.EndColumn = position.Line, position.EndColumn
		}
		location.Physical.Region = region
	}
	return location
}

func sarifArtifactOf(f file) sarifArtifact {
	switch {
	case f.tracked:
		return sarifArtifact{URI: (&url.URL{Path: f.path}).String(), Base: "%SRCROOT%"}
	case filepath.IsAbs(f.path):
		return sarifArtifact{URI: (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(f.path, "/")}).String()}
	}
	return sarifArtifact{URI: (&url.URL{Path: f.path}).String()}
}

func sarifFixOf(title string, repair Repair, files *repository) sarifFix {
	change := sarifChange{Artifact: sarifArtifactOf(files.find(object.Position{File: repair.Replacements[0].File}))}
	// Each replacement is made after those before it, so the last place is first.
	for _, r := range slices.Backward(repair.Replacements) {
		change.Replacements = append(change.Replacements, sarifReplacement{
			Deleted: sarifRegion{StartLine: r.Line, StartColumn: r.Column, EndLine: r.EndLine, EndColumn: r.EndColumn}, Inserted: sarifText{Text: r.Text},
		})
	}
	if repair.Caveat != "" {
		title += " (" + repair.Caveat + ")"
	}
	fix := sarifFix{Description: sarifMessage(escape.Line(title)), Changes: []sarifChange{change}}
	fix.Properties.Safe = !repair.Unsafe
	return fix
}
