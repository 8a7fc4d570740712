//go:build e2e && linux

// Package e2e rehearses real programs on a real engine. `make rehearsals` runs it.
package e2e

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/moby/moby/client"

	"github.com/kcheck-dev/kcheck/internal/cli"
	"github.com/kcheck-dev/kcheck/internal/rehearse/agent"
	"github.com/kcheck-dev/kcheck/internal/testkit/enginetest"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
)

var withEngine = flag.Bool("engine", false, "start a container engine, which needs root, and run the tests")

func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 2 && os.Args[1] == agent.Argument:
		os.Exit(agent.Main())
	case len(os.Args) > 1 && os.Args[1] == "kcheck":
		ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt)
		os.Exit((&cli.App{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}).Run(ctx, os.Args[2:]))
	}
	flag.Parse()
	if *withEngine {
		os.Exit(enginetest.Main(m.Run))
	}
}

var pushing sync.Once

// withImages points each real/NAME:1 at the test's registry.
func withImages(t testing.TB, text string) string {
	server := fixture.Registry(t)
	pushing.Do(func() {
		if err := enginetest.Push(server); err != nil {
			t.Fatal(err)
		}
	})
	return strings.NewReplacer("real/private", server.PrivateAddr()+"/real/private", "real/", server.Addr()+"/real/").Replace(text)
}

// kcheck prepares the command for a folder that holds one file, app.yaml, and the cache.
func kcheck(t testing.TB, folder, manifests string, flags ...string) *exec.Cmd {
	if manifests != "" {
		if err := os.WriteFile(filepath.Join(folder, "app.yaml"), []byte(withImages(t, manifests)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	command := exec.CommandContext(t.Context(), "/proc/self/exe", append([]string{"kcheck", "--rehearse", "app.yaml"}, flags...)...)
	command.Dir, command.Env = folder, append(os.Environ(), "KCHECK_CACHE_DIR="+filepath.Join(folder, ".cache"))
	return command
}

// expect runs the command, and demands an exit code and some phrases.
func expect(t testing.TB, command *exec.Cmd, code int, phrases ...string) string {
	t.Helper()
	said, _ := command.CombinedOutput()
	if got := command.ProcessState.ExitCode(); got != code {
		t.Errorf("exit code %d, want %d:\n%s", got, code, said)
	}
	for _, phrase := range phrases {
		if !strings.Contains(string(said), phrase) {
			t.Errorf("no %q in:\n%s", phrase, said)
		}
	}
	return string(said)
}

func engineAPI(t testing.TB) *client.Client {
	api, err := client.New(client.FromEnv)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = api.Close() })
	return api
}
