package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"
)

const (
	// Behind a proxy there may be no DNS at all, so the wait for it is short.
	vetTimeout  = time.Second
	vetLifetime = 30 * time.Second
	maxVetted   = 2048
)

// way is how a host is reached.
type way int

const (
	direct way = iota
	overLoopback
	proxied
)

func (n *Network) transport(by way) *http.Transport {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.transports[by] == nil {
		guarded := &net.Dialer{Control: guard(n.options.Guarded).control}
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

func (n *Network) newTransport(dialer *net.Dialer, config *tls.Config, proxy func(*http.Request) (*url.URL, error)) *http.Transport {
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
				return ProxyError("the proxy answered " + StatusName(answer.StatusCode))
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

// CloseIdleConnections also forgets every host. Requests that are under way go on.
func (n *Network) CloseIdleConnections() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, transport := range n.transports {
		transport.CloseIdleConnections()
	}
	clear(n.transports)
}

// Route vets a request's destination and picks its transport.
func (n *Network) Route(request *http.Request) (*http.Transport, error) {
	target := request.URL
	if err := guard(n.options.Guarded).checkName(target.Hostname()); err != nil {
		return nil, err
	}
	switch {
	case Loopback(target.Host):
		return n.transport(overLoopback), nil
	case target.Scheme != "https" && !matchesHost(n.options.PlainHTTP, target.Host):
		return nil, Refusal("kcheck does not use plain HTTP with a host that is not declared as such")
	case !Confidential(target) && carriesLogin(request):
		return nil, ErrClearText
	}
	proxy, err := n.options.Proxy(request)
	if err != nil {
		return nil, ProxyError("the proxy setting is not a valid URL")
	}
	if proxy == nil {
		return n.transport(direct), nil
	}
	return n.transport(proxied), n.vet(request.Context(), target.Hostname())
}

// Vet judges a request that another program, such as git, will make.
func (n *Network) Vet(request *http.Request) error {
	if _, err := n.Route(request); err != nil || Loopback(request.URL.Host) {
		return err
	}
	return n.vet(request.Context(), request.URL.Hostname())
}

// carriesLogin counts a POST, which is how an identity token is exchanged.
func carriesLogin(request *http.Request) bool {
	_, _, hasPassword := request.BasicAuth()
	return hasPassword || request.Method == http.MethodPost
}

// vet resolves a name that the proxy will dial. One that does not resolve here
// is left to the proxy, as on networks where only the proxy has DNS.
func (n *Network) vet(ctx context.Context, name string) error {
	if verdict, ok := n.vetted.Get(name); ok {
		return verdict
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), vetTimeout)
	defer cancel()
	addresses, _ := n.options.LookupHost(ctx, name)
	var verdict error
	for _, address := range addresses {
		if verdict = guard(n.options.Guarded).checkAddress(address); verdict != nil {
			break
		}
	}
	n.vetted.Put(name, verdict, 1, vetLifetime)
	return verdict
}
