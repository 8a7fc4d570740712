package cli_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
)

func TestWaitSeesAPushThatArrivesLate(t *testing.T) {
	t.Setenv("KCHECK_CACHE_DIR", t.TempDir())
	server := fixture.Registry(t)
	var asked atomic.Int64
	server.Handle("late.registry.test", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead && strings.HasSuffix(r.URL.Path, "/1.4.2") {
			asked.Add(1)
		}
		if asked.Load() < 3 && strings.Contains(r.URL.Path, "/manifests/") {
			registrytest.Refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN")
			return
		}
		server.Store().ServeHTTP(w, r)
	}))
	for _, run := range []struct {
		wait string
		code int
	}{{"0", 1}, {"5m", 0}} {
		var out strings.Builder
		app := sealedApp(func() *registrytest.Server { return server })
		app.Stdout = &out
		app.Stdin = strings.NewReader("apiVersion: v1\nkind: Pod\nmetadata: {name: " +
			"a}\nspec: {containers: [{name: a, image: 'late.registry.test/shop/web:1.4.2'}]}")
		if code := app.Run(t.Context(), []string{"--no-cluster", "--wait", run.wait, "-"}); code != run.code {
			t.Errorf("--wait %s: exit code %d, want %d:\n%s", run.wait, code, run.code, &out)
		}
	}
}
