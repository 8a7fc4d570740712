package registry_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kcheck-dev/kcheck/registry"
)

func TestEachHostAndImageGetsItsReason(t *testing.T) {
	t.Parallel()
	server := start(t)
	client := connect(t, server)
	known, unknown := must(server.Digest("shop/web", "1.4.2")), "sha256:"+strings.Repeat("0", 64)
	const ecr = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"
	for _, c := range []struct {
		name       string
		credential registry.Credential
		want       registry.Reason
		detail     string
	}{
		{"registry.test/shop/web:1.4.2", anonymous, works, ""},
		{"registry.test:5443/amd-single:1.0", anonymous, works, ""},
		{"registry.test/arm-single:1.0", anonymous, works, ""},
		{"registry.test/i386:1.0", anonymous, works, ""},
		{"registry.test/shop/web:gone@" + known, anonymous, works, ""},
		{"registry.test/shop/web:1.4.2@" + unknown, anonymous, registry.DigestMissing, "digest"},
		{"registry.test/shop/web:1.4.20", anonymous, registry.TagMissing, "tag"},
		{"registry.test/shop/wbe:1.4.2", anonymous, registry.RepositoryMissing, "repository"},
		{"registry.test/pruned:1.0", anonymous, registry.ChildMissing, "lost"},
		{"registry.test/arm-index:1.0", anonymous, registry.NoPlatform, "linux/amd64"},
		{"registry.test/windows:1.0", anonymous, registry.NoPlatform, "linux/amd64"},
		{"registry.test/chart:1.0", anonymous, registry.Unsupported, "a Helm chart"},
		{"registry.test/shop/web", stale, works, ""},
		{"private.registry.test/shop/web", anonymous, registry.Denied, "401"},
		{"private.registry.test/shop/web", stale, registry.Denied, "401"},
		{"private.registry.test/shop/web", member, works, ""},
		{"private.registry.test/shop/web:nope", member, registry.TagMissing, ""},
		{"httpd:2.4", anonymous, works, ""},
		{"httpd:2.4", stale, registry.Denied, "401"},
		{"httpd:2.4", registry.Credential{Password: "half a login"}, works, ""},
		{"httpd:9", anonymous, registry.TagMissing, ""},
		{"my-app", anonymous, registry.Denied, ""},
		{"acme/billing:1.0", anonymous, registry.Denied, ""},
		{"index.docker.io/acme/billing:1.0", member, works, ""},
		{ecr + "/shop/web", anonymous, registry.Denied, "401"},
		{ecr + "/shop/web", stale, registry.Denied, "403"},
		{ecr + "/shop/web", member, works, ""},
		{"shop.azurecr.io/shop/web", anonymous, registry.Denied, "401"},
		{"europe-docker.pkg.dev/shop/web", anonymous, registry.Denied, "403"},
		{"gcr.io/shop/web", member, works, ""},
		{"limited.registry.test/shop/web", anonymous, registry.RateLimited, "60 minutes"},
		{"untrusted.registry.test/shop/web", anonymous, registry.Untrusted, "another name"},
		{"plain.registry.test/shop/web", anonymous, registry.PlainHTTP, "TLS"},
		{"nowhere.test/shop/web", anonymous, registry.NoSuchHost, "resolve"},
		{"localhost:1/shop/web", anonymous, registry.Unreachable, "refused"},
		{server.Addr() + "/shop/web", anonymous, works, ""},
		{server.PrivateAddr() + "/shop/web", member, works, ""},
		{server.PrivateAddr() + "/shop/web", stale, registry.Denied, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := pull(t.Context(), client, c.name, c.credential)
			expect(t, err, c.want, c.detail)
		})
	}
}

func TestImageAndVariant(t *testing.T) {
	t.Parallel()
	server := start(t)
	client := connect(t, server)
	image := must(client.Resolve(t.Context(), ref("registry.test/shop/web:1.4.2"), anonymous))
	if got := platformNames(image); !image.Index || got != "linux/amd64 linux/arm64" || image.Digest != must(server.Digest("shop/web", "1.4.2")) {
		t.Errorf("got %+v with platforms %s", image, got)
	}
	variant := must(client.Select(t.Context(), image, arm64))
	if variant.Image != image || variant.Platform.Architecture != "arm64" || variant.Config.Cmd[0] != "httpd" || len(variant.Layers) != 1 {
		t.Errorf("got %+v", variant)
	}
	single := must(client.Resolve(t.Context(), ref("registry.test/arm-single:1.0"), anonymous))
	if got := platformNames(single); single.Index || got != "linux/arm64" {
		t.Errorf("got %+v with platforms %s", single, got)
	}
	tags := must(client.Tags(t.Context(), ref("httpd:9"), anonymous))
	if !slices.Equal(tags, []string{"2.4", "latest"}) {
		t.Errorf("got tags %v", tags)
	}
}

func platformNames(image *registry.Image) string {
	var names []string
	for _, platform := range image.Platforms {
		names = append(names, registry.FormatPlatform(platform))
	}
	return strings.Join(names, " ")
}

func TestRequestBudget(t *testing.T) {
	t.Parallel()
	const images = 20
	server, dir := start(t), t.TempDir()
	pushMany(server, images)
	run := func() {
		server.ResetRequests()
		client := connect(t, server, func(o *registry.Options) { o.CacheDir = dir })
		concurrently(5*images, func(n int) {
			expectPull(t.Context(), t, client, many("registry.test", n%images), anonymous, works)
		})
	}
	run()
	expectCount(t, server, http.MethodHead, "", images)
	expectCount(t, server, http.MethodGet, registry.KindManifest, 2*images)
	expectCount(t, server, http.MethodGet, registry.KindBlob, images)
	run()
	expectCount(t, server, http.MethodHead, registry.KindManifest, 2*images)
	expectCount(t, server, http.MethodGet, "", 0)
}

func TestCachedContentIsNoAccessCheck(t *testing.T) {
	t.Parallel()
	server, dir := start(t), t.TempDir()
	cached := func(o *registry.Options) { o.CacheDir = dir }
	variant := must(pull(t.Context(), connect(t, server, cached), "private.registry.test/shop/web", member))
	pinned := "private.registry.test/shop/web@" + variant.Digest
	expectPull(t.Context(), t, connect(t, server, cached), pinned, anonymous, registry.Denied)

	if err := server.Delete("shop/web", variant.Digest); err != nil {
		t.Fatal(err)
	}
	client := connect(t, server, cached)
	expectPull(t.Context(), t, client, "private.registry.test/shop/web", member, registry.ChildMissing)
	expectPull(t.Context(), t, client, pinned, member, registry.DigestMissing)
}
