package registry_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
)

var (
	anonymous = registry.Credential{}
	member    = registry.Credential{Username: registrytest.Username, Password: registrytest.Password}
	stale     = registry.Credential{Username: registrytest.Username, Password: "MARKER-stale"}
	amd64     = registry.Node{OS: "linux", Architecture: "amd64"}
	arm64     = registry.Node{OS: "linux", Architecture: "arm64"}
)

// works is the Reason of a look-up that succeeds.
const works registry.Reason = 0

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t testing.TB) *registrytest.Server {
	t.Helper()
	server := must(registrytest.Start())
	t.Cleanup(server.Close)
	if err := server.Seed(); err != nil {
		t.Fatal(err)
	}
	return server
}

func connect(t testing.TB, server *registrytest.Server, changes ...func(*registry.Options)) *registry.Client {
	t.Helper()
	options := server.Options()
	for _, change := range changes {
		change(&options)
	}
	client := must(registry.New(options))
	t.Cleanup(client.Close)
	return client
}

func ref(name string) registry.Reference { return must(registry.ParseReference(name)) }

// pull does what the rules do for one image on an amd64 node.
func pull(ctx context.Context, client *registry.Client, name string, credential registry.Credential) (*registry.Variant, error) {
	image, err := client.Resolve(ctx, ref(name), credential)
	if err != nil {
		return nil, err
	}
	return client.Select(ctx, image, amd64)
}

func expect(t testing.TB, err error, want registry.Reason, detail string) {
	t.Helper()
	if _, typed := errors.AsType[*registry.Error](err); err != nil && !typed {
		t.Errorf("error %q is a %T", err, err)
	}
	if got := registry.ReasonOf(err); got != want || err != nil && !strings.Contains(err.Error(), detail) {
		t.Errorf("got %v (%v), want %v (%s)", got, err, want, detail)
	}
	if err != nil && strings.Contains(err.Error(), "MARKER") {
		t.Errorf("error %q quotes a credential or a response", err)
	}
}

func expectPull(ctx context.Context, t testing.TB, client *registry.Client, name string, credential registry.Credential, want registry.Reason) {
	t.Helper()
	_, err := pull(ctx, client, name, credential)
	expect(t, err, want, "")
}

func expectCount(t testing.TB, server *registrytest.Server, method string, kind registry.Kind, want int) {
	t.Helper()
	if got := server.Count(method, kind); got != want {
		t.Errorf("%d requests of method %q and kind %q, want %d", got, method, kind, want)
	}
}

// intercept serves a host from the store, unless the handler answers first.
func intercept(server *registrytest.Server, host string, answered func(http.ResponseWriter, *http.Request) bool) {
	server.Handle(host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !answered(w, r) {
			server.Store().ServeHTTP(w, r)
		}
	}))
}

// pushMany pushes many/svc0:1.0 and so on, each with content of its own.
func pushMany(server *registrytest.Server, count int) {
	for n := range count {
		spec := registrytest.ImageSpec{Repository: fmt.Sprint("many/svc", n), Tags: []string{"1.0"}, Index: true, Layers: []registrytest.Layer{}}
		spec.Config.User = fmt.Sprint(n)
		must(server.Push(spec))
	}
}

func many(host string, n int) string { return fmt.Sprintf("%s/many/svc%d:1.0", host, n) }

func concurrently(count int, work func(n int)) {
	var group sync.WaitGroup
	for n := range count {
		group.Go(func() { work(n) })
	}
	group.Wait()
}
