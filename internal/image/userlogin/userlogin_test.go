package userlogin

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/kcheck-dev/kcheck/registry"
)

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestUserLogin(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the helpers are shell scripts")
	}
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	writeFile(t, filepath.Join(dir, "config.json"), `{
		"auths": {"https://index.docker.io/v1/": {"auth": "aHViOnA6dw=="}, "empty.test": {},
		          "http://url.test:5000/v2/": {"username": "u", "password": "p"}, "acr.test": {"identitytoken": "id"}},
		"credHelpers": {"helped.test": "echo", "token.test": "token", "hung.test": "hung", "path.test": "../echo"},
		"credsStore": "absent"}`)
	for name, body := range map[string]string{
		"echo":  `echo >>"$0.calls"; printf '{"Username":"%s","Secret":"%s"}' "$(cat)" "$AWS_EC2_METADATA_DISABLED"`,
		"token": `echo '{"Username":"<token>","Secret":"id"}'`,
		"hung":  "sleep 600",
	} {
		writeFile(t, filepath.Join(dir, "docker-credential-"+name), "#!/bin/sh\n"+body+"\n")
	}
	login := New()
	login.timeout = time.Minute
	for host, want := range map[string]registry.Credential{
		registry.DockerHub: {Username: "hub", Password: "p:w"}, "url.test:5000": {Username: "u", Password: "p"},
		"helped.test": {Username: "helped.test", Password: "true"}, "token.test": {IdentityToken: "id"}, "acr.test": {IdentityToken: "id"},
		"url.test": {}, "empty.test": {}, "path.test": {},
	} {
		for range 2 {
			if got, ok := login.For(t.Context(), registry.Reference{Host: host}); got != want || ok == want.Anonymous() {
				t.Errorf("%s: got user %q, %v", host, got.Username, ok)
			}
		}
	}
	for host, want := range map[string]string{"docker.io": "hub", "registry-1.docker.io": "hub", "url.test:5000": "u", "url.test": ""} {
		target, _ := name.NewRegistry(host)
		authenticator, _ := authn.Resolve(t.Context(), login, target)
		if got, _ := authenticator.Authorization(); got.Username != want {
			t.Errorf("as a keychain, %s: got user %q", host, got.Username)
		}
	}
	if calls, _ := os.ReadFile(filepath.Join(dir, "docker-credential-echo.calls")); len(calls) != 1 {
		t.Errorf("the helper ran %d times", len(calls))
	}
	login.timeout = 50 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, ok := login.For(ctx, registry.Reference{Host: "hung.test"}); ok || ctx.Err() != nil {
		t.Error("the hung helper was not stopped")
	}
}
