// Package audit runs the checker over what is deployed, to find the workloads
// that run now and would not survive a restart or a new node.
package audit

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/app/suppress"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// NotAudited is the finding about workloads that could not be listed.
var NotAudited = &check.Rule{
	Name:     "not-audited",
	Stage:    check.StageSettings,
	Predicts: []check.Status{check.Nothing},
	Summary:  "`kcheck audit` could not list a kind of workload.",
	Doc:      "This is always unverified. The other kinds are still audited. [deploy/reader.yaml](../../deploy/reader.yaml) has the rights that it needs.",
}

// Options say what to audit.
type Options struct {
	// Namespace is empty for all.
	Namespace string
	// Suppressions count besides the annotations on the workloads.
	Suppressions []suppress.Suppression
}

// Run audits the checker's target. It fails if no workload could be listed.
func Run(ctx context.Context, base *check.Checker, options Options) (*report.Report, error) {
	view := base.Target.View(ctx, &object.Scope{})
	if options.Namespace != "" && cluster.Get[*corev1.Namespace](view, "", options.Namespace).Absent() {
		return nil, fmt.Errorf("%s has no namespace %q", base.Target.Description, options.Namespace)
	}
	found := survey(ctx, base.Target.Source, options.Namespace)
	if len(found.unlisted) == len(workloadKinds()) {
		return nil, fmt.Errorf("cannot list any workload: %s; %s", found.unlisted[0].Unknown.Cause, found.unlisted[0].Unknown.Remedy)
	}

	checker := *base
	checker.Rules = slices.DeleteFunc(slices.Clone(base.Rules), func(rule *check.Rule) bool { return !bearsOnRestart(rule) })
	var jobs []run.Job
	suppressions := slices.Clone(options.Suppressions)
	witnesses := map[*object.Object]*corev1.Pod{}
	for _, d := range found.deployed {
		if len(jobs) == 0 || jobs[len(jobs)-1].Scope.Objects[0].Namespace() != d.object.Namespace() {
			jobs = append(jobs, run.Job{Scope: &object.Scope{PlaceholdersFilled: true, Running: true}, Checker: &checker})
		}
		o, scope := d.asAdmitted(view), jobs[len(jobs)-1].Scope
		scope.Objects, witnesses[o] = append(scope.Objects, o), d.witness
		suppressions = append(suppressions, suppress.InAnnotations([]*object.Object{o})...)
	}

	result := run.Check(ctx, jobs)
	findings := weigh(result.Findings, checker.Rules, witnesses)
	findings, result.Checked.Suppressed = suppress.Apply(findings, suppressions, suppress.Run{
		Rules: base.Rules, Sees: func(*check.Rule) bool { return false },
	})
	// Faulty suppressions are reported where they are written, by a check of the manifests.
	findings = slices.DeleteFunc(findings, func(f check.Finding) bool { return f.Predicts == check.Nothing })
	result.Findings = append(findings, found.unlisted...)
	result.Rules, result.Target = append(checker.Rules, NotAudited), base.Target.Description
	return result, nil
}

func bearsOnRestart(rule *check.Rule) bool {
	switch rule.Stage {
	case check.StageApply, check.StageRollout, check.StageNetwork, check.StageChange:
		return false
	case check.StageSchedule:
		// A pod that is replaced leaves its own place free.
		return rule.Has(check.BlocksReplacement)
	default:
		return true
	}
}
