package cli

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcheck-dev/kcheck/internal/base/files/atomicfile"
	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/internal/cluster/snapshot"
)

func (a *App) snapshotCommand() *cobra.Command {
	var target targetFlags
	var file string
	command := &cobra.Command{
		Use:   "snapshot",
		Short: "Write what checks need to know of a cluster",
		Long: `Writes the current context's nodes, classes, quotas and the names and keys of its
Secrets and ConfigMaps. It holds no value of a Secret, and those of a ConfigMap only
if an admission policy has it as a parameter. Check against the file with
--snapshot, where there are no credentials for the cluster.`,
		Example: "  kcheck snapshot --context prod -o prod.json",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return a.snapshot(command.Context(), &target, file) },
	}
	target.register(command.Flags())
	command.Flags().Lookup("namespace").Usage = "read only the namespace `NAME` (default: all)"
	command.Flags().StringVarP(&file, "output", "o", "", "write to `FILE` instead of standard output")
	return command
}

func (a *App) snapshot(ctx context.Context, flags *targetFlags, file string) error {
	if file != "" && file != "-" {
		if err := aSnapshot.mayGoTo(file, []string{flags.kubeconfig}); err != nil {
			return fmt.Errorf("--output: %w", err)
		}
	}
	target, err := flags.connect(ctx)
	if err != nil {
		return err
	}
	taken, err := snapshot.Take(ctx, target, flags.namespace, time.Now())
	if err != nil {
		return err
	}
	if err := live.LostIn(target); err != nil {
		return err
	}
	var custom []string
	for _, kind := range taken.Kinds {
		if kind.Unreadable != "" && kind.Custom {
			custom = append(custom, kind.Kind)
		} else if kind.Unreadable != "" {
			fmt.Fprintf(a.Stderr, "kcheck: %s objects will be unverified: %s\n", kind.Kind, escape.Message(kind.Unreadable))
		}
	}
	if len(custom) > 0 {
		fmt.Fprintf(a.Stderr, "kcheck: these custom resources could not be listed, so their updates will be judged as if they were new: %s\n",
			escape.Message(suggest.List(custom, 5)))
	}
	if file == "" || file == "-" {
		return taken.Write(a.Stdout)
	}
	var text bytes.Buffer
	if err := taken.Write(&text); err != nil {
		return err
	}
	return atomicfile.Write(file, text.Bytes())
}
