package registry_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/kcheck-dev/kcheck/registry"
)

// The test dialer sends nothing for these names. Reaching it would give another reason.
func TestGuardCoversNamesRedirectsAndRealms(t *testing.T) {
	t.Parallel()
	server := start(t)
	guarded := func(o *registry.Options) { o.Guard = &registry.Guard{} }
	for _, host := range []string{"169.254.169.254", "metadata.google.internal", "0xa9.0xfe.0xa9.0xfe", "localhost:1", "[::1]:1", server.Addr()} {
		intercept(server, "redirects.test", redirect("https://"+host))
		intercept(server, "asks.test", func(w http.ResponseWriter, _ *http.Request) bool { return demand(w, "https://"+host) })
		clients := []*registry.Client{connect(t, server, guarded)}
		if !ref(host + "/a").Loopback() {
			clients = append(clients, connect(t, server))
		}
		for _, client := range clients {
			for _, via := range []string{host, "redirects.test", "asks.test"} {
				expectPull(t.Context(), t, client, via+"/shop/web", anonymous, registry.NotAllowed)
			}
		}
	}
}

func TestAllowList(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t), func(o *registry.Options) {
		o.Guard = &registry.Guard{Registries: []string{"docker.io", "*.registry.test"}}
	})
	expectPull(t.Context(), t, client, "httpd", anonymous, works)
	expectPull(t.Context(), t, client, "private.registry.test/shop/web", member, works)
	expectPull(t.Context(), t, client, "private.registry.test:444/shop/web", member, registry.NotAllowed)
	expectPull(t.Context(), t, client, "registry.test/shop/web", anonymous, registry.NotAllowed)
}

func TestThroughAProxy(t *testing.T) {
	t.Parallel()
	server := start(t)
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tunnels.Add(1)
		far, err := server.Options().DialContext(r.Context(), "tcp", r.Host)
		if err != nil {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	client := connect(t, server, func(o *registry.Options) {
		o.Guard, o.Proxy = &registry.Guard{}, http.ProxyURL(must(url.Parse(proxy.URL)))
		o.DialContext = onlyTo(proxy.Listener.Addr())
		o.LookupHost = func(_ context.Context, host string) ([]netip.Addr, error) {
			if host == "rebound.test" {
				return []netip.Addr{netip.MustParseAddr("203.0.113.1"), netip.IPv6Loopback()}, nil
			}
			return nil, errors.ErrUnsupported
		}
	})
	expectPull(t.Context(), t, client, "rebound.test/shop/web", anonymous, registry.NotAllowed)
	if tunnels.Load() != 0 {
		t.Error("the proxy was asked")
	}
	expectPull(t.Context(), t, client, "registry.test/shop/web", anonymous, works)
	_, err := pull(t.Context(), client, "nowhere.test/shop/web", anonymous)
	expect(t, err, registry.Unreachable, "the proxy answered HTTP 403")
}

func onlyTo(only net.Addr) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != only.String() {
			return nil, errors.ErrUnsupported
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
}

func TestLoopbackNeedsNoTrustedCertificate(t *testing.T) {
	t.Parallel()
	server := start(t)
	local := httptest.NewTLSServer(server.Store())
	t.Cleanup(local.Close)
	client := connect(t, server, func(o *registry.Options) { o.DialContext = onlyTo(local.Listener.Addr()) })
	expectPull(t.Context(), t, client, local.Listener.Addr().String()+"/shop/web", anonymous, works)
}

func TestRootsComeFromSSLCertFile(t *testing.T) {
	server := start(t)
	noBundle := func(o *registry.Options) { o.CABundle = nil }
	_, err := pull(t.Context(), connect(t, server, noBundle), "registry.test/shop/web", anonymous)
	expect(t, err, registry.Untrusted, "unknown authority")

	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, server.Options().CABundle, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", path)
	expectPull(t.Context(), t, connect(t, server, noBundle), "registry.test/shop/web", anonymous, works)
}

func TestADeadHostIsNotDialledForEachImage(t *testing.T) {
	t.Parallel()
	var failures atomic.Int32
	client := connect(t, start(t), func(o *registry.Options) {
		o.Cooldown = 1 << 40
		o.Observe = func(event registry.Event) {
			if event.Reason == registry.NoSuchHost {
				failures.Add(1)
			}
		}
	})
	for n := range 20 {
		expectPull(t.Context(), t, client, many("nowhere.test", n), anonymous, registry.NoSuchHost)
	}
	if failures.Load() != 3 {
		t.Errorf("%d dials", failures.Load())
	}
}
