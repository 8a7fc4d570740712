package suppress_test

import (
	"testing"

	"github.com/kcheck-dev/kcheck/internal/app/suppress"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
)

func TestFixtures(t *testing.T) {
	for _, c := range fixture.In(t, "suppressions") {
		t.Run(c.String(), func(t *testing.T) {
			scope, live := c.Objects(t)
			checker := c.Checker(t, live)
			findings := checker.Check(t.Context(), scope).Findings
			check.Locate(findings)
			run := suppress.Run{Rules: checker.Rules, Sees: func(*check.Rule) bool { return true }}
			findings, _ = suppress.Apply(findings, suppress.InAnnotations(scope.Objects), run)
			c.Compare(t, findings)
		})
	}
}
