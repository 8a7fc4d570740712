package cli_test

import (
	"flag"
	"io"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/cli"
)

var changedCheckout = flag.String("changed", "", "a Git checkout with an uncommitted change, for BenchmarkBase")

// BenchmarkBase compares a checkout with its HEAD, each time with an empty cache.
func BenchmarkBase(b *testing.B) {
	if *changedCheckout == "" {
		b.Skip("name a checkout with -changed")
	}
	b.Chdir(*changedCheckout)
	for b.Loop() {
		b.Setenv("KCHECK_CACHE_DIR", b.TempDir())
		app := cli.App{Stdout: io.Discard, Stderr: b.Output(), RendersInChildren: true}
		if code := app.Run(b.Context(), []string{"--base", "HEAD", "--offline", "--no-cluster"}); code > 1 {
			b.Fatalf("exit code %d", code)
		}
	}
}
