package registry_test

import (
	"testing"
	"time"

	"github.com/kcheck-dev/kcheck/registry"
)

// BenchmarkReusedAnswer is what a warm admission pays for one image.
func BenchmarkReusedAnswer(b *testing.B) {
	server := start(b)
	client := connect(b, server, func(o *registry.Options) { o.Reuse = time.Hour })
	ctx, name := registry.WithTenant(b.Context(), "shop"), ref("private.registry.test/shop/web")
	must(client.Select(ctx, must(client.Resolve(ctx, name, member)), amd64))
	server.ResetRequests()
	b.ReportAllocs()
	for b.Loop() {
		must(client.Select(ctx, must(client.Resolve(ctx, name, member)), amd64))
	}
	expectCount(b, server, "", "", 0)
}

// BenchmarkSlowRegistry looks up 200 images at 50 ms a request.
func BenchmarkSlowRegistry(b *testing.B) {
	const images = 200
	server := start(b)
	pushMany(server, images)
	run := func(b *testing.B, dir string) {
		client := connect(b, server, func(o *registry.Options) { o.CacheDir = dir })
		concurrently(images, func(n int) { expectPull(b.Context(), b, client, many("slow.registry.test", n), anonymous, works) })
	}
	b.Run("cold", func(b *testing.B) {
		for b.Loop() {
			run(b, b.TempDir())
		}
	})
	b.Run("warm", func(b *testing.B) {
		dir := b.TempDir()
		run(b, dir)
		for b.Loop() {
			run(b, dir)
		}
	})
}
