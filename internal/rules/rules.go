// Package rules lists kcheck's rules. Each lives in a file of its own, in the
// package of its stage, and has fixtures in testdata/rules/NAME.txtar.
package rules

import (
	"slices"

	"github.com/kcheck-dev/kcheck/internal/app/audit"
	"github.com/kcheck-dev/kcheck/internal/app/suppress"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/rules/apply"
	"github.com/kcheck-dev/kcheck/internal/rules/config"
	"github.com/kcheck-dev/kcheck/internal/rules/create"
	"github.com/kcheck-dev/kcheck/internal/rules/image"
	"github.com/kcheck-dev/kcheck/internal/rules/network"
	"github.com/kcheck-dev/kcheck/internal/rules/provider"
	"github.com/kcheck-dev/kcheck/internal/rules/rollout"
	"github.com/kcheck-dev/kcheck/internal/rules/schedule"
	"github.com/kcheck-dev/kcheck/internal/rules/start"
	"github.com/kcheck-dev/kcheck/internal/rules/storage"
)

// All returns every rule, in the order that a pod meets their stages.
func All() []*check.Rule {
	return slices.Concat(
		apply.Rules(),
		create.Rules(),
		storage.Rules(),
		schedule.Rules(),
		image.Rules(),
		config.Rules(),
		start.Rules(),
		provider.Rules(),
		rollout.Rules(),
		network.Rules(),
	)
}

// Documented adds the rules about a run itself, which no checker runs.
func Documented() []*check.Rule {
	return slices.Concat(All(), suppress.Rules(), []*check.Rule{audit.NotAudited})
}

// Named finds a rule, or returns nil.
func Named(name string) *check.Rule {
	for _, rule := range Documented() {
		if rule.Name == name {
			return rule
		}
	}
	return nil
}

// Names lists the names of all rules.
func Names() []string {
	var names []string
	for _, rule := range Documented() {
		names = append(names, rule.Name)
	}
	return names
}
