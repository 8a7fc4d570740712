package check

import (
	"slices"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Survey is work on all the objects that a scope sees. That on the objects of the
// environment runs once, however many units it has.
type Survey[T any] struct {
	compute func([]*object.Object) T
	own     *Analysis[T]
}

// NewSurvey declares a survey. Keep it in a package variable.
func NewSurvey[T any](compute func(objects []*object.Object) T) *Survey[T] {
	return &Survey[T]{compute, NewAnalysis(func(facts *Facts) T { return compute(slices.Concat(facts.Scope.Objects, facts.Scope.Neighbours)) })}
}

// Of gives the result for the scope with its neighbours, and then that for its environment, if it has one.
func (s *Survey[T]) Of(facts *Facts) []T {
	if facts.Scope.Environment == nil {
		return []T{s.own.Of(facts)}
	}
	return []T{s.own.Of(facts), object.Shared(facts.Scope.Environment, s, s.compute)}
}

// WorkloadsAround lists the workloads of all the environment's units, which may include this one.
func (f *Facts) WorkloadsAround() []*workload.Workload {
	type key struct{ target *cluster.Target }
	return object.Shared(f.Scope.Environment, key{f.Cluster.Target}, func(objects []*object.Object) (all []*workload.Workload) {
		for _, o := range objects {
			if w := workload.Build(f.Cluster, o, f.Settings.Shapes); w != nil {
				all = append(all, w)
			}
		}
		return all
	})
}

// withProducts adds to an environment what the operators of its objects will make.
func withProducts(environment *object.Environment) *object.Environment {
	if environment == nil {
		return nil
	}
	type key struct{}
	return object.Shared(environment, key{}, func(objects []*object.Object) *object.Environment {
		return environment.With(expected.Objects(&object.Scope{Objects: objects}, nil))
	})
}

// doubtUnseen allows for what kcheck could not see when it rendered the scope or its environment.
func doubtUnseen(findings []Finding, scope *object.Scope) {
	for i := range findings {
		f := &findings[i]
		if !f.Certain() {
			continue
		}
		if scope.Doubt != "" && f.Object != nil {
			f.Doubt(MayBeChanged, scope.Doubt)
		} else if f.Absent != nil {
			if gap, found := scope.Environment.GapIn(f.Absent.Namespace); found {
				f.Doubt(MayBeSupplied, gap.Name+" was not rendered, and may make it.")
			}
		}
	}
}
