package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/app/audit"
	"github.com/kcheck-dev/kcheck/internal/app/suppress"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
)

type auditFlags struct {
	target     targetFlags
	everywhere bool
	checker    checkerFlags
	config     configFlags
	output     outputFlags
}

func (a *App) auditCommand() *cobra.Command {
	var flags auditFlags
	command := &cobra.Command{
		Use:   "audit [-n NAMESPACE | -A]",
		Short: "Find deployed workloads that would not survive a restart or a new node",
		Long: `Checks the workloads of the current context, read-only, for what has changed under
them: a withdrawn tag, an expired pull secret, a deleted ConfigMap, an image
that only a node's cache still has.

Exit status: 0 nothing blocks, 1 findings block, 2 kcheck could not do its job.`,
		Example: "  kcheck audit -n shop\n  kcheck audit -A -o json",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return a.audit(command.Context(), &flags) },
	}
	flags.target.register(command.Flags())
	command.Flags().BoolVarP(&flags.everywhere, "all-namespaces", "A", false, "audit every namespace")
	flags.checker.register(command.Flags())
	flags.config.register(command.Flags())
	flags.output.register(command.Flags())
	command.Flags().SortFlags = false
	return command
}

func (a *App) audit(ctx context.Context, flags *auditFlags) error {
	if flags.everywhere && flags.target.namespace != "" {
		return errBothNamespaces
	}
	started := time.Now()
	projects, err := flags.config.projects([]string{"."})
	if err = cmp.Or(flags.output.validate(), err); err != nil {
		return err
	}
	configured := projects[0].config
	progress := a.startProgress()
	defer progress.stop()
	checker, err := a.newChecker(&flags.checker, configured, progress)
	if err != nil {
		return err
	}
	if checker.Target, err = flags.target.connect(ctx); err != nil {
		return err
	}
	options := audit.Options{Suppressions: suppress.InConfig(configured, true)}
	if !flags.everywhere {
		options.Namespace = cmp.Or(flags.target.namespace, checker.Target.Namespace, corev1.NamespaceDefault)
	}
	result, err := audit.Run(ctx, checker, options)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	result.Findings, result.Elapsed = suppress.Levels(result.Findings, configured.Rules, result.Rules), time.Since(started)
	if !flags.everywhere && flags.target.namespace == "" {
		result.Notes = append(result.Notes, fmt.Sprintf("Only the namespace %s was audited: add -A for all.", options.Namespace))
	}
	progress.stop()
	if err := a.write(&flags.output, result); err != nil {
		return err
	}
	return live.LostIn(checker.Target)
}
