package rules_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/app/catalog"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/rules"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
)

func TestFixtures(t *testing.T) {
	for _, c := range fixture.All(t) {
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			scope, live := c.Objects(t)
			findings := c.Checker(t, live).Check(t.Context(), scope).Findings
			check.Locate(findings)
			c.Compare(t, findings)
			for _, f := range findings {
				if !slices.Contains(catalog.Named(f.Rule).Predicts, f.Predicts) {
					t.Errorf("%s predicts %s without declaring it", f.Rule, f.Predicts)
				}
				if f.Help == "" && f.Severity > check.Unverified {
					t.Errorf("%s gives no help with %q", f.Rule, f.Message)
				}
			}
		})
	}
}

func TestEveryRuleHasAFailureAndALookAlike(t *testing.T) {
	fails, passes := map[string]bool{}, map[string]bool{}
	for _, c := range fixture.All(t) {
		if catalog.Named(c.Rule) == nil {
			t.Errorf("%s is not named after a rule", c)
		}
		wants := c.Wants(t)
		fails[c.Rule] = fails[c.Rule] || slices.ContainsFunc(wants, func(w fixture.Want) bool { return w.Rule == c.Rule })
		passes[c.Rule] = passes[c.Rule] || len(wants) == 0
	}
	for _, rule := range rules.All() {
		if name := rule.Name; !fails[name] || !passes[name] {
			t.Errorf("testdata/%s.txtar: has a failing case: %v; has a working one: %v", name, fails[name], passes[name])
		}
	}
}

func TestDeclarations(t *testing.T) {
	seen := map[string]bool{}
	for _, rule := range catalog.Rules() {
		if !regexp.MustCompile(`^[a-z]+(-[a-z0-9]+)+$`).MatchString(rule.Name) || seen[rule.Name] {
			t.Errorf("the name %q is malformed or taken", rule.Name)
		}
		seen[rule.Name] = true
		if rule.Stage == "" || len(rule.Predicts) == 0 || rule.Doc == "" || !strings.HasSuffix(rule.Summary, ".") {
			t.Errorf("%s lacks a stage, a status, documentation or a summary sentence", rule.Name)
		}
		for _, better := range slices.Concat(rule.YieldsTo, rule.YieldsAtField) {
			if other := catalog.Named(better); other == nil || slices.Contains(other.YieldsTo, rule.Name) {
				t.Errorf("%s yields to %s, which is no rule or yields back", rule.Name, better)
			}
		}
	}
}
