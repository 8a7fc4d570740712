package registry

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
)

// Options configure a Client. The zero value suits one run of the CLI.
type Options struct {
	// CABundle holds PEM certificates to trust besides the system's.
	CABundle []byte
	// PlainHTTP lists hosts, with any port, that are reached without TLS.
	// "*" stands for any run of characters.
	PlainHTTP []string
	// Mirrors maps a registry host, or "_default", to endpoints that are tried
	// in order before the registry itself, as in containerd's hosts.toml.
	Mirrors map[string][]string
	// CacheDir keeps content by digest between runs. Empty means memory only.
	CacheDir string
	// CacheBytes bounds CacheDir. The default is 256 MiB.
	CacheBytes int64
	UserAgent  string
	// Observe is called, concurrently, for each request and each cache hit.
	Observe func(Event)

	// Timeout bounds each request. The default is 8 s.
	Timeout time.Duration
	// Cooldown is how long a failing host is left alone. The default is 10 s.
	Cooldown time.Duration
	// PerHost bounds concurrent look-ups on one host. The default is 64.
	PerHost int

	// Reuse, if set, makes the client fit for a long-lived server: successes
	// are reused for this long, failures never, and a look-up goes on when its
	// caller's context ends. If it is zero, every answer lasts for the run.
	Reuse time.Duration
	// MaxInFlight bounds a server's unfinished look-ups, of which one tenant
	// may have a quarter. The default is 1024.
	MaxInFlight int
	// Guard restricts where image names may lead. Metadata addresses are
	// refused even without it.
	Guard *Guard

	// DialContext replaces the system's dialer, and so resolves names itself:
	// only names and literal addresses are vetted before it is called.
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
	// Proxy defaults to the usual environment variables.
	Proxy func(*http.Request) (*url.URL, error)
	// LookupHost vets names that a proxy will dial. The default is the system's resolver.
	LookupHost func(ctx context.Context, host string) ([]netip.Addr, error)
}

// Guard is for a server that takes image names from others. It refuses
// loopback, link-local, unspecified and multicast addresses, wherever a name,
// redirect or token realm leads.
type Guard struct {
	// Registries, if any, are the only hosts that images may name, with any
	// port. "*" stands for any run of characters. Their token services and
	// redirects need no entry.
	Registries []string
}

func (o Options) withDefaults() Options {
	o.CacheBytes = cmp.Or(o.CacheBytes, 256<<20)
	o.UserAgent = cmp.Or(o.UserAgent, "kcheck")
	o.Timeout = cmp.Or(o.Timeout, egress.DefaultTimeout)
	o.Cooldown = cmp.Or(o.Cooldown, 10*time.Second)
	o.PerHost = cmp.Or(o.PerHost, egress.DefaultPerHost)
	o.MaxInFlight = cmp.Or(o.MaxInFlight, 1024)
	if o.Observe == nil {
		o.Observe = func(Event) {}
	}
	return o
}

func (o Options) longLived() bool { return o.Reuse > 0 }

// Kind is what a request or a cache hit was for.
type Kind string

// The kinds of Event. KindLookup is only ever a cache hit: a whole answer reused.
const (
	KindManifest Kind = "manifest"
	KindBlob     Kind = "blob"
	KindTags     Kind = "tags"
	KindToken    Kind = "token"
	KindPing     Kind = "ping"
	KindLookup   Kind = "lookup"
)

// Event is one HTTP request or one cache hit.
type Event struct {
	Kind   Kind
	Cached bool
	// Host comes from users, so it is unfit as a metric label.
	Host string
	// Status is 0 when no response came, and Reason then says why.
	Status   int
	Reason   Reason
	Duration time.Duration
}

type (
	tenantKey struct{}
	freshKey  struct{}
)

// WithTenant keeps the answers, tokens and content of look-ups made with the
// returned context apart from those of every other tenant.
func WithTenant(ctx context.Context, tenant string) context.Context {
	return context.WithValue(ctx, tenantKey{}, tenant)
}

// Fresh makes look-ups ask the registry again, whatever was answered before.
func Fresh(ctx context.Context) context.Context { return context.WithValue(ctx, freshKey{}, true) }

func tenantOf(ctx context.Context) string {
	tenant, _ := ctx.Value(tenantKey{}).(string)
	return tenant
}

func isFresh(ctx context.Context) bool { return ctx.Value(freshKey{}) != nil }
