package lint_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
	"github.com/kcheck-dev/kcheck/lint"
)

func TestCheckUsesTheRegistrySnapshotAndSuppressions(t *testing.T) {
	stored, err := os.ReadFile("../testdata/released/snapshot-1.json")
	if err != nil {
		t.Fatal(err)
	}
	sealed := fixture.Registry(t).Options()
	var absent error
	var nodes []*corev1.Node
	checker, err := lint.New(lint.Options{
		Snapshot: stored, Deep: true, DialContext: sealed.DialContext, RegistryCA: sealed.CABundle,
		Rules: []lint.Rule{{Name: "look-around", Predicts: []string{"Rejected"}, Check: func(pass *lint.Pass) {
			_, absent = lint.Get[*corev1.Secret](pass, "default", "other")
			nodes, _ = lint.List[*corev1.Node](pass, "")
		}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	result, err := checker.Check(t.Context(), lint.Parse("a.yaml", []byte(`
apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
  - {name: a, image: "registry.test/arm-index:1.0"}
  - {name: b, image: "registry.test/shop/web:9"} # kcheck:ignore image-not-found pushed later
`), ""))
	if err != nil {
		t.Fatal(err)
	}
	has := func(rule string) bool {
		return slices.ContainsFunc(result.AtLeast(lint.Error), func(f lint.Finding) bool { return f.Rule == rule })
	}
	if !has("platform-mismatch") || has("image-not-found") || !errors.Is(absent, lint.ErrAbsent) || len(nodes) != 1 {
		t.Errorf("got %v, %v and %d nodes", result.Findings, absent, len(nodes))
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, options := range map[string]lint.Options{
		"only one":     {Profile: "kind", Snapshot: []byte("{}")},
		"no profile":   {Profile: "mini"},
		"OS/ARCH":      {Platforms: []string{"a/b/c/d"}},
		"no rule":      {Disable: []string{"style"}},
		"a rule needs": {Rules: []lint.Rule{{Name: "empty"}}},
	} {
		if _, err := lint.New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEveryBuiltinRuleIsDescribedAndCanBeDisabled(t *testing.T) {
	var names []string
	for _, rule := range lint.Builtin() {
		if names = append(names, rule.Name); rule.Summary == "" || len(rule.Predicts) == 0 {
			t.Errorf("%s is not described: %+v", rule.Name, rule)
		}
	}
	deploy := lint.Parse("a.yaml", []byte("{apiVersion: v1, kind: Pod, metadata: {name: A_}, spec: {containers: [{name: a, image: A}]}}"), "")
	rulesFound := func(disable ...string) (found []string) {
		checker, err := lint.New(lint.Options{Offline: true, Disable: disable})
		if err != nil {
			t.Fatal(err)
		}
		result, err := checker.Check(t.Context(), deploy)
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range result.AtLeast(lint.Error) {
			found = append(found, f.Rule)
		}
		return found
	}
	all, one, none := rulesFound(), rulesFound("invalid-name"), rulesFound(names...)
	if !slices.Equal(all, []string{"invalid-name", "invalid-image-name"}) || !slices.Equal(one, all[1:]) || len(none) > 0 {
		t.Errorf("got %v with all rules, %v with one disabled, and %v with none", all, one, none)
	}
}
