// Command demo checks the example manifests against an embedded registry, with
// no network and no cluster.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/cli"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
)

func main() {
	if err := demo(os.Stdout, "examples/demo"); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo(out io.Writer, folder string) error {
	server, err := registrytest.Start()
	if err != nil {
		return err
	}
	defer server.Close()
	if err := server.Seed(); err != nil {
		return err
	}
	arguments := []string{"--profile", "minikube", "--platform", "linux/amd64", folder}
	fmt.Fprintf(out, "$ kcheck %s\n\n", strings.Join(arguments, " "))
	app := cli.App{Stdout: out, Stderr: os.Stderr, Network: func(options *registry.Options) { *options = server.Options() }}
	if code := app.Run(context.Background(), arguments); code != 1 {
		return fmt.Errorf("kcheck exited with %d, where the examples should block", code)
	}
	return nil
}
