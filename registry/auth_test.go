package registry_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
)

func TestWhereALoginGoes(t *testing.T) {
	t.Parallel()
	server := start(t)
	realm := func(address string) handler {
		return func(w http.ResponseWriter, r *http.Request) bool {
			return r.Header.Get("Authorization") == "" && demand(w, address)
		}
	}
	basic := func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("WWW-Authenticate", "Basic")
		return r.Header.Get("Authorization") == "" && answer(401, "", "")(w, r)
	}
	otherPort := func(w http.ResponseWriter, r *http.Request) bool { return r.Host != "own.test" && basic(w, r) }
	withoutTLS := func(w http.ResponseWriter, r *http.Request) bool { return r.TLS == nil && basic(w, r) }
	intercept(server, "bounce.test", redirect("https://auth.docker.io"))
	intercept(server, "mute.test", answer(200, "text/html", "MARKER"))
	for name, c := range map[string]struct {
		serve handler
		want  registry.Reason
		// recipients are the only hosts that may see an Authorization header.
		recipients string
	}{
		"never asked":           {func(http.ResponseWriter, *http.Request) bool { return false }, works, ""},
		"token service":         {realm("https://auth.docker.io/token"), works, "own.test auth.docker.io"},
		"plain token service":   {realm("http://auth.docker.io/token"), registry.NotAllowed, ""},
		"token redirect":        {realm("https://bounce.test/token"), registry.NotAllowed, "bounce.test"},
		"dead token service":    {realm("https://nowhere.test/token"), registry.Unreachable, ""},
		"token login page":      {realm("https://mute.test/token"), registry.BadResponse, "mute.test"},
		"no realm":              {realm(""), registry.BadResponse, ""},
		"blobs on a CDN":        {either(basic, on("/blobs/", redirect("https://registry.test"))), works, "own.test"},
		"another host asks":     {redirect("https://private.registry.test"), registry.BadResponse, ""},
		"another port asks":     {either(otherPort, redirect("https://own.test:444")), registry.BadResponse, ""},
		"downgrade, then asked": {either(withoutTLS, redirect("http://own.test")), registry.NotAllowed, ""},
	} {
		t.Run(name, func(t *testing.T) {
			intercept(server, "own.test", c.serve)
			server.ResetRequests()
			expectPull(t.Context(), t, connect(t, server), "own.test/shop/web", member, c.want)
			expectRecipients(t, server, c.recipients)
		})
	}
}

func expectRecipients(t *testing.T, server *registrytest.Server, hosts string) {
	t.Helper()
	for _, request := range server.Requests() {
		if request.Authorized && !strings.Contains(" "+hosts+" ", " "+request.Host+" ") {
			t.Errorf("%s got a login", request.Host)
		}
	}
}

func TestDeclaredPlainHostsGetNoLogin(t *testing.T) {
	t.Parallel()
	server := start(t)
	client := connect(t, server, func(o *registry.Options) { o.PlainHTTP = []string{"*.registry.test"} })
	expectPull(t.Context(), t, client, "plain.registry.test/shop/web", member, works)
	expectPull(t.Context(), t, client, "private.registry.test/shop/web", member, registry.NotAllowed)
	expectPull(t.Context(), t, client, "private.registry.test/shop/web", anonymous, registry.Denied)
	expectRecipients(t, server, "")
}

func TestAStaleLoginHarmsOnlyRepositoriesThatAsk(t *testing.T) {
	t.Parallel()
	server := start(t)
	intercept(server, "quay.test", on("/acme/", func(w http.ResponseWriter, _ *http.Request) bool {
		return demand(w, "https://auth.docker.io/token")
	}))
	client := connect(t, server)
	expectPull(t.Context(), t, client, "quay.test/acme/billing:1.0", stale, registry.Denied)
	expectPull(t.Context(), t, client, "quay.test/shop/web", stale, works)
}

func TestATokenThatExpiresIsReplaced(t *testing.T) {
	t.Parallel()
	for _, expired := range []int{http.StatusUnauthorized, http.StatusBadRequest, http.StatusForbidden} {
		server := start(t)
		var issued, spent atomic.Int32
		// Each token is good for one request.
		intercept(server, "brief.test", func(w http.ResponseWriter, r *http.Request) bool {
			switch header := r.Header.Get("Authorization"); {
			case r.URL.Path == "/token":
				return answer(200, "", fmt.Sprintf(`{"access_token":"%d"}`, issued.Add(1)))(w, r)
			case header == fmt.Sprint("Bearer ", issued.Load()) && spent.Swap(issued.Load()) != issued.Load():
				return false
			case header == "" || expired == http.StatusUnauthorized:
				return demand(w, "https://brief.test/token")
			}
			return answer(expired, "", "")(w, r)
		})
		expectPull(t.Context(), t, connect(t, server), "brief.test/shop/web", anonymous, works)
		expectCount(t, server, "", registry.KindToken, 4)
	}
}

func TestAnIdentityTokenIsExchanged(t *testing.T) {
	t.Parallel()
	server := start(t)
	intercept(server, "auth.docker.io", func(w http.ResponseWriter, r *http.Request) bool {
		if r.PostFormValue("refresh_token") == "good" && r.PostFormValue("scope") == "repository:acme/billing:pull" {
			return answer(200, "", `{"access_token":"member"}`)(w, r)
		}
		return answer(400, "", "")(w, r)
	})
	client := connect(t, server)
	expectPull(t.Context(), t, client, "acme/billing:1.0", registry.Credential{IdentityToken: "good"}, works)
	expectPull(t.Context(), t, client, "acme/billing:1.0", registry.Credential{IdentityToken: "bad"}, registry.Denied)
	expectPull(t.Context(), t, client, "acme/billing:1.0", registry.Credential{RegistryToken: "member"}, works)
}

func TestMirrors(t *testing.T) {
	t.Parallel()
	server := start(t)
	intercept(server, "good.mirror.test", func(w http.ResponseWriter, r *http.Request) bool {
		var below bool
		r.URL.Path, below = strings.CutPrefix(r.URL.Path, "/cache")
		return (!below || r.URL.Query().Get("ns") != "inner.example") && answer(500, "", "")(w, r)
	})
	client := connect(t, server, func(o *registry.Options) {
		o.Mirrors = map[string][]string{
			"inner.example": {"dead.example", "private.registry.test", "https://good.mirror.test/cache/"},
			"registry.test": {"dead.example"},
			"_default":      {"http://plain.registry.test"},
		}
	})
	expectPull(t.Context(), t, client, "inner.example/shop/web", member, works)
	expectPull(t.Context(), t, client, "other.example/shop/web", member, works)
	expectPull(t.Context(), t, client, "registry.test/shop/web", member, works)
	expectRecipients(t, server, "")
	// The dead mirror may hold what the registry lacks.
	expectPull(t.Context(), t, client, "registry.test/shop/web:nope", anonymous, registry.NoSuchHost)
	_, err := pull(t.Context(), client, "httpd:nope", anonymous)
	failed, _ := err.(*registry.Error) //nolint:errorlint // the contract is this very type
	if failed == nil || *failed != (registry.Error{Reason: registry.TagMissing, Detail: "the tag does not exist", Mirrored: true}) {
		t.Errorf("got %#v", err)
	}
}

func TestAMirrorThatWantsALoginMayHoldWhatTheRegistryLacks(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t), func(o *registry.Options) { o.Mirrors = map[string][]string{"_default": {"private.registry.test"}} })
	for name, want := range map[string]registry.Reason{
		"registry.test/shop/web":      works,
		"registry.test/shop/web:gone": registry.Denied,
		"registry.test/shop/gone":     registry.Denied,
		"registry.test/pruned:1.0":    registry.Denied,
		"registry.test/arm-index:1.0": registry.NoPlatform,
		"nowhere.test/shop/web":       registry.NoSuchHost,
	} {
		expectPull(t.Context(), t, client, name, anonymous, want)
	}
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	for want, options := range map[string]registry.Options{
		"no PEM":          {CABundle: []byte("MARKER")},
		"no scheme":       {PlainHTTP: []string{"http://registry.test"}},
		"registry host":   {Guard: &registry.Guard{Registries: []string{"["}}},
		"not of the form": {Mirrors: map[string][]string{"docker.io": {"https://ci:MARKER@mirror.test"}}},
		"such as docker":  {Mirrors: map[string][]string{"https://docker.io": {"mirror.test"}}},
		"negative":        {PerHost: -1},
	} {
		if _, err := registry.New(options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "MARKER") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTenantsShareNothing(t *testing.T) {
	t.Parallel()
	server := start(t)
	client := connect(t, server, func(o *registry.Options) { o.Reuse = time.Hour })
	for _, tenant := range []string{"a", "b"} {
		server.ResetRequests()
		for range 3 {
			expectPull(registry.WithTenant(t.Context(), tenant), t, client, "acme/billing:1.0", member, works)
		}
		expectCount(t, server, "", registry.KindToken, 1)
		expectCount(t, server, http.MethodGet, registry.KindManifest, 2)
		expectCount(t, server, http.MethodGet, registry.KindBlob, 1)
	}
	expectPull(registry.WithTenant(t.Context(), "a"), t, client, "acme/billing:1.0", anonymous, registry.Denied)
}

func TestPushThenDeploy(t *testing.T) {
	t.Parallel()
	server := start(t)
	run, webhook := connect(t, server), connect(t, server, func(o *registry.Options) { o.Reuse = time.Hour })
	const name = "registry.test/shop/web:new"
	expectPull(t.Context(), t, run, name, anonymous, registry.TagMissing)
	expectPull(t.Context(), t, webhook, name, anonymous, registry.TagMissing)
	must(server.Push(registrytest.ImageSpec{Repository: "shop/web", Tags: []string{"new"}}))
	expectPull(t.Context(), t, webhook, name, anonymous, works)
	expectPull(t.Context(), t, run, name, anonymous, registry.TagMissing)
	expectPull(registry.Fresh(t.Context()), t, run, name, anonymous, works)
	expectPull(t.Context(), t, run, name, anonymous, works)
}

func TestALoginIsInNoOutputOrCache(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	client := connect(t, start(t), func(o *registry.Options) { o.CacheDir = dir })
	variant := must(pull(t.Context(), client, "private.registry.test/shop/web", member))
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&out, verb+verb, variant.Image, member)
	}
	out.Write(must(json.Marshal(variant)))
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "login", member, "image", variant.Image)
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*", "*"))) {
		out.Write(must(os.ReadFile(path)))
	}
	if text := out.String(); strings.Contains(text, member.Password) || !strings.Contains(text, "schemaVersion") {
		t.Errorf("got %s", text)
	}
}
