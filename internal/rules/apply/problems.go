package apply

import (
	"iter"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// problems yields the reader's faults of some kinds, each with an error
// finding for the rule to adjust.
func problems(pass *check.Pass, kinds ...object.ProblemKind) iter.Seq2[object.Problem, check.Finding] {
	return func(yield func(object.Problem, check.Finding) bool) {
		each := func(owner *object.Object, all []object.Problem) bool {
			for _, p := range all {
				if !slices.Contains(kinds, p.Kind) {
					continue
				}
				finding := check.Finding{Message: p.Message, Help: p.Help, Object: owner, Field: p.Field, Position: p.Position}
				if p.Doubt != "" {
					finding.Doubt(check.NotFatal, p.Doubt)
				}
				if !yield(p, finding) {
					return false
				}
			}
			return true
		}
		if !each(nil, pass.Scope.Problems) {
			return
		}
		for _, o := range pass.Scope.Objects {
			if !each(o, o.Problems) {
				return
			}
		}
	}
}
