package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcheck-dev/kcheck/internal/app/catalog"
	"github.com/kcheck-dev/kcheck/internal/app/fix"
	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/app/suppress"
	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

type checkFlags struct {
	target   targetFlags
	checker  checkerFlags
	input    inputFlags
	config   configFlags
	base     baseFlags
	output   outputFlags
	fix      fixFlags
	rehearse rehearseFlags

	allowEmpty              bool
	wait                    time.Duration
	baseline, writeBaseline string
	// baselines are read once, since one may be a pipe.
	baselines map[string]*suppress.Baseline
}

func (a *App) checkCommand() *cobra.Command {
	var flags checkFlags
	command := &cobra.Command{
		Use:   "kcheck [flags] [PATH ... | -]",
		Short: "Tell whether the pods of a deploy will start",
		Long: `kcheck reads manifests and tells whether their pods will start. If not, it names
the line, the status that Kubernetes would show, and the fix.

A running local cluster (minikube, kind, ...) is used if it is the current
context. No other cluster is contacted unless you ask.

Exit status: 0 nothing blocks, 1 findings block, 2 kcheck could not do its job.`,
		Example: `  kcheck ./manifests
  kcheck --cluster -n shop deploy/
  kcheck --base origin/main -o markdown
  helm template . | kcheck --platform linux/amd64 -`,
		Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, paths []string) error { return a.check(command.Context(), &flags, paths) },
	}
	flags.target.register(command.Flags())
	flags.target.registerStandIns(command.Flags())
	flags.checker.register(command.Flags())
	flags.rehearse.register(command.Flags())
	command.Flags().BoolVar(&flags.checker.options.ServerDryRun, "server-dry-run", false,
		"also have the API server judge each object, storing nothing (implies --cluster)")
	command.Flags().DurationVar(&flags.wait, "wait", 0, "wait up to `DURATION` for images that are still being pushed")
	flags.input.register(command.Flags())
	flags.config.register(command.Flags())
	flags.base.register(command.Flags())
	command.Flags().StringVar(&flags.baseline, "baseline", "", "hide the findings recorded in `FILE`")
	command.Flags().StringVar(&flags.writeBaseline, "write-baseline", "", "record the present findings in `FILE`, and pass")
	flags.fix.register(command.Flags())
	flags.output.register(command.Flags())
	command.Flags().BoolVar(&flags.allowEmpty, "allow-empty", false, "pass when the input has no Kubernetes object")
	command.Flags().SortFlags = false
	return command
}

func (a *App) check(ctx context.Context, flags *checkFlags, paths []string) error {
	if flags.checker.options.ServerDryRun {
		if t := &flags.target; t.noCluster || t.Snapshot != "" || t.Profile != "" {
			return errors.New("--server-dry-run needs a live cluster, and cannot be used with --no-cluster, --snapshot or --profile")
		}
		flags.target.cluster = true
	}
	err := cmp.Or(flags.output.validate(), flags.target.validate(), flags.input.validate(), flags.validateBase(paths), flags.validateFix(paths))
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		paths = []string{"."}
	}
	if err := flags.guardOutputs(paths); err != nil {
		return err
	}
	a.cleansUp.Store(flags.rehearse.on || flags.base.on())
	closeChange, err := flags.base.open(ctx, paths, flags.checker.options.Offline)
	if err != nil {
		return err
	}
	defer closeChange()
	if flags.base.hasNothingToDo() {
		return nil
	}
	closeEngine, err := flags.rehearse.open(ctx, &flags.checker)
	if err != nil {
		return err
	}
	defer closeEngine()
	flags.input.Workers = a.workers
	targets := &targets{flags: &flags.target}
	outcome, err := a.checkPaths(ctx, flags, paths, targets)
	if err != nil {
		return err
	}
	result := outcome.Report
	if err := emptyInput(result); err != nil && !flags.allowEmpty && !flags.base.on() {
		return err
	}
	if flags.writeBaseline != "" {
		return a.writeBaseline(flags.writeBaseline, result, targets)
	}
	if err := a.writeOutcome(flags, outcome); err != nil {
		return err
	}
	return targets.lost()
}

func (a *App) checkPaths(ctx context.Context, flags *checkFlags, paths []string, targets *targets) (fix.Outcome, error) {
	started := time.Now()
	projects, err := flags.config.projects(paths)
	if err != nil {
		return fix.Outcome{}, err
	}
	defer func() {
		for _, p := range projects {
			p.fetcher.Close()
		}
	}()
	progress := a.startProgress()
	progress.rehearser.Store(flags.rehearse.rehearser)
	defer progress.stop()
	outcome, err := flags.checkAndFix(ctx, func(drafts unsaved.Files) (fix.Checked, error) {
		if flags.input.Drafts = drafts; drafts != nil {
			flags.wait = 0 // The first check has waited.
		}
		return a.checkProjects(ctx, flags, projects, targets, progress)
	})
	if err == nil {
		outcome.Report.Elapsed = time.Since(started)
	}
	return outcome, err
}

func (a *App) checkProjects(ctx context.Context, flags *checkFlags, projects []*project, targets *targets, progress *progress) (fix.Checked, error) {
	total := &report.Report{Rules: catalog.Rules()}
	var scopes []*object.Scope
	for _, p := range projects {
		result, err := a.checkProject(ctx, flags, p, targets, progress)
		if err == nil && flags.writeBaseline == "" {
			err = flags.applyBaseline(result, cmp.Or(flags.baseline, p.config.Baseline))
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return fix.Checked{}, err
		}
		total.Add(result)
		scopes = append(scopes, p.scopes...)
		for _, note := range result.Notes {
			if !slices.Contains(total.Notes, note) {
				total.Notes = append(total.Notes, note)
			}
		}
	}
	total.Target, total.Notes = strings.Join(targets.descriptions, " and "), slices.Concat(targets.notes, total.Notes)
	total.Notes = append(total.Notes, fixturesNote(total.Findings, projects)...)
	if progress.noNetwork() {
		total.Notes = append(total.Notes, "No registry could be reached, so no image was verified. With no network, --offline is quicker.")
	} else if total.CommandsUnread && total.Count(check.Error) == 0 {
		total.Notes = append(total.Notes, "Add --deep to check that each command exists in its image.")
	}
	return fix.Checked{Report: total, Scopes: scopes}, nil
}

func (a *App) writeBaseline(file string, result *report.Report, targets *targets) error {
	if err := targets.lost(); err != nil {
		return err
	}
	count, err := suppress.WriteBaseline(file, result.Findings)
	if err == nil {
		_, err = fmt.Fprintf(a.Stdout, "Wrote %s to %s.\n", suggest.Count(count, "finding"), escape.Message(file))
	}
	return err
}

func emptyInput(result *report.Report) error {
	if result.Checked.Objects > 0 || len(result.Findings)+result.Checked.Suppressed+result.Checked.Known > 0 {
		return nil
	}
	const remedy = "\nUse --allow-empty if that is expected"
	if left := result.Checked.LeftOut; left > 0 {
		return fmt.Errorf("the input has no Kubernetes object outside folders of fixtures or archives: name such a folder to check its %s%s",
			suggest.Count(left, "file"), remedy)
	}
	if skipped := result.Checked.Skipped; skipped > 0 {
		return fmt.Errorf("the input has no Kubernetes object, only %s of other tools%s", suggest.Count(skipped, "document"), remedy)
	}
	return errors.New("the input has no Kubernetes object" + remedy)
}
