package check

import (
	"context"
	"runtime"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Checker runs rules. It is safe for concurrent use.
type Checker struct {
	Rules []*Rule
	// Disabled names rules whose findings are dropped. They still run, or what
	// merely follows from their findings would surface under another rule's name.
	Disabled []string
	Target   *cluster.Target
	// Registry is nil when offline.
	Registry Registry
	// Files is nil unless the files inside images are to be read.
	Files Files
	// Login is nil if the user's own Docker login is not to be used.
	Login    Login
	Settings Settings
	// OnPanic, if set, hears of a rule that broke. The other rules carry on.
	OnPanic func(rule string, cause error, stack []byte)
}

// Result is the outcome for one scope.
type Result struct {
	// Findings are in the order of the rules.
	Findings []Finding
	// Workloads are those that were checked.
	Workloads []*workload.Workload
}

// Check predicts what happens when the scope is applied. Look-ups that the
// context cuts short give unverified findings.
func (c *Checker) Check(ctx context.Context, scope *object.Scope) Result {
	facts := c.Facts(ctx, scope)
	findings := c.findings(facts)
	facts.Conclude(findings)
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return slices.Contains(c.Disabled, f.Rule) })
	return Result{Findings: findings, Workloads: facts.Workloads}
}

func (c *Checker) findings(facts *Facts) []Finding {
	reported := parallel.Map(c.Rules, c.concurrency(len(facts.Scope.Objects)), func(rule *Rule) []Finding { return run(rule, facts) })
	facts.analyses = memo.Table{} // They are large, and only rules need them.
	findings := dropAfterRejection(c.Rules, dropConsequences(c.Rules, reported))
	explainRemovals(findings, facts.Cluster)
	return findings
}

// Conclude adds the doubts that hold for any finding of the scope, and leads each back to its manifest.
func (f *Facts) Conclude(findings []Finding) {
	DoubtIdleWorkloads(findings, f)
	doubtUnseen(findings, f.Scope)
	for i := range findings {
		f.AsWritten(&findings[i])
	}
}

// Facts prepares a scope for rules and analyses.
func (c *Checker) Facts(ctx context.Context, scope *object.Scope) *Facts {
	whole := *scope
	whole.Neighbours = slices.Concat(expected.Objects(scope, c.Settings.Existing), scope.Neighbours)
	whole.Environment = withProducts(scope.Environment)
	view := c.Target.View(ctx, &whole)
	applied := whole
	applied.Objects = asApplied(view, scope.Objects, c.concurrency(len(scope.Objects)))
	workloads := parallel.Map(applied.Objects, c.concurrency(len(scope.Objects)), func(o *object.Object) *workload.Workload {
		return workload.Build(view, o, c.Settings.Shapes)
	})
	return &Facts{
		Context: ctx, Scope: &applied, Cluster: view, Registry: c.Registry, Files: c.Files, Login: c.Login, Settings: &c.Settings, onPanic: c.OnPanic,
		Workloads: slices.DeleteFunc(workloads, func(w *workload.Workload) bool { return w == nil }),
	}
}

// concurrency is high where goroutines wait for an API server, and 1 for an
// admission request, where starting them would cost more than it saves.
func (c *Checker) concurrency(objects int) int {
	const waitingOnCluster = 16
	if _, cached := c.Target.Source.(cluster.Changing); cached && objects == 1 {
		return 1
	}
	if c.Target.Origin == cluster.Live {
		return waitingOnCluster
	}
	return runtime.GOMAXPROCS(0)
}

// dropConsequences keeps one finding for each cause.
func dropConsequences(rules []*Rule, reported [][]Finding) []Finding {
	type place struct {
		rule   string
		object *object.Object
	}
	type identity struct {
		place
		field    object.Path
		message  string
		position [2]int
		file     string
	}
	gravest, total := map[place]Severity{}, 0
	for _, findings := range reported {
		total += len(findings)
		for i := range findings {
			if f := &findings[i]; f.Severity > Unverified {
				gravest[place{f.Rule, f.Object}] = max(gravest[place{f.Rule, f.Object}], f.Severity)
			}
		}
	}
	kept, seen := make([]Finding, 0, total), map[identity]bool{}
	for i, rule := range rules {
		if len(reported[i]) > 0 {
			clear(seen)
		}
		for _, f := range reported[i] {
			id := identity{place{f.Rule, f.Object}, f.Field, f.Message, [2]int{f.Position.Line, f.Position.Column}, f.Position.File}
			explained := slices.ContainsFunc(rule.YieldsTo, func(better string) bool { return gravest[place{better, f.Object}] >= f.Severity })
			explained = explained || slices.ContainsFunc(rule.YieldsAtField, func(better string) bool {
				return gravest[place{better, f.Object}] >= f.Severity && reportedAt(rules, reported, better, &f)
			})
			if seen[id] || explained || f.Object != nil && f.Object.Partial && !rule.HoldsIfPartial {
				continue
			}
			seen[id] = true
			kept = append(kept, f)
		}
	}
	return kept
}

// reportedAt reports whether the named rule has a finding at the same field as f.
func reportedAt(rules []*Rule, reported [][]Finding, name string, f *Finding) bool {
	i := slices.IndexFunc(rules, func(rule *Rule) bool { return rule.Name == name })
	return slices.ContainsFunc(reported[i], func(other Finding) bool { return other.Object == f.Object && other.Field == f.Field })
}

func run(rule *Rule, facts *Facts) []Finding {
	pass := &Pass{Facts: facts, rule: rule}
	for _, broken := range facts.Survive(rule.Name, func() { rule.Check(pass) }) {
		pass.Report(broken)
	}
	return pass.findings
}
