package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/cache"
)

const (
	// Behind a proxy there may be no DNS at all, so the wait for it is short.
	vetTimeout  = time.Second
	vetLifetime = 30 * time.Second
)

// network decides whether and how a URL is reached.
type network struct {
	options Options
	hosts   *cache.Memory[string, *host]
	vetted  *cache.Memory[string, error]
	// buffered is the size of the large bodies that are being read.
	buffered atomic.Int64
	hostsMet atomic.Int64
	roots    func() *x509.CertPool

	mu sync.Mutex
	// transports are made on first use, since loading roots takes a while.
	transports map[way]*http.Transport
}

// way is how a host is reached.
type way int

const (
	direct way = iota
	overLoopback
	proxied
)

func newNetwork(options Options) (*network, error) {
	if len(options.CABundle) > 0 && !x509.NewCertPool().AppendCertsFromPEM(options.CABundle) {
		return nil, errors.New("the registry CA bundle holds no PEM certificate")
	}
	return &network{
		options:    options,
		hosts:      cache.NewMemory[string, *host](maxRecords),
		vetted:     cache.NewMemory[string, error](maxRecords),
		roots:      sync.OnceValue(func() *x509.CertPool { return loadRoots(options.CABundle) }),
		transports: map[way]*http.Transport{},
	}, nil
}

func (n *network) transport(by way) *http.Transport {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.transports[by] == nil {
		guarded := &net.Dialer{Control: n.options.Guard.control}
		switch by {
		case direct:
			n.transports[by] = n.newTransport(guarded, &tls.Config{RootCAs: n.roots()}, nil)
		case overLoopback:
			n.transports[by] = n.newTransport(guarded, &tls.Config{InsecureSkipVerify: true}, nil) // as containerd does on loopback
		case proxied:
			// This one dials only the proxy, which its operator may well run on loopback.
			n.transports[by] = n.newTransport(&net.Dialer{}, &tls.Config{RootCAs: n.roots()}, n.options.Proxy)
		}
	}
	return n.transports[by]
}

// loadRoots reads SSL_CERT_FILE itself, because Go ignores it on macOS and Windows.
func loadRoots(bundle []byte) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if extra, err := os.ReadFile(os.Getenv("SSL_CERT_FILE")); err == nil {
		pool.AppendCertsFromPEM(extra)
	}
	pool.AppendCertsFromPEM(bundle)
	return pool
}

func (n *network) newTransport(dialer *net.Dialer, config *tls.Config, proxy func(*http.Request) (*url.URL, error)) *http.Transport {
	dial := n.options.DialContext
	if dial == nil {
		dial = dialer.DialContext
	}
	// A dial outlives the request that began it, so it needs its own deadline.
	backstop := 2 * n.options.Timeout
	return &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, backstop)
			defer cancel()
			return dial(ctx, network, address)
		},
		Proxy: proxy,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, answer *http.Response) error {
			if answer.StatusCode != http.StatusOK {
				return failure(Unreachable, "the proxy answered %s", statusName(answer.StatusCode))
			}
			return nil
		},
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    backstop,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: backstop, PingTimeout: backstop},
		DisableCompression:     true,
		MaxIdleConns:           2 * n.options.PerHost,
		MaxIdleConnsPerHost:    n.options.PerHost,
		IdleConnTimeout:        time.Minute,
		MaxResponseHeaderBytes: 128 << 10,
	}
}

func (n *network) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, transport := range n.transports {
		transport.CloseIdleConnections()
	}
	clear(n.transports)
}

// meetHost starts afresh now and then, because a transport never forgets a host
// that it could not connect to. Requests that are under way go on.
func (n *network) meetHost() *host {
	if n.hostsMet.Add(1)%maxRecords == 0 {
		n.close()
	}
	return newHost(&n.options)
}

// host goes by the scheme too, or a redirect to the wrong one could open the
// breaker of a healthy registry.
func (n *network) host(target *url.URL) *host {
	return n.hosts.Ensure(target.Scheme+"://"+target.Host, n.meetHost)
}

// route vets a request's destination and picks its transport.
func (n *network) route(request *http.Request) (*http.Transport, error) {
	target := request.URL
	if err := n.options.Guard.checkName(target.Hostname()); err != nil {
		return nil, err
	}
	switch {
	case isLoopback(target.Host):
		return n.transport(overLoopback), nil
	case target.Scheme != "https" && !matchesHost(n.options.PlainHTTP, target.Host):
		return nil, failure(NotAllowed, "kcheck does not use plain HTTP with a host that is not declared as such")
	}
	proxy, err := n.options.Proxy(request)
	if err != nil {
		return nil, failure(Unreachable, "the proxy setting is not a valid URL")
	}
	if proxy == nil {
		return n.transport(direct), nil
	}
	return n.transport(proxied), n.vet(request.Context(), target.Hostname())
}

// vet resolves a name that the proxy will dial. One that does not resolve here
// is left to the proxy, as on networks where only the proxy has DNS.
func (n *network) vet(ctx context.Context, name string) error {
	if verdict, ok := n.vetted.Get(name); ok {
		return verdict
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), vetTimeout)
	defer cancel()
	addresses, _ := n.options.LookupHost(ctx, name)
	var verdict error
	for _, address := range addresses {
		if verdict = n.options.Guard.CheckAddress(address); verdict != nil {
			break
		}
	}
	n.vetted.Put(name, verdict, 1, vetLifetime)
	return verdict
}

// confidential reports whether a credential sent to the URL is safe from eavesdroppers.
func confidential(target *url.URL) bool { return target.Scheme == "https" || isLoopback(target.Host) }
