// Command kcheck tells, before a deploy, whether its pods will start.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/kcheck-dev/kcheck/internal/base/collector"
	"github.com/kcheck-dev/kcheck/internal/cli"
	"github.com/kcheck-dev/kcheck/internal/rehearse/agent"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == agent.Argument {
		os.Exit(agent.Main())
	}
	cli.ServeIfChild()
	collector.Pace()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second interrupt ends the program at once.
	context.AfterFunc(ctx, stop)
	app := cli.App{Program: os.Args[0], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, RendersInChildren: true}
	os.Exit(app.Run(ctx, os.Args[1:]))
}
