// Package apitest starts a real API server for tests.
package apitest

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const instructions = `this test needs the programs kube-apiserver and etcd. Get them with

    go run sigs.k8s.io/controller-runtime/tools/setup-envtest@latest use -p path

or from conda-forge (kubernetes-server, etcd), and set KUBEBUILDER_ASSETS to their folder.`

// Program gives the path of a Kubernetes program, or fails with instructions.
func Program(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is missing: %s", name, instructions)
	}
	return path
}

// Start runs the environment until the test ends.
func Start(t testing.TB, environment *envtest.Environment) *rest.Config {
	t.Helper()
	Program(t, "kube-apiserver")
	Program(t, "etcd")
	// Never the user's own cluster, whatever USE_EXISTING_CLUSTER says.
	environment.UseExistingCluster = new(false)
	// The default of 20 s is too little for a busy machine.
	environment.ControlPlaneStartTimeout = 3 * time.Minute
	config, err := environment.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := environment.Stop(); err != nil {
			t.Error(err)
		}
	})
	return config
}

// Kubeconfig writes a kubeconfig for a new user, and returns its path.
func Kubeconfig(t testing.TB, environment *envtest.Environment, name string, groups ...string) string {
	t.Helper()
	user, err := environment.AddUser(envtest.User{Name: name, Groups: groups}, nil)
	if err != nil {
		t.Fatal(err)
	}
	content, err := user.KubeConfig()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
