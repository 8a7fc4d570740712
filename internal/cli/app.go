// Package cli is the kcheck command: flags, wiring and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/version"
	"github.com/kcheck-dev/kcheck/internal/load"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
	"github.com/kcheck-dev/kcheck/registry"
)

// The exit codes.
const (
	exitPass        = 0
	exitBlocked     = 1
	exitFailed      = 2
	exitInterrupted = 130
)

// errBlocked ends a command whose report has already said why.
var errBlocked = errors.New("findings block")

// App is the command and its surroundings.
type App struct {
	// Program is the path by which it was started.
	Program        string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Network, if set, changes how registries are reached.
	Network func(*registry.Options)
	// RendersInChildren means that the program calls ServeIfChild first.
	RendersInChildren bool

	workers *worker.Pool
	// cleansUp is set once there are containers, which must be removed before the program ends.
	cleansUp *atomic.Bool
}

// ServeIfChild returns at once, unless this process was started to render for another. Then it never does.
func ServeIfChild() { worker.ServeIfChild(load.Tasks()...) }

// Run runs the command line, and returns the exit code.
func (a *App) Run(ctx context.Context, arguments []string) int {
	// client-go logs what kcheck reports in its own words.
	klog.SetLogger(logr.Discard())
	a.workers = worker.NewPool(ctx, worker.Options{Children: a.RendersInChildren, CacheDir: cacheDir()})
	a.workers.KeepRecent() // One root is often built for several units, or for two revisions.
	defer a.workers.Close()
	root := a.command()
	root.SetArgs(append([]string{}, arguments...))
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error { return checkRepeats(command, arguments) }
	err := a.execute(ctx, root)
	switch {
	case ctx.Err() != nil:
		return exitInterrupted
	case err == nil:
		return exitPass
	case errors.Is(err, errBlocked):
		return exitBlocked
	case !errors.Is(err, syscall.EPIPE):
		for line := range strings.Lines("kcheck: " + err.Error()) {
			fmt.Fprintln(a.Stderr, escape.Message(strings.TrimSuffix(line, "\n")))
		}
	}
	return exitFailed
}

// execute leaves a command behind that does not heed an interrupt, as when it waits on a pipe.
func (a *App) execute(ctx context.Context, root *cobra.Command) error {
	const grace = 2 * time.Second
	a.cleansUp = new(atomic.Bool)
	done := make(chan error, 1)
	go func() { done <- root.ExecuteContext(ctx) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-time.After(grace):
		if a.cleansUp.Load() {
			<-done
		}
	}
	return ctx.Err()
}

func (a *App) command() *cobra.Command {
	root := a.checkCommand()
	if strings.HasPrefix(filepath.Base(a.Program), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl kcheck"}
	}
	root.Version = version.String()
	root.SetVersionTemplate("kcheck {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetFlagErrorFunc(explainFlagError)
	root.Args = refuseMistakenCommand
	root.AddCommand(versionCommand(), a.rulesCommand(), a.snapshotCommand(), a.auditCommand(), a.whyCommand(), a.lspCommand())
	completeValues(root)
	showSwitchesBare(root)
	return root
}
