//go:build e2e && linux

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/rehearse"
	"github.com/kcheck-dev/kcheck/internal/rules/rehearsal"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
)

// The fixtures are like those of other rules. A pattern also sees the notes, the cause and the fix's title,
// and a deploy without expectations must start in full.
func TestFixtures(t *testing.T) {
	for _, rule := range rehearsal.Rules() {
		archive, err := txtar.ParseFile(filepath.Join(fixture.Path(t, "rehearsals"), rule.Name+".txtar"))
		if err != nil {
			t.Fatal(err)
		}
		for _, section := range archive.Files {
			c := fixture.Case{Rule: rule.Name, Name: section.Name, Text: "# deep\n" + withImages(t, string(section.Data))}
			t.Run(c.String(), func(t *testing.T) {
				t.Parallel()
				rehearseCase(t, c)
			})
		}
	}
}

func rehearseCase(t *testing.T, c fixture.Case) {
	rehearser, err := rehearse.Open(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer rehearser.Close()
	scope, live := c.Objects(t)
	checker := c.Checker(t, live)
	findings := checker.Check(t.Context(), scope).Findings
	summary := rehearser.Rehearse(t.Context(), []rehearse.Unit{{Scope: scope, Checker: checker, Findings: &findings}})
	// What the other rules guess is their own fixtures' business.
	rules := check.ByName(rehearsal.Rules())
	findings = slices.DeleteFunc(findings, func(f check.Finding) bool { return rules[f.Rule] == nil && f.Severity < check.Error })
	check.Locate(findings)
	for i := range findings {
		f := &findings[i]
		f.Help += "\n" + strings.Join(f.Notes, "\n")
		if f.Unknown != nil {
			f.Help += "\n" + f.Unknown.Cause
		}
		if f.Fix != nil {
			f.Help += "\nfix: " + f.Fix.Title
		}
		if rule := rules[f.Rule]; rule != nil && !slices.Contains(rule.Predicts, f.Predicts) {
			t.Errorf("%s predicts %s without declaring it", f.Rule, f.Predicts)
		}
	}
	c.Compare(t, findings)
	if len(c.Wants(t)) == 0 && (summary.Tried == 0 || len(summary.Passes) != summary.Tried) {
		t.Errorf("not all started: %q %+v", summary.Lines(), findings)
	}
}
