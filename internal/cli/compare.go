package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/app/catalog"
	"github.com/kcheck-dev/kcheck/internal/app/compare"
	"github.com/kcheck-dev/kcheck/internal/app/config"
	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/load"
)

// checkChange checks the units that a change reaches, in both revisions.
func (r *projectRun) checkChange(ctx context.Context) (*report.Report, error) {
	base, head, err := r.loadRevisions(ctx)
	if err != nil {
		return nil, err
	}
	r.scopes = head.Scopes
	headJobs, baseJobs := r.jobs(ctx, head), r.jobs(ctx, base)
	if err := r.targets.err(); err != nil {
		return nil, err
	}
	change := &report.Change{Base: cmp.Or(r.flags.base.ref, "HEAD"), Commit: r.flags.base.change.Commit}
	before := run.Each(ctx, baseJobs)
	sides := compare.New(baseJobs, headJobs, before, compare.Tool(r.flags.base.tool))
	var verdict compare.Verdict
	sift := func(ctx context.Context, _ []run.Job, after []check.Result) (notes []string) {
		if rehearse := r.flags.rehearse.sequel(); rehearse != nil {
			notes = sides.AfterBoth(ctx, rehearse, before, after)
		}
		verdict, change.Effects = sides.Sift(before, after), sides.Effects(before, after)
		return notes
	}
	result := checkWaiting(ctx, sides.Head, sift, r.flags.wait, func(result *report.Report) { r.suppress(result, head, sides.Head) })

	old, mended := run.Gather(sides.Head, verdict.Old), run.Gather(sides.Base, verdict.Mended)
	r.suppress(old, head, sides.Head)
	r.suppress(mended, base, sides.Base)
	result.Findings = compare.WithoutOldSuppressions(result.Findings, mended.Findings)
	result.Change, change.Old, change.Mended = change, compare.Count(old.Findings), compare.Count(mended.Findings)
	tellCoverage(result, head, headJobs)
	return result, nil
}

// loadRevisions has each side load what the other found to be affected: only the base shows who used a file that is deleted.
func (r *projectRun) loadRevisions(ctx context.Context) (base, head *load.Result, err error) {
	flags := &r.flags.base
	options := r.inputOptions(ctx)
	options.Copy, options.Changed = flags.head, flags.change.Files
	configFile := r.changedConfig()
	if configFile != "" {
		options.Changed = nil
	}
	if head, err = load.Load(ctx, r.paths, options); err != nil || len(head.Scopes) == 0 && !flags.touchesManifests() {
		return &load.Result{}, head, err
	}
	earlier, err := flags.base()
	if err != nil {
		return nil, nil, err
	}
	ofBase := options
	if configFile != "" {
		ofBase = r.inputOptionsBy(ctx, r.earlierConfig(configFile, earlier))
	}
	inHead := unitsOf(head)
	ofBase.Copy, ofBase.Drafts, ofBase.Also = earlier, nil, inHead.has
	renamed, err := flags.formerly(ctx, r.paths, earlier)
	if err != nil {
		return nil, nil, err
	}
	if base, err = load.Load(ctx, slices.Concat(r.paths, renamed), ofBase); err != nil {
		return nil, nil, err
	}
	if inBase := unitsOf(base); options.Changed != nil && inBase.exceeds(inHead) {
		options.Also = inBase.has
		head, err = load.Load(ctx, r.paths, options)
	}
	return base, head, err
}

// changedConfig gives the configuration's path if the change edits it, since that may alter any unit.
func (r *projectRun) changedConfig() string {
	file := filepath.Join(folder.RealPath(r.config.Dir), filepath.Base(r.configFile))
	if r.configFile == "" || !slices.Contains(r.flags.base.change.Files, file) {
		return ""
	}
	return file
}

// earlierConfig gives the present configuration if the base has none that can be read.
func (r *projectRun) earlierConfig(file string, earlier *load.Copy) *config.Config {
	relative, _ := filepath.Rel(earlier.Of, file) // Git has listed it.
	text, err := os.ReadFile(filepath.Join(earlier.At, relative))
	if err != nil {
		return r.config
	}
	parsed, err := config.Parse(r.configFile, text, catalog.Names())
	if err != nil {
		return r.config
	}
	return parsed
}

// unitSet names units as load.Options.Also does, for which each plain file is one.
type unitSet map[compare.Key]bool

func unitsOf(loaded *load.Result) unitSet {
	units := unitSet{}
	for _, scope := range loaded.Scopes {
		key := compare.KeyOf(scope)
		units[key] = true
		if scope.Deployer == nil && scope.Release == nil {
			for _, file := range scope.Files {
				units[compare.Key{Environment: key.Environment, ID: filepath.ToSlash(file)}] = true
			}
		}
	}
	return units
}

func (s unitSet) has(environment, id string) bool {
	return s[compare.Key{Environment: environment, ID: id}]
}

func (s unitSet) exceeds(other unitSet) bool {
	for key := range s {
		if !other[key] {
			return true
		}
	}
	return false
}
