package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// spareUpdates lowers the errors that the rest of an update takes away. Rules
// judge manifests as written, which keeps their findings at the right lines. So
// they are asked once more, about the deploy as the cluster will have it.
// It returns the errors that the lowered ones were hiding.
func (c *Checker) spareUpdates(ctx context.Context, scope *object.Scope, facts *Facts, findings []Finding) (hidden []Finding) {
	if c.Target.Origin != cluster.Live && c.Target.Origin != cluster.Snapshot {
		return nil
	}
	var failing []*Finding
	for i := range findings {
		if f := &findings[i]; f.Severity == Error && f.Object != nil && f.Object.JSON != nil && c.stageOf(f) != StageApply {
			failing = append(failing, f)
		}
	}
	if len(failing) == 0 {
		return nil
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
		return nil
	}
	remaining := map[object.Ref][]Finding{}
	for _, f := range c.errorsOf(ctx, &applied) {
		remaining[f.Ref()] = append(remaining[f.Ref()], f)
	}
	before, lowered := map[object.Ref][]string{}, map[*object.Object]bool{}
	for _, f := range failing {
		before[f.Ref()] = append(before[f.Ref()], f.Rule)
		switch left := remaining[f.Ref()]; {
		case slices.ContainsFunc(left, func(other Finding) bool { return other.Rule == f.Rule }):
		case merged[f.Object] != nil:
			lowered[f.Object] = true
			f.Doubt(MayBeSupplied, fmt.Sprintf("The live %s has fields that make up for it, and kubectl apply keeps them. The manifest alone lacks them.", f.Object.GVK.Kind))
		case len(pruned) > 0 && len(left) == 0 && !expected.BeforeUpgrade(f.Object):
			f.Doubt(MayBeSupplied, fmt.Sprintf("It passes once Helm has deleted what the chart no longer has, such as %s.", pruned[0].Ref()))
		}
	}
	for _, w := range facts.Workloads {
		for _, f := range remaining[w.Object.Ref()] {
			// A snapshot has too little of a container that only the live object has.
			written := f.Container == "" || slices.ContainsFunc(w.Containers, func(c workload.Container) bool { return c.Name == f.Container })
			if lowered[w.Object] && written && !slices.Contains(before[f.Ref()], f.Rule) {
				// The merged lists may be longer than the written ones, so no edit is safe.
				f.Object, f.Fix = w.Object, nil
				hidden = append(hidden, f)
			}
		}
	}
	return hidden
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
		if !fails[o] || w.Before == nil || w.IsPod() || expected.Recreated(o) || expected.Tracked(facts.Scope, o, w.Before) || expected.OnlyServerSide(w.Before) {
			continue
		}
		kind, _ := object.Builtin(o.GVK)
		if applied, _ := facts.Cluster.Get(kind, o.Namespace(), o.Name()); applied != nil && applied != o && applied.Source == o.Source {
			merged[o] = applied
		}
	}
	return merged
}

func (c *Checker) errorsOf(ctx context.Context, scope *object.Scope) []Finding {
	later := *c
	later.Rules = slices.DeleteFunc(slices.Clone(c.Rules), func(rule *Rule) bool { return rule.Stage == StageApply })
	return slices.DeleteFunc(later.findings(later.Facts(ctx, scope)), func(f Finding) bool { return f.Severity != Error || f.Object == nil })
}
