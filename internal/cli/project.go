package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/app/config"
	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/app/suppress"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/load"
	"github.com/kcheck-dev/kcheck/registry"
)

// projectRun checks the paths of one project.
type projectRun struct {
	*project
	flags   *checkFlags
	targets *targets
	base    *check.Checker

	checkers memo.Map[string, *check.Checker]
}

func (a *App) checkProject(ctx context.Context, flags *checkFlags, p *project, targets *targets, progress *progress) (*report.Report, error) {
	if err := a.connectProject(flags, p, progress); err != nil {
		return nil, err
	}
	base := p.checker
	r := &projectRun{project: p, flags: flags, targets: targets, base: base}
	// A target that was asked for must open, even if the input turns out empty.
	if len(p.config.Paths)+len(p.config.Environments) == 0 {
		r.checkerFor(ctx, load.Place{Path: "."})
	}
	var result *report.Report
	var err error
	if flags.base.on() {
		result, err = r.checkChange(ctx)
	} else {
		result, err = r.checkAll(ctx, a.Stdin)
	}
	if err != nil {
		return nil, err
	}
	if client, ok := base.Registry.(*registry.Client); ok && client.CacheError() != nil {
		result.Notes = append(result.Notes, fmt.Sprintf("The cache was not used: %v.", client.CacheError()))
	}
	return result, nil
}

func (r *projectRun) checkAll(ctx context.Context, stdin io.Reader) (*report.Report, error) {
	options := r.inputOptions(ctx)
	options.Stdin = stdin
	loaded, err := load.Load(ctx, r.paths, options)
	if err != nil {
		return nil, err
	}
	r.scopes = loaded.Scopes
	jobs := r.jobs(ctx, loaded)
	if err := r.targets.err(); err != nil {
		return nil, err
	}
	result := checkWaiting(ctx, jobs, r.flags.rehearse.sequel(), r.flags.wait, func(result *report.Report) { r.suppress(result, loaded, jobs) })
	tellCoverage(result, loaded, jobs)
	return result, nil
}

// connectProject gives a project its checker and fetcher, unless an earlier check has.
func (a *App) connectProject(flags *checkFlags, p *project, progress *progress) (err error) {
	if p.checker != nil {
		return nil
	}
	if p.checker, err = a.newChecker(&flags.checker, p.config, progress); err != nil {
		return err
	}
	p.fetcher, err = a.newFetcher(&flags.checker, p.config)
	return err
}

func (r *projectRun) jobs(ctx context.Context, loaded *load.Result) []run.Job {
	jobs := make([]run.Job, len(loaded.Scopes))
	for i, scope := range loaded.Scopes {
		checker := *r.checkerFor(ctx, load.PlaceOf(scope))
		checker.Settings.BuiltLater = slices.Concat(checker.Settings.BuiltLater, loaded.BuiltImages)
		jobs[i] = run.Job{Scope: scope, Checker: &checker}
	}
	return jobs
}

// checkerFor gives the checker with the target and platforms of a place.
func (r *projectRun) checkerFor(ctx context.Context, place load.Place) *check.Checker {
	deploy, group := r.config.In(place.Environment, place.Origins, place.Path)
	return r.checkers.Get(group, func() *check.Checker {
		checker := *r.base
		if len(checker.Settings.Platforms) == 0 {
			checker.Settings.Platforms, _ = check.ParsePlatforms(deploy.Platforms) // Checked when loaded.
		}
		checker.Target = r.targets.get(ctx, deploy, checker.Settings.Platforms)
		return &checker
	})
}

func (r *projectRun) inputOptions(ctx context.Context) load.Options {
	return r.inputOptionsBy(ctx, r.config)
}

// inputOptionsBy reads the input as a configuration says. Targets are always those of the project's own.
func (r *projectRun) inputOptionsBy(ctx context.Context, c *config.Config) load.Options {
	options := r.flags.input.Options
	options.Marker = suppress.Marker
	own := r.ownFiles()
	options.Exclude = func(path string) bool {
		name := filepath.Base(path)
		if own[name] != nil {
			absolute, _ := filepath.Abs(path)
			if slices.Contains(own[name], absolute) {
				return true
			}
		}
		return strings.HasPrefix(name, ".kcheck") || c.Excludes(path)
	}
	options.For = func(place load.Place) load.PathOptions {
		deploy, group := c.In(place.Environment, place.Origins, place.Path)
		settings := load.PathOptions{
			Namespace: cmp.Or(r.flags.target.namespace, deploy.Namespace),
			Values:    deploy.Values, Set: deploy.Set, Release: deploy.Release, Variables: deploy.Variables, Group: group,
			Target: fmt.Sprint(deploy.Target, deploy.KubeVersion),
		}
		// The cluster of an environment that was not picked is not contacted.
		if settings.Namespace == "" && r.picks(place) {
			settings.Namespace = r.checkerFor(ctx, place).Target.Namespace
		}
		settings.Namespace = cmp.Or(settings.Namespace, corev1.NamespaceDefault)
		return settings
	}
	targetOf := func(place load.Place) *cluster.Target {
		if !r.picks(place) {
			return cluster.Nowhere()
		}
		return r.checkerFor(ctx, place).Target
	}
	var served memo.Map[*cluster.Target, load.Capabilities]
	options.Capabilities = func(place load.Place) load.Capabilities {
		target := targetOf(place)
		return served.Get(target, func() load.Capabilities { return capabilities(ctx, target) })
	}
	options.Cluster, options.Fetcher = targetObjects{ctx, targetOf}, r.fetcher
	for _, environment := range c.Environments {
		declared := load.Environment{Name: environment.Name}
		if len(environment.Paths) > 0 {
			declared.Holds = func(path string) bool { return c.Holds(environment, path) }
		}
		options.Environments = append(options.Environments, declared)
	}
	return options
}

func (r *projectRun) picks(place load.Place) bool {
	only := r.flags.input.Only
	return len(only) == 0 || slices.Contains(only, cmp.Or(place.Environment, load.DefaultEnvironment))
}

// ownFiles maps the names of snapshots, baselines and reports to their absolute paths.
// They are no input, and may be large.
func (r *projectRun) ownFiles() map[string][]string {
	files := []string{r.flags.target.Snapshot, r.flags.baseline, r.flags.writeBaseline, r.config.Baseline}
	files = append(files, r.flags.output.files()...)
	for _, entry := range r.config.Deploys() {
		files = append(files, entry.Target.Snapshot)
	}
	own := map[string][]string{}
	for _, file := range files {
		if absolute, err := filepath.Abs(file); err == nil && file != "" {
			own[filepath.Base(file)] = append(own[filepath.Base(file)], absolute)
		}
	}
	return own
}

func capabilities(ctx context.Context, target *cluster.Target) load.Capabilities {
	var seen load.Capabilities
	if target.Minor > 0 {
		seen.KubeVersion = fmt.Sprintf("v1.%d.0", target.Minor)
	}
	served, _ := target.AllServed(ctx)
	for version, kinds := range served {
		seen.APIVersions = append(seen.APIVersions, version.String())
		for _, kind := range kinds {
			seen.APIVersions = append(seen.APIVersions, version.String()+"/"+kind.Kind)
		}
	}
	slices.Sort(seen.APIVersions)
	return seen
}

func (r *projectRun) suppress(result *report.Report, loaded *load.Result, jobs []run.Job) {
	partial := !r.whole() || len(r.flags.input.Only) > 0 || r.flags.base.on()
	suppressions := suppress.InConfig(r.config, partial)
	for _, file := range loaded.Marked {
		for _, s := range suppress.InComments(file.Name, file.Text) {
			s.Partial = file.Rendered && partial || r.flags.base.on() // Another overlay may need it.
			suppressions = append(suppressions, s)
		}
	}
	for _, job := range jobs {
		for _, s := range suppress.InAnnotations(job.Scope.Objects) {
			s.Partial = s.Position.Rendered && partial || r.flags.base.on()
			suppressions = append(suppressions, s)
		}
	}
	seesCluster := !slices.ContainsFunc(jobs, func(job run.Job) bool { return !job.Checker.Target.IsReal() })
	result.Findings = append(result.Findings, r.oldSnapshots(jobs)...)
	applySuppressions(result, suppressions, r.config, r.base, seesCluster)
}
