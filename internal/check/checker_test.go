package check

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func reporting(name string, severity Severity, yieldsTo ...string) *Rule {
	return &Rule{Name: name, Predicts: []Status{Rejected}, YieldsTo: yieldsTo, Check: func(pass *Pass) {
		pass.Report(Finding{Doubts: map[Severity]Doubts{Warning: Inferred, Unverified: NotLookedAt}[severity], Object: pass.Scope.Objects[0]})
	}}
}

func outcome(t *testing.T, rules ...*Rule) (said []string, findings []Finding) {
	t.Helper()
	checker := Checker{Rules: rules, Target: cluster.Nowhere()}
	findings = checker.Check(t.Context(), &object.Scope{Objects: []*object.Object{object.Of(&corev1.Service{})}}).Findings
	for _, f := range findings {
		said = append(said, f.Severity.String()+" "+f.Rule)
	}
	return said, findings
}

func TestAPanicCostsOnlyItsRule(t *testing.T) {
	broken := &Rule{Name: "broken", Predicts: []Status{Rejected}, Check: func(*Pass) { panic("oops") }}
	got, findings := outcome(t, broken, reporting("sound", Error))
	if want := []string{"unverified broken", "error sound"}; !slices.Equal(got, want) || !strings.Contains(findings[0].Message, "oops") {
		t.Errorf("got %v, want %v", findings, want)
	}
}

func TestARuleYieldsOnlyToWhatIsAsGrave(t *testing.T) {
	got, _ := outcome(t, reporting("cause", Warning), reporting("echo", Warning, "cause"), reporting("graver", Error, "cause"))
	if want := []string{"warning cause", "error graver"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAPanicCostsOnlyItsStep(t *testing.T) {
	var asked []string
	step := func(name string, settles bool, unless ...string) Step[int] {
		return Step[int]{Rule: name, Unless: unless, Judge: func(int) bool {
			asked = append(asked, name)
			return settles
		}}
	}
	broken := RunSteps(&Facts{}, []Step[int]{
		{Rule: "broken", Judge: func(int) bool { panic("oops") }}, step("first", true, "broken"), step("left-out", false, "first"), step("last", false),
	}, 0)
	if !slices.Equal(asked, []string{"first", "last"}) || len(broken) != 1 || broken[0].Rule != "broken" || broken[0].Grade() != Unverified {
		t.Errorf("asked %v, and got %+v", asked, broken)
	}
}
