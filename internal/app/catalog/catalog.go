// Package catalog lists every name that a finding can carry.
package catalog

import (
	"slices"

	"github.com/kcheck-dev/kcheck/internal/app/audit"
	"github.com/kcheck-dev/kcheck/internal/app/suppress"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/rules"
	"github.com/kcheck-dev/kcheck/internal/rules/rehearsal"
)

// Rules gives the checker's rules, and those about a run itself, which no checker runs.
func Rules() []*check.Rule {
	return slices.Concat(rules.All(), rehearsal.Rules(), suppress.Rules(), []*check.Rule{audit.NotAudited, SnapshotTooOld})
}

// SnapshotTooOld is reported by the command, which knows the file.
var SnapshotTooOld = &check.Rule{
	Name:     "snapshot-too-old",
	Stage:    check.StageSettings,
	Predicts: []check.Status{check.Nothing},
	Summary:  "The snapshot is older than the limit.",
	Doc: "Findings describe the cluster as it was then. The limit is 30 days, unless `--max-snapshot-age` or `maxSnapshotAge` in the configuration sets " +
		"another. To make an old snapshot block, add `rules: {snapshot-too-old: error}`.",
}

// Named finds a rule, or returns nil.
func Named(name string) *check.Rule {
	for _, rule := range Rules() {
		if rule.Name == name {
			return rule
		}
	}
	return nil
}

// Names lists the names of all rules.
func Names() []string {
	var names []string
	for _, rule := range Rules() {
		names = append(names, rule.Name)
	}
	return names
}
