package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/app/why"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/registry"
)

var errBothNamespaces = errors.New("-A cannot be used with -n")

type whyFlags struct {
	target  targetFlags
	checker checkerFlags
	config  configFlags
	output  outputFlags

	everywhere bool
	wait       time.Duration
	logLines   int
}

func (a *App) whyCommand() *cobra.Command {
	var flags whyFlags
	command := &cobra.Command{
		Use:   "why [KIND/NAME]",
		Short: "Explain pods that are failing now",
		Long: `Reads the current context, and changes nothing. For each unhealthy workload, or the
one named, it gives the stage that failed, the cause, the evidence and the next
command. KIND is a workload, pod, service, pvc or node, or a helmrelease,
kustomization or application of Flux or Argo CD.

Exit status: 0 nothing is unhealthy, 1 something is, 2 kcheck could not do its job.`,
		Example: `  kcheck why
  kcheck why deploy/web -n shop
  kubectl apply -f deploy/ && kcheck why deploy/web --wait 5m`,
		RunE: func(command *cobra.Command, words []string) error { return a.why(command.Context(), &flags, words) },
	}
	set := command.Flags()
	flags.target.register(set)
	set.BoolVarP(&flags.everywhere, "all-namespaces", "A", false, "look in every namespace")
	set.DurationVar(&flags.wait, "wait", 0, "follow rollouts for up to `DURATION`, and stop early at one that cannot succeed")
	set.IntVar(&flags.logLines, "log-lines", 10, "show the last `N` lines of a failed container's log; 0 reads no log")
	flags.output.register(set)
	set.Lookup("output").Usage = "write `FORMAT[=FILE]`: text or json (default text; repeatable)"
	flags.checker.register(set)
	flags.config.register(set)
	// The cluster is implied, its nodes tell their platforms, and every image is due.
	for _, name := range []string{"cluster", "platform", "built-later"} {
		set.Lookup(name).Hidden = true
	}
	set.SortFlags = false
	return command
}

func (f *whyFlags) validate() error {
	const mostLogLines = 1000
	for _, output := range f.output.asked {
		if format, _, _ := strings.Cut(output, "="); format != "text" && format != "json" {
			return fmt.Errorf("--output: %q is not a format of this command: use text or json", format)
		}
	}
	switch {
	case f.everywhere && f.target.namespace != "":
		return errBothNamespaces
	case f.wait < 0:
		return errors.New("--wait must be positive, such as 5m")
	case f.logLines < 0 || f.logLines > mostLogLines:
		return fmt.Errorf("--log-lines must be from 0 to %d", mostLogLines)
	}
	return f.output.validate()
}

// forKubectl are the flags that lead a suggested command to the same cluster.
func (f *whyFlags) forKubectl() []string {
	var words []string
	for _, flag := range [][2]string{{"--kubeconfig", f.target.kubeconfig}, {"--context", f.target.Context}} {
		if strings.ContainsAny(flag[1], " \t\"'$&;|<>()*?`") {
			flag[1] = strconv.Quote(flag[1])
		}
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	return words
}

func (a *App) why(ctx context.Context, flags *whyFlags, words []string) error {
	started := time.Now()
	query, err := why.ParseQuery(words)
	if err = cmp.Or(err, flags.validate()); err != nil {
		return err
	}
	projects, err := flags.config.projects([]string{"."})
	if err != nil {
		return err
	}
	progress := a.startProgress()
	defer progress.stop()
	deep := flags.checker.options.Deep
	flags.checker.options.Deep = true
	checker, err := a.newChecker(&flags.checker, projects[0].config, progress)
	if err != nil {
		return err
	}
	// Without --deep, an image is read only where a log calls for it.
	examiner := why.Examiner{Checker: checker, Files: checker.Files, LogLines: flags.logLines, Flags: flags.forKubectl()}
	if !deep {
		checker.Files = nil
	}
	// What a later step was to provide is due by now.
	checker.Settings.BuiltLater, checker.Settings.Existing = nil, nil
	target, err := flags.target.connect(ctx)
	if err != nil {
		return err
	}
	if query.Namespace = flags.target.namespace; !flags.everywhere && query.Kind != "Node" {
		query.Namespace = cmp.Or(query.Namespace, target.Namespace, corev1.NamespaceDefault)
	}
	diagnosis, err := flags.diagnose(ctx, examiner, target, query)
	progress.stop()
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	return a.write(&flags.output, &report.Report{
		Findings: diagnosis.Findings, Rules: checker.Rules, Target: target.Description, Elapsed: time.Since(started),
		Checked: report.Checked{Objects: diagnosis.Workloads, Workloads: diagnosis.Workloads, Images: diagnosis.Images},
		Notes:   flags.notes(diagnosis, query, time.Since(started)),
	})
}

func (f *whyFlags) diagnose(ctx context.Context, examiner why.Examiner, target *cluster.Target, query why.Query) (*why.Diagnosis, error) {
	connected, _ := target.Source.(*live.Source)
	look := func(overdue bool) (*why.Diagnosis, error) {
		// A source never forgets, so each look has its own.
		source := connected.Again().NewSource()
		examiner.Checker.Target = &cluster.Target{
			Source: source, Origin: target.Origin, Description: target.Description, Minor: target.Minor,
			Namespace: target.Namespace, Local: target.Local, RemoteNodes: target.RemoteNodes, Host: target.Host,
		}
		examiner.Logs, examiner.Now, examiner.Overdue = why.LiveLogs{Client: source.Client}, time.Now(), overdue
		// An answer from before a push would hide that it has mended the pull.
		diagnosis, err := examiner.Examine(registry.Fresh(ctx), query)
		switch lost := source.Lost(); {
		case lost == nil:
			return diagnosis, err
		case f.wait > 0 && !overdue:
			return nil, nil
		default:
			return nil, lost
		}
	}
	if f.wait == 0 {
		return look(false)
	}
	return why.Follow(ctx, f.wait, look)
}

func (f *whyFlags) notes(diagnosis *why.Diagnosis, query why.Query, elapsed time.Duration) []string {
	var notes, starting []string
	for _, ref := range diagnosis.Starting {
		starting = append(starting, ref.String())
	}
	if len(starting) > 0 && f.wait == 0 {
		notes = append(notes, "Still starting: "+suggest.List(starting, 5)+". Follow with --wait 5m.")
	}
	if diagnosis.Workloads == 0 && query.Name == "" && query.Namespace != "" {
		notes = append(notes, "No workload was found in the namespace "+query.Namespace+". Name another with -n, or use -A.")
	}
	switch {
	case f.wait == 0:
	case diagnosis.WaitingIsFutile && elapsed < f.wait:
		notes = append(notes, "Stopped waiting, as this will not get better by itself.")
	case slices.ContainsFunc(diagnosis.Findings, func(found check.Finding) bool { return found.Severity == check.Error }):
		notes = append(notes, fmt.Sprintf("Gave up after %s.", f.wait))
	}
	return notes
}
