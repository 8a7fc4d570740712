//go:build !windows

package host

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/registry"
)

func TestToolsAreReadAsTheyPrint(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for tool, script := range map[string]string{
		"minikube": `[ "$*" = "-p dev image ls --format json" ] && echo '[{"id":"1","repoDigests":[],` +
			`"repoTags":["docker.io/library/my-app:latest","localhost/podman:1"],"size":"7"}]' || echo '[]'`,
		"docker": `echo 'built:dev'; echo '<none>:<none>'`,
	} {
		if err := os.WriteFile(filepath.Join(dir, tool), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	var tools Tools
	for name, want := range map[string][2]bool{"my-app": {true, false}, "podman:1": {true, false}, "built:dev": {false, true}, "my-app:2": {}} {
		ref, _ := registry.ParseReference(name)
		loaded, known := tools.Loaded(t.Context(), cluster.Local{Product: cluster.Minikube, Name: "dev"}, ref)
		if got := [2]bool{loaded, tools.InDocker(t.Context(), ref)}; got != want || !known {
			t.Errorf("%s: loaded and in Docker: %v, want %v; known: %v", name, got, want, known)
		}
		if _, known := tools.Loaded(t.Context(), cluster.Local{Product: cluster.Minikube, Name: "stopped"}, ref); known {
			t.Error("a stopped cluster's empty list counts as an answer")
		}
	}
}
