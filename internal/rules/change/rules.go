// Package change predicts what a deploy does to the things that it does not write.
package change

import (
	"slices"

	"github.com/kcheck-dev/kcheck/internal/check"
)

// Rules lists the rules of this stage. They put the other rules' questions about the workloads that run already.
func Rules(others []*check.Rule) []*check.Rule {
	asked := slices.DeleteFunc(slices.Clone(others), func(rule *check.Rule) bool { return !rule.Has(check.BrokenByNeighbours) })
	return []*check.Rule{breaksRunningWorkload(asked), deletesData}
}
