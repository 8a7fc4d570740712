package cli_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kcheck-dev/kcheck/internal/cli"
	"github.com/kcheck-dev/kcheck/internal/testkit/charttest"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
)

// sealedApp can reach the server's registries, and nothing else.
func sealedApp(server func() *registrytest.Server) *cli.App {
	return &cli.App{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, RendersInChildren: true, Network: func(options *registry.Options) {
		sealed := server().Options()
		options.DialContext, options.Proxy, options.LookupHost = sealed.DialContext, sealed.Proxy, sealed.LookupHost
		options.CABundle = append(options.CABundle, sealed.CABundle...)
	}}
}

// webChart runs an image whose default tag does not exist.
var webChart = charttest.Chart{Name: "web", Version: "1.0.0", Files: map[string]string{
	"values.yaml": "image: {tag: '9'}\n",
	"templates/pod.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers:\n  - name: " +
		"app\n    image: registry.test/shop/web:{{ .Values.image.tag }}\n",
}}

func TestMain(m *testing.M) {
	cli.ServeIfChild()
	testscript.Main(m, map[string]func(){"kcheck": func() {
		os.Exit(sealedApp(func() *registrytest.Server {
			server, err := registrytest.Start()
			if err == nil {
				err = errors.Join(server.Seed(), webChart.Push(server, "charts"))
			}
			if err != nil {
				panic(err)
			}
			return server
		}).Run(context.Background(), os.Args[1:]))
	}})
}

func scripts(dir string, environment ...string) testscript.Params {
	return testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, "KCHECK_CACHE_DIR="+env.WorkDir+"/.cache"), environment...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	}
}

// exits runs a command and demands an exit code: exits 1 kcheck app.yaml.
func exits(ts *testscript.TestScript, _ bool, arguments []string) {
	code := 0
	if failure, ok := errors.AsType[*exec.ExitError](ts.Exec(arguments[1], arguments[2:]...)); ok {
		code = failure.ExitCode()
	}
	if strconv.Itoa(code) != arguments[0] {
		ts.Fatalf("exit code %d, want %s", code, arguments[0])
	}
}

func checkout(t *testing.T) string {
	top, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	return top
}

func TestScripts(t *testing.T) { testscript.Run(t, scripts("testdata", "CHECKOUT="+checkout(t))) }
