// Package suppress drops the findings that the user has accepted, and reports
// the suppressions that no longer do anything.
package suppress

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/app/config"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rules/rehearsal"
)

// Rules are the findings about suppressions. They have no Check, since they
// judge the other rules' findings.
func Rules() []*check.Rule { return []*check.Rule{invalidSuppression, unusedSuppression} }

var invalidSuppression = &check.Rule{
	Name:     "invalid-suppression",
	Stage:    check.StageSettings,
	Predicts: []check.Status{check.Nothing},
	Summary:  "A `kcheck:ignore` comment or annotation gives no reason, or names no known rule.",
	Doc:      "Such a suppression hides nothing. Write `# kcheck:ignore RULE[,RULE] REASON`, or the annotation `kcheck.dev/ignore: RULE[,RULE] REASON`.",
}

var unusedSuppression = &check.Rule{
	Name:     "unused-suppression",
	Stage:    check.StageSettings,
	Predicts: []check.Status{check.Nothing},
	Summary:  "A `kcheck:ignore` comment or annotation hides no finding.",
	Doc: "Left in place, it would hide the next real failure there. It is not reported where the run could not have made the finding: " +
		"offline, without a cluster, or on only part of the files.",
}

// Suppression accepts one rule's findings in one place.
type Suppression struct {
	Rule, Reason string
	// Position is where it is written.
	Position object.Position
	Covers   func(*check.Finding) bool
	// reach holds all that it may cover, so that it need not be tried on every finding.
	reach reach
	// Partial means that it reaches beyond what this run checked.
	Partial bool
}

// parse reads "RULE[,RULE] REASON".
func parse(text string, position object.Position, within reach, covers func(*check.Finding) bool) []Suppression {
	names, reason, _ := strings.Cut(strings.ReplaceAll(strings.TrimSpace(text), ", ", ","), " ")
	var all []Suppression
	for name := range strings.SplitSeq(strings.TrimSuffix(names, ":"), ",") {
		all = append(all, Suppression{Rule: name, Reason: strings.Trim(reason, " -:"), Position: position, Covers: covers, reach: within})
	}
	return all
}

// Levels gives findings the severities that the configuration sets. What could
// not be looked at stays unverified, unless its rule is off or is about nothing else.
func Levels(findings []check.Finding, levels map[string]config.Level, rules []*check.Rule) []check.Finding {
	if len(levels) == 0 {
		return findings
	}
	findings = slices.DeleteFunc(findings, func(f check.Finding) bool { return levels[f.Rule] == config.Off })
	byName := check.ByName(rules)
	for i := range findings {
		f := &findings[i]
		severity, err := check.ParseSeverity(string(levels[f.Rule]))
		if err == nil && (f.Severity > check.Unverified || byName[f.Rule].Has(check.AboutGap)) {
			f.Severity = severity
		}
	}
	return findings
}

// Run says what a run could see, so that an idle suppression can be judged.
type Run struct {
	Rules []*check.Rule
	// Sees reports whether the run had all that the rule may need.
	Sees func(*check.Rule) bool
}

// Apply returns the findings that remain, with those about the suppressions,
// and the number that it dropped.
func Apply(findings []check.Finding, suppressions []Suppression, run Run) ([]check.Finding, int) {
	if len(suppressions) == 0 {
		return findings, 0
	}
	rules, index := map[string]*check.Rule{}, newIndex(suppressions)
	var names []string
	for _, rule := range slices.Concat(run.Rules, rehearsal.Rules()) {
		rules[rule.Name], names = rule, append(names, rule.Name)
	}
	// One annotation in a base is one suppression for each of its overlays.
	used, total := map[identity]bool{}, len(findings)
	// Where some rule could not look, a suppression may yet be needed.
	unseen := map[*Suppression]bool{}
	findings = slices.DeleteFunc(findings, func(f check.Finding) (dropped bool) {
		for s := range index.covering(&f, f.Rule) {
			if s.Reason != "" {
				used[s.identity()], dropped = true, true
			}
		}
		if !dropped && f.Severity == check.Unverified {
			for s := range index.covering(&f, anyRule) {
				unseen[s] = true
			}
		}
		return dropped
	})
	dropped := total - len(findings)
	for i := range suppressions {
		s := &suppressions[i]
		finding := check.Finding{Rule: invalidSuppression.Name, Severity: check.Warning, Predicts: check.Nothing, Position: s.Position}
		switch {
		case used[s.identity()]:
			continue
		case rules[s.Rule] == nil:
			finding.Message, finding.Help = fmt.Sprintf("there is no rule %q to suppress", s.Rule), "use the name in brackets at the end of the finding"
			if near := suggest.Nearest(s.Rule, names); near != "" {
				finding.Help = "did you mean " + near + "?"
			}
		case s.Reason == "":
			finding.Message, finding.Help = "the suppression of "+s.Rule+" gives no reason, so it does not apply",
				"say after the rule's name why the finding is acceptable"
		// A rehearsal is a matter of the flag, so its suppressions are idle in most runs.
		case s.Partial || slices.Contains(rehearsal.Rules(), rules[s.Rule]) || !run.Sees(rules[s.Rule]) || unseen[s]:
			continue
		default:
			finding.Rule, finding.Message, finding.Help = unusedSuppression.Name, "no finding of "+s.Rule+" is suppressed here", "remove the suppression"
		}
		used[s.identity()], findings = true, append(findings, finding)
	}
	return findings, dropped
}

type identity struct {
	rule, file string
	line       int
}

func (s *Suppression) identity() identity { return identity{s.Rule, s.Position.File, s.Position.Line} }
