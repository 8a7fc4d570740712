package registry_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
)

// These tests hold the places where a node and go-containerregistry differ.

func TestNamesAreTheKubelets(t *testing.T) {
	t.Parallel()
	const text = "registry.test/app:.1"
	if _, err := name.ParseReference(text); err != nil {
		t.Errorf("go-containerregistry now refuses it too: %v", err)
	}
	if _, err := registry.ParseReference(text); err == nil {
		t.Error("the name was accepted")
	}
}

func TestAConfigNeedsOnlyWhatContainerdReads(t *testing.T) {
	t.Parallel()
	server := start(t)
	for config, want := range map[string]registry.Reason{
		`"config":{"Healthcheck":{"Interval":"30s"},"Shell":"sh","Cmd":["httpd"]}`: works,
		`"history":[{"created":""}],"config":{"Cmd":["httpd"]}`:                    works,
		`"config":{"Shell":"sh","Cmd":"httpd"}`:                                    registry.BadResponse,
	} {
		data := []byte(`{"os":"linux","architecture":"amd64",` + config + `}`)
		must(server.PushBlobs("odd", registrytest.Blob{MediaType: string(types.OCIConfigJSON), Data: data}, nil, "latest"))
		variant, err := pull(t.Context(), connect(t, server), "registry.test/odd", anonymous)
		if expect(t, err, want, "config"); err == nil && strings.Join(variant.Config.Cmd, " ") != "httpd" {
			t.Errorf("%s: got %+v", config, variant.Config)
		}
	}
}

func TestATokenServiceMayBeAnotherPrivateAddress(t *testing.T) {
	t.Parallel()
	server := start(t)
	const service = "127.0.0.1:5001"
	server.Handle("127.0.0.1", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "scope=extra&scope=repository%3Ashop%2Fweb%3Apull&service=own" {
			t.Errorf("asked for %s", r.URL.RawQuery)
		}
		answer(200, "", `{"token":"t"}`)(w, r)
	}))
	intercept(server, "own.test", func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+service+`/token?service=own&scope=extra"`)
		return r.Header.Get("Authorization") != "Bearer t" && answer(401, "", "")(w, r)
	})
	expectPull(t.Context(), t, connect(t, server), "own.test/shop/web", member, works)
	expectCount(t, server, "", registry.KindToken, 1)
	expectCount(t, server, "", registry.KindPing, 0)
}
