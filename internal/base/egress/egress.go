// Package egress decides whether and how kcheck reaches a host that a manifest
// names: mirrors, CAs, plain HTTP, proxies, and the addresses that it refuses.
package egress

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/cache"
)

// The defaults of Options.
const (
	DefaultTimeout = 8 * time.Second
	DefaultPerHost = 64
)

// Options are the part of registry.Options that concerns the network, and are described there.
type Options struct {
	CABundle  []byte
	PlainHTTP []string
	Mirrors   map[string][]string
	// Guarded and Registries stand for a registry.Guard.
	Guarded    bool
	Registries []string
	Timeout    time.Duration
	PerHost    int

	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
	Proxy       func(*http.Request) (*url.URL, error)
	LookupHost  func(ctx context.Context, host string) ([]netip.Addr, error)
}

// Refusal is a request that kcheck's own settings forbid.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// ErrClearText refuses to send a login without TLS.
const ErrClearText Refusal = "it asks for a login over plain HTTP, and kcheck never sends one in clear text"

// ProxyError is a request that the proxy did not pass on.
type ProxyError string

func (p ProxyError) Error() string { return string(p) }

// Network is an http.RoundTripper that vets every request, so it also holds for
// redirects and token services. Only connecting has a deadline of its own.
type Network struct {
	options Options
	mirrors map[string][]Endpoint
	vetted  *cache.Memory[string, error]
	roots   func() *x509.CertPool

	mu sync.Mutex
	// transports are made on first use, since loading roots takes a while.
	transports map[way]*http.Transport
}

// New checks the options. It does no I/O.
func New(options Options) (*Network, error) {
	for _, pattern := range slices.Concat(options.PlainHTTP, options.Registries) {
		_, err := path.Match(pattern, "")
		if err != nil || pattern == "" || path.Base(pattern) != pattern {
			return nil, fmt.Errorf("%q is not a registry host: write it like registry.example.com:5000, with no scheme or path", pattern)
		}
	}
	mirrors, plainMirrors, err := parseMirrors(options.Mirrors)
	if err != nil {
		return nil, err
	}
	if len(options.CABundle) > 0 && !x509.NewCertPool().AppendCertsFromPEM(options.CABundle) {
		return nil, errors.New("the registry CA bundle holds no PEM certificate")
	}
	options.PlainHTTP = slices.Concat(options.PlainHTTP, plainMirrors)
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	options.PerHost = cmp.Or(options.PerHost, DefaultPerHost)
	if options.Proxy == nil {
		options.Proxy = http.ProxyFromEnvironment
	}
	if options.LookupHost == nil {
		options.LookupHost = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	return &Network{
		options:    options,
		mirrors:    mirrors,
		vetted:     cache.NewMemory[string, error](maxVetted),
		roots:      sync.OnceValue(func() *x509.CertPool { return loadRoots(options.CABundle) }),
		transports: map[way]*http.Transport{},
	}, nil
}

// RoundTrip implements http.RoundTripper.
func (n *Network) RoundTrip(request *http.Request) (*http.Response, error) {
	transport, err := n.Route(request)
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // it was never read
		}
		return nil, err
	}
	return transport.RoundTrip(request)
}

// CheckRegistry applies the list of allowed registries to a host that a manifest names.
func (n *Network) CheckRegistry(host string) error {
	if len(n.options.Registries) == 0 || matchesHost(n.options.Registries, host) {
		return nil
	}
	return Refusal("it is not among the registries that kcheck is allowed to contact")
}

// StatusName words a status without the server's own text, as in "HTTP 404 not found".
func StatusName(status int) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, strings.ToLower(http.StatusText(status))))
}
