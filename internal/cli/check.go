package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcheck-dev/kcheck/internal/input"
	"github.com/kcheck-dev/kcheck/internal/report"
	"github.com/kcheck-dev/kcheck/internal/run"
	"github.com/kcheck-dev/kcheck/internal/suggest"
)

type checkFlags struct {
	target     targetFlags
	checker    checkerFlags
	output     outputFlags
	allowEmpty bool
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
  helm template . | kcheck --platform linux/amd64 -`,
		Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, paths []string) error { return a.check(command.Context(), &flags, paths) },
	}
	flags.target.register(command.Flags())
	flags.target.registerStandIns(command.Flags())
	flags.checker.register(command.Flags())
	flags.output.register(command.Flags())
	command.Flags().BoolVar(&flags.allowEmpty, "allow-empty", false, "pass when the input has no Kubernetes object")
	command.Flags().SortFlags = false
	return command
}

func (a *App) check(ctx context.Context, flags *checkFlags, paths []string) error {
	started := time.Now()
	if err := flags.output.validate(); err != nil {
		return err
	}
	progress := a.startProgress()
	defer progress.stop()
	checker, err := a.newChecker(&flags.checker, progress)
	if err != nil {
		return err
	}
	var notes []string
	if checker.Target, notes, err = flags.target.resolve(ctx, checker.Settings.Platforms); err != nil {
		return err
	}
	if len(paths) == 0 {
		paths = []string{"."}
	}
	loaded, err := input.Load(ctx, paths, input.Options{Namespace: flags.target.namespaceIn(checker.Target), Stdin: a.Stdin})
	if err != nil {
		return err
	}
	jobs := make([]run.Job, len(loaded.Scopes))
	for i, scope := range loaded.Scopes {
		jobs[i] = run.Job{Scope: scope, Checker: checker}
	}
	result := run.Check(ctx, jobs)
	progress.stop()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	result.Checked.Files, result.Checked.Skipped = loaded.Files, loaded.Skipped
	result.Target, result.Notes, result.Elapsed = checker.Target.Description, notes, time.Since(started)
	if err := emptyInput(result); err != nil && !flags.allowEmpty {
		return err
	}
	if err := a.write(&flags.output, result); err != nil {
		return err
	}
	return flags.target.stillThere(checker.Target)
}

func emptyInput(result *report.Report) error {
	if result.Checked.Objects > 0 || len(result.Findings) > 0 {
		return nil
	}
	const remedy = "\nUse --allow-empty if that is expected"
	if skipped := result.Checked.Skipped; skipped > 0 {
		return fmt.Errorf("the input has no Kubernetes object, only %s of other tools%s", suggest.Count(skipped, "document"), remedy)
	}
	return errors.New("the input has no Kubernetes object" + remedy)
}
