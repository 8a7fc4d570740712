// Package rules lists kcheck's rules. Each lives in a file of its own, in the
// package of its stage, and has fixtures in testdata/rules/NAME.txtar.
package rules

import (
	"slices"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/rules/apply"
	"github.com/kcheck-dev/kcheck/internal/rules/change"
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
	all := slices.Concat(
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
	return append(all, change.Rules(all)...)
}
