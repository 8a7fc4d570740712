// Package run checks many scopes, and merges their findings into one report.
package run

import (
	"context"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Scopes mostly wait for the same registries, so many run at once.
const scopesAtOnce = 16

// Job is a scope and the checker that is set up for it.
type Job struct {
	Scope   *object.Scope
	Checker *check.Checker
}

// Check runs the jobs. It leaves the count of files to the caller.
func Check(ctx context.Context, jobs []Job) *report.Report { return CheckThen(ctx, jobs, nil) }

// Sequel is work that needs the results of all jobs, and may change their findings. It gives notes for the summary.
type Sequel func(ctx context.Context, jobs []Job, results []check.Result) (notes []string)

// CheckThen is Check with a sequel, which may be nil.
func CheckThen(ctx context.Context, jobs []Job, sequel Sequel) *report.Report {
	results := Each(ctx, jobs)
	var notes []string
	if sequel != nil {
		notes = sequel(ctx, jobs, results)
	}
	r := Gather(jobs, results)
	r.Notes = notes
	return r
}

// Each gives the result of each job.
func Each(ctx context.Context, jobs []Job) []check.Result {
	return parallel.Map(jobs, scopesAtOnce, func(job Job) check.Result { return job.Checker.Check(ctx, job.Scope) })
}

// Gather makes one report of the jobs' results, whose findings it takes over.
func Gather(jobs []Job, results []check.Result) *report.Report {
	r := &report.Report{}
	objects, workloads, images := map[*object.Object]bool{}, map[*object.Object]bool{}, map[string]bool{}
	for i, result := range results {
		for _, o := range jobs[i].Scope.Objects {
			objects[o] = true
		}
		shallow := jobs[i].Checker.Registry != nil && jobs[i].Checker.Files == nil
		for _, w := range result.Workloads {
			r.CommandsUnread = r.CommandsUnread || shallow && slices.ContainsFunc(w.Containers, setsCommand)
			workloads[w.Object] = true
			for _, image := range w.Images {
				images[image.Name] = true
			}
		}
		nameScope(result.Findings, jobs[i].Scope)
		if r.Rules = jobs[i].Checker.Rules; i == 0 {
			r.Findings = result.Findings
		} else {
			r.Findings = append(r.Findings, result.Findings...)
		}
	}
	r.Checked = report.Checked{Objects: len(objects), Workloads: len(workloads), Images: len(images)}
	check.Locate(r.Findings)
	if len(jobs) > 1 {
		r.Findings = mergeScopes(r.Findings)
	}
	return r
}

func nameScope(findings []check.Finding, scope *object.Scope) {
	var scopes, environments []string
	if scope.Name != "" {
		scopes = []string{scope.Name}
	}
	if name := KeyOf(scope).Environment; name != "" {
		environments = []string{name}
	}
	for i := range findings {
		findings[i].Scopes, findings[i].Environments = scopes, environments
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func setsCommand(c workload.Container) bool { return len(c.Command) > 0 }

// mergeScopes shows a finding that several units share once, naming them. Overlays rename
// objects and move them, so only the place counts. Where it is an error in some, only those are named.
func mergeScopes(sorted []check.Finding) []check.Finding {
	type identity struct {
		file, rule, message string
		line, column        int
		unverified          bool
		field               object.Path
	}
	merged, first := sorted[:0], map[identity]int{}
	for _, f := range sorted {
		id := identity{f.Position.File, f.Rule, f.Message, f.Position.Line, f.Position.Column, f.Severity == check.Unverified, f.Field}
		switch i, seen := first[id]; {
		// Two objects of one scope may share a line, such as an images: entry.
		case !seen || f.Position.File == "" || slices.Equal(merged[i].Scopes, f.Scopes) && merged[i].Ref() != f.Ref():
			first[id], merged = len(merged), append(merged, f)
		case f.Severity > merged[i].Severity:
			merged[i] = f
		case f.Severity == merged[i].Severity:
			merged[i].Scopes, merged[i].Environments = union(merged[i].Scopes, f.Scopes), union(merged[i].Environments, f.Environments)
		}
	}
	return merged
}
