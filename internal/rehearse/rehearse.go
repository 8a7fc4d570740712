// Package rehearse starts each pod for a few seconds on the user's container engine,
// and finds out why those that fail do so. docs/rehearsal.md describes it.
package rehearse

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/kcheck-dev/kcheck/internal/base/cache"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rehearse/agentfile"
	"github.com/kcheck-dev/kcheck/internal/rehearse/engine"
	"github.com/kcheck-dev/kcheck/internal/rehearse/standin"
	"github.com/kcheck-dev/kcheck/internal/rules/rehearsal"
)

// Rehearser runs pods on one engine. It is safe for concurrent use.
type Rehearser struct {
	// Only, if set, picks the workloads to rehearse. The others run only where one of those calls their Service.
	Only func(scope *object.Scope, w *object.Object) bool

	engine   *engine.Engine
	agent    *agentfile.Agent
	identity *standin.Identity
	passes   *cache.Disk
	// Pods that wait for a backend must not hold all the memory, so each sort has its own share.
	subjects, backends *share
	pulls              memo.Map[string, error]
	// verdicts spares a check that is repeated, as under --wait, from running a pod again.
	verdicts     memo.Map[verdictKey, verdict]
	done, wanted atomic.Int64
}

type verdictKey struct {
	scope       *object.Scope
	workload    *object.Object
	fingerprint string
}

// Open finds the engine, and clears away what a killed run has left there. With no cache folder, no pass is remembered.
func Open(ctx context.Context, cacheDir string) (*Rehearser, error) {
	const cacheBytes = 16 << 20
	e, err := engine.Find(ctx)
	if err != nil {
		return nil, err
	}
	r := &Rehearser{engine: e, subjects: newShare(e.Memory / 2), backends: newShare(e.Memory / 3)}
	r.agent, err = agentfile.For(e.Architecture)
	if err == nil {
		r.identity, err = standin.NewIdentity()
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	if cacheDir != "" {
		r.passes = cache.NewDisk(filepath.Join(cacheDir, "rehearsal"), cacheBytes)
	}
	e.Sweep(ctx)
	return r, nil
}

// Close lets go of the engine.
func (r *Rehearser) Close() { r.engine.Close() }

// Progress counts the workloads that are done, and all that have been asked for.
func (r *Rehearser) Progress() (done, wanted int) { return int(r.done.Load()), int(r.wanted.Load()) }

// Unit is a scope that has been checked.
type Unit struct {
	Scope   *object.Scope
	Checker *check.Checker
	// Findings are the checker's. Rehearse adds its own, and drops the guesses that these settle.
	Findings *[]check.Finding
}

// verdict is what became of one workload.
type verdict struct {
	findings []check.Finding
	pass     *Pass
}

// Rehearse runs the pods of the units that have no error yet, side by side.
func (r *Rehearser) Rehearse(ctx context.Context, units []Unit) Summary {
	deploy := newDeploy(ctx, r, units)
	var summary Summary
	var subjects []*member
	for _, m := range deploy.members {
		switch {
		case r.Only != nil && !r.Only(m.unit.Scope, m.written()):
		case m.failing:
			summary.Skipped++
		default:
			subjects = append(subjects, m)
		}
	}
	r.wanted.Add(int64(len(subjects)))
	// Most of a rehearsal is waiting.
	verdicts := parallel.Map(subjects, max(2*r.engine.Processors, 2), func(m *member) verdict {
		defer r.done.Add(1)
		var v verdict
		if broken := m.facts.Survive(rehearsal.NotRehearsed.Name, func() { v = r.judge(ctx, m) }); broken != nil {
			v.findings = []check.Finding{notRehearsed(m.Workload, "", broken[0].Unknown)}
		}
		return v
	})
	for i, v := range verdicts {
		subjects[i].report(v.findings)
		if v.pass != nil {
			summary.Passes = append(summary.Passes, *v.pass)
		}
	}
	summary.Tried = len(subjects)
	return summary
}

func (r *Rehearser) judge(ctx context.Context, m *member) verdict {
	images, problem := m.images(ctx)
	if problem != nil {
		return verdict{findings: []check.Finding{*problem}}
	}
	fingerprint := m.fingerprint(images)
	return r.verdicts.Get(verdictKey{m.unit.Scope, m.written(), fingerprint}, func() verdict {
		if pass := r.recall(ctx, m, fingerprint); pass != nil {
			return verdict{pass: pass}
		}
		t, problem := openTrial(ctx, m, images)
		if problem != nil {
			return verdict{findings: []check.Finding{*problem}}
		}
		defer t.close()
		first := t.runAsWritten()
		v := t.conclude(first)
		if v.pass != nil && len(v.findings) == 0 {
			r.remember(ctx, m, fingerprint, v.pass, first.Outcome)
		}
		return v
	})
}

// report gives a unit the findings on one of its workloads.
func (m *member) report(findings []check.Finding) {
	findings = slices.DeleteFunc(slices.Clone(findings), func(f check.Finding) bool { return slices.Contains(m.unit.Checker.Disabled, f.Rule) })
	for i := range findings {
		// A verdict may be from an earlier check, which had its own copy of the stored object.
		findings[i].Object, findings[i].Severity = m.Workload.Object, findings[i].Grade()
	}
	m.facts.Conclude(findings)
	rules := check.ByName(m.unit.Checker.Rules)
	*m.unit.Findings = append(slices.DeleteFunc(*m.unit.Findings, func(guess check.Finding) bool {
		rule := rules[guess.Rule]
		aboutItsStart := guess.Object == m.written() && rule != nil && rule.Stage == check.StageStart
		return aboutItsStart && slices.ContainsFunc(findings, func(seen check.Finding) bool {
			return seen.Severity > guess.Severity && seen.Container == guess.Container && seen.Predicts == guess.Predicts
		})
	}), findings...)
}

// share is a part of the machine's memory.
type share struct {
	*semaphore.Weighted
	size int64
}

func newShare(size int64) *share { return &share{semaphore.NewWeighted(size), size} }

// take waits until a pod fits. One that is larger than the share runs alone.
func (s *share) take(ctx context.Context, w *workload.Workload) (release func(), err error) {
	const agents, withoutLimit = 64 << 20, 512 << 20
	need := int64(agents)
	for _, c := range w.Containers {
		if limit := c.Resources.Limits.Memory().Value(); limit > 0 {
			need += min(limit, s.size)
		} else {
			need += withoutLimit
		}
	}
	need = min(need, s.size)
	if err := s.Acquire(ctx, need); err != nil {
		return nil, fmt.Errorf("no memory came free for it: %w", err)
	}
	return func() { s.Release(need) }, nil
}
