package check

import (
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/cluster"
)

// Step is one question that an analysis asks of a subject, such as a container.
type Step[T any] struct {
	// Rule is the step's name, and is told to the user if the step breaks.
	Rule string
	// When, if set, says whether the step concerns the subject.
	When func(T) bool
	// Unless names earlier steps. If one of them has settled the matter, this one is left out.
	Unless []string
	// Judge files its findings with the subject. It reports whether they settle the matter.
	Judge func(T) (settled bool)
}

// Always adapts a judge that leaves no later step out.
func Always[T any](judge func(T)) func(T) bool {
	return func(subject T) bool {
		judge(subject)
		return false
	}
}

// RunSteps asks the steps in order. A step that panics costs only itself, and
// gives one of the findings that are returned.
func RunSteps[T any](facts *Facts, steps []Step[T], subject T) (broken []Finding) {
	var settled []string
	for i := range steps {
		step := &steps[i]
		if slices.ContainsFunc(step.Unless, func(rule string) bool { return slices.Contains(settled, rule) }) {
			continue
		}
		broken = append(broken, facts.Survive(step.Rule, func() {
			if (step.When == nil || step.When(subject)) && step.Judge(subject) {
				settled = append(settled, step.Rule)
			}
		})...)
	}
	return broken
}

// Survive does some work of a rule. If that panics, it gives the one finding that says so.
func (f *Facts) Survive(rule string, work func()) (broken []Finding) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		err := fmt.Errorf("rule %s broke: %v", rule, cause)
		if f.onPanic != nil {
			f.onPanic(rule, err, debug.Stack())
		}
		unknown := &cluster.Unknown{Cause: err.Error(), Remedy: "this is a bug in kcheck: please report it"}
		broken = []Finding{{Rule: rule, Message: err.Error(), Unknown: unknown}}
	}()
	work()
	return nil
}
