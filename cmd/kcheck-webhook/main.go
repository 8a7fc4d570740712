// Command kcheck-webhook is a validating admission webhook that refuses
// workloads which will not start. The chart in charts/kcheck installs it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kcheck-dev/kcheck/internal/base/version"
	"github.com/kcheck-dev/kcheck/webhook"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	// A second signal cuts the drain short.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	config := webhook.NewConfig()
	flags := pflag.NewFlagSet("kcheck-webhook", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() {
		fmt.Fprint(stdout, "kcheck-webhook refuses workloads that will not start.\n\nFlags:\n", flags.FlagUsages())
	}
	config.AddFlags(flags)
	kubeconfig := flags.String("kubeconfig", "", "kubeconfig `file`, for running outside a pod")
	showVersion := flags.Bool("version", false, "print the version")

	err := flags.Parse(args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return 0
	case err != nil:
	case *showVersion:
		fmt.Fprintln(stdout, "kcheck-webhook", version.String())
		return 0
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	default:
		err = config.Validate()
	}
	if err != nil {
		fmt.Fprintln(stderr, "kcheck-webhook:", err)
		return exitUsage
	}

	log := slog.New(slog.NewJSONHandler(stderr, &slog.HandlerOptions{Level: config.LogLevel}))
	slog.SetDefault(log)
	// At its debug levels client-go logs response bodies, Secrets among them.
	libraries := slog.NewJSONHandler(stderr, &slog.HandlerOptions{Level: max(config.LogLevel, slog.LevelInfo)})
	klog.SetLoggerWithOptions(logr.FromSlogHandler(libraries), klog.ContextualLogger(true))
	ctrllog.SetLogger(logr.FromSlogHandler(libraries))

	cluster, err := connect(*kubeconfig)
	if err == nil {
		err = webhook.Run(ctx, config, cluster, log)
	}
	if err != nil {
		log.Error("stopped", "error", err)
		return exitFailure
	}
	return 0
}

// connect never falls back on the user's current context: the webhook writes
// to the cluster that it is given.
func connect(kubeconfig string) (*rest.Config, error) {
	if kubeconfig != "" {
		return clientcmd.BuildConfigFromFlags("", kubeconfig)
	}
	config, err := rest.InClusterConfig()
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("this is not a pod: give --kubeconfig")
	}
	return config, err
}
