package cli

import (
	"cmp"
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
	"github.com/kcheck-dev/kcheck/internal/load"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/lsp"
	"github.com/kcheck-dev/kcheck/registry"
)

func (a *App) lspCommand() *cobra.Command {
	var flags checkFlags
	command := &cobra.Command{
		Use:   "lsp",
		Short: "Show findings in an editor as you type",
		Long: `kcheck lsp is a language server. An editor starts it, and talks to it on standard
input and output. It checks the open folder as kcheck would, with the unsaved text
in place of the files. It never runs a container.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := cmp.Or(flags.target.validate(), flags.input.validate()); err != nil {
				return err
			}
			a.workers.KeepRecent()
			flags.input.Workers = a.workers
			return lsp.Serve(command.Context(), a.Stdin, a.Stdout, func(ctx context.Context, root string, later remote.Later) (*lsp.Setup, error) {
				return a.setUpEditing(ctx, flags, root, later)
			})
		},
	}
	flags.target.register(command.Flags())
	flags.target.registerStandIns(command.Flags())
	flags.checker.register(command.Flags())
	flags.input.register(command.Flags())
	flags.config.register(command.Flags())
	command.Flags().StringVar(&flags.baseline, "baseline", "", "hide the findings recorded in `FILE`")
	command.Flags().Bool("stdio", true, "talk on standard input and output, as it always does")
	command.Flags().Lookup("stdio").Hidden = true // Some editors add it.
	// Nothing waits for layers here, and a session has no end.
	command.Flags().Lookup("deep-timeout").Hidden, flags.checker.deepTimeout = true, math.MaxInt64
	command.Flags().SortFlags = false
	return command
}

// setUpEditing takes a copy of the flags, since they remember the baseline.
func (a *App) setUpEditing(lasting context.Context, flags checkFlags, root string, later remote.Later) (*lsp.Setup, error) {
	projects, err := flags.config.projects([]string{root})
	if err != nil {
		return nil, err
	}
	p, targets := projects[0], &targets{flags: &flags.target}
	flags.checker.fetchLater = later
	if err := a.connectProject(&flags, p, &progress{}); err != nil {
		return nil, err
	}
	baseline := cmp.Or(flags.baseline, p.config.Baseline)
	setup := &lsp.Setup{Files: []string{flags.config.file, baseline, flags.target.Snapshot}}
	for _, deploy := range p.config.Deploys() {
		setup.Files = append(setup.Files, deploy.Target.Snapshot)
	}
	setup.Load = func(ctx context.Context, paths []string, drafts unsaved.Files, memory *load.Memory) (*lsp.Loaded, error) {
		p.paths, flags.input.Drafts, flags.input.Memory = paths, drafts, memory
		r := &projectRun{project: p, flags: &flags, targets: targets, base: p.checker}
		// Targets outlive a load that an edit has outdated.
		loaded, err := load.Load(ctx, paths, r.inputOptions(lasting))
		if err != nil {
			return nil, err
		}
		jobs := r.jobs(lasting, loaded)
		return &lsp.Loaded{Jobs: jobs, Filter: func(result *report.Report) error {
			r.suppress(result, loaded, jobs)
			return cmp.Or(flags.applyBaseline(result, baseline), targets.err(), targets.lost())
		}}, nil
	}
	setup.Close = func() {
		if client, ok := p.checker.Registry.(*registry.Client); ok {
			client.Close()
		}
		p.fetcher.Close()
	}
	return setup, nil
}
