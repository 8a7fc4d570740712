package main

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

// label stands in for the compiler: each program says what it was built for.
func label(_ context.Context, platform v1.Platform, folder string) error {
	err := os.MkdirAll(folder, 0o755)
	for _, program := range programs {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, program), []byte(program+" for "+platform.Architecture), 0o600))
	}
	return err
}

func TestEachPlatformGetsItsProgramsAndThePublicRoots(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag := server.Listener.Addr().String() + "/kcheck:1"
	pushed, err := run(t.Context(), []string{tag}, "linux/amd64, linux/arm64", label)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := run(t.Context(), []string{tag}, "linux/amd64,linux/arm64", label); again != pushed {
		t.Errorf("the same programs gave %s and then %s: %v", pushed, again, err)
	}
	ref, err := name.ParseReference(pushed)
	if err != nil {
		t.Fatal(err)
	}
	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := remote.Image(ref, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		if err != nil {
			t.Fatal(err)
		}
		if err := validate.Image(image); err != nil {
			t.Fatal(err)
		}
		if config, _ := image.ConfigFile(); config.Architecture != architecture || config.Config.User != "65532:65532" {
			t.Errorf("%s has the config %+v", architecture, config)
		}
		content := map[string]string{}
		archive := tar.NewReader(mutate.Extract(image))
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			if data, _ := io.ReadAll(archive); header.Mode&0o005 == 0o005 || header.Name == rootsPath {
				content[header.Name] = string(data)
			}
		}
		for _, program := range programs {
			if content[program] != program+" for "+architecture {
				t.Errorf("%s: the executable /%s holds %q", architecture, program, content[program])
			}
		}
		if roots := strings.Count(content[rootsPath], "BEGIN CERTIFICATE"); roots < 50 {
			t.Errorf("%s has %d roots", architecture, roots)
		}
	}
}

func TestBadUsageIsRefusedBeforeBuilding(t *testing.T) {
	for _, c := range []struct{ image, platforms, want string }{
		{"", "linux/amd64", "IMAGE="},
		{"kcheck", "linux/amd64", "REGISTRY/REPOSITORY:TAG"},
		{"registry.test/kcheck:1", "windows/amd64", "not a Linux platform"},
		{"registry.test/kcheck:1", "", "not a Linux platform"},
	} {
		_, err := run(t.Context(), []string{c.image}, c.platforms, func(context.Context, v1.Platform, string) error { return errors.New("built") })
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
