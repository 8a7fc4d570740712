package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/expected"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// spareUpdates lowers the errors that the rest of an update takes away. Rules
// judge manifests as written, which keeps their findings at the right lines. So
// they are asked once more, about the deploy as the cluster will have it.
func (c *Checker) spareUpdates(ctx context.Context, scope *object.Scope, facts *Facts, findings []Finding) {
	if c.Settings.Final || c.Target.Origin != cluster.Live && c.Target.Origin != cluster.Snapshot {
		return
	}
	var failing []*Finding
	for i := range findings {
		if f := &findings[i]; f.Severity == Error && f.Object != nil && f.Object.JSON != nil && c.stageOf(f) != StageApply {
			failing = append(failing, f)
		}
	}
	if len(failing) == 0 {
		return
	}
	applied, merged := *scope, keptFields(facts, failing)
	applied.Objects = slices.Clone(scope.Objects)
	for i, o := range applied.Objects {
		if merged[o] != nil {
			applied.Objects[i] = merged[o]
		}
	}
	pruned := expected.Pruned(facts.Cluster, facts.Scope)
	if applied.Objects = append(applied.Objects, pruned...); len(merged)+len(pruned) == 0 {
		return
	}
	remaining := c.errorsOf(ctx, &applied)
	for _, f := range failing {
		switch {
		case remaining[failure{f.Ref(), f.Predicts}]:
		case merged[f.Object] != nil:
			f.Lower(fmt.Sprintf("The live %s has fields that make up for it, and kubectl apply keeps them. The manifest alone lacks them.", f.Object.GVK.Kind))
		case len(pruned) > 0:
			f.Lower(fmt.Sprintf("It passes once Helm has deleted what the chart no longer has, such as %s.", pruned[0].Ref()))
		}
	}
}

func (c *Checker) stageOf(f *Finding) Stage {
	return c.Rules[slices.IndexFunc(c.Rules, func(rule *Rule) bool { return rule.Name == f.Rule })].Stage
}

// keptFields gives the failing workloads as kubectl apply leaves them.
func keptFields(facts *Facts, failing []*Finding) map[*object.Object]*object.Object {
	fails := map[*object.Object]bool{}
	for _, f := range failing {
		fails[f.Object] = true
	}
	merged := map[*object.Object]*object.Object{}
	for _, w := range facts.Workloads {
		o := w.Object
		if !fails[o] || w.Before == nil || w.IsPod() || expected.Recreated(o) || expected.Tracked(facts.Scope, o, w.Before) {
			continue
		}
		kind, _ := object.Builtin(o.GVK)
		if applied, _ := facts.Cluster.Get(kind, o.Namespace(), o.Name()); applied != nil && applied != o && applied.Source == o.Source {
			merged[o] = applied
		}
	}
	return merged
}

// failure leaves out the rule, since one cause may only give way to the next.
type failure struct {
	object.Ref
	status Status
}

func (c *Checker) errorsOf(ctx context.Context, scope *object.Scope) map[failure]bool {
	later := *c
	later.Rules = slices.DeleteFunc(slices.Clone(c.Rules), func(rule *Rule) bool { return rule.Stage == StageApply })
	errors := map[failure]bool{}
	for _, f := range later.findings(later.Facts(ctx, scope)) {
		if f.Severity == Error && f.Object != nil {
			errors[failure{f.Ref(), f.Predicts}] = true
		}
	}
	return errors
}
