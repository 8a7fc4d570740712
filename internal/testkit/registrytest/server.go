// Package registrytest runs real registries on loopback, for tests and the demo.
//
// One store of images stands behind several hosts:
//
//	registry.test, *.mirror.test  anonymous
//	private.registry.test         Basic authentication
//	docker.io and its aliases     bearer tokens; acme/* is private; 401 for unknown repositories
//	slow.registry.test            50 ms added to each request
//	limited.registry.test         429 with a long Retry-After
//	hung.registry.test            never answers
//	untrusted.registry.test       a certificate for another name
//	plain.registry.test           anonymous, without TLS
//	ECR, ACR, GAR and GCR names   private, and refusing as those vendors do
//
// Any port will do. Other names do not resolve.
package registrytest

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	memory "github.com/google/go-containerregistry/pkg/registry"

	"github.com/kcheck-dev/kcheck/registry"
)

// The one login that every private host accepts.
const (
	Username = "ci"
	Password = "correct-horse"
)

// Server is a running set of registries.
type Server struct {
	store     http.Handler
	authority *authority
	servers   []*http.Server

	secure, plain, open, private string

	mu       sync.Mutex
	custom   map[string]http.Handler
	requests []Request
}

// Request is a request that a server received.
type Request struct {
	// Host has no port.
	Host, Method string
	Kind         registry.Kind
	Path         string
	// Authorized is set when it had an Authorization header.
	Authorized bool
}

// Start starts empty registries.
func Start() (*Server, error) {
	authority, err := newAuthority()
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	s := &Server{store: memory.New(memory.Logger(quiet)), authority: authority, custom: map[string]http.Handler{}}
	for _, listen := range []struct {
		address *string
		handler http.Handler
	}{
		{&s.secure, http.HandlerFunc(s.route)},
		{&s.plain, http.HandlerFunc(s.route)},
		{&s.open, s.store},
		{&s.private, http.HandlerFunc(s.servePrivate)},
	} {
		listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
		if err != nil {
			s.Close()
			return nil, err
		}
		*listen.address = listener.Addr().String()
		server := &http.Server{Handler: s.record(listen.handler), ErrorLog: quiet, ReadHeaderTimeout: time.Minute}
		if listen.address == &s.secure {
			listener = tls.NewListener(listener, &tls.Config{GetCertificate: authority.certificate, NextProtos: []string{"h2", "http/1.1"}})
		}
		s.servers = append(s.servers, server)
		go func() { _ = server.Serve(listener) }() // it ends with Close
	}
	return s, nil
}

// Close stops the registries and ends their requests.
func (s *Server) Close() {
	for _, server := range s.servers {
		_ = server.Close() // nothing is left to do about a listener that fails to close
	}
}

// Addr is the "127.0.0.1:port" of an anonymous plain-HTTP registry, which any process can reach.
func (s *Server) Addr() string { return s.open }

// PrivateAddr is like Addr, with Basic authentication.
func (s *Server) PrivateAddr() string { return s.private }

// Options configure a client that reaches these registries and nothing else.
func (s *Server) Options() registry.Options {
	return registry.Options{
		CABundle:    s.authority.pem,
		DialContext: s.dial,
		Proxy:       func(*http.Request) (*url.URL, error) { return nil, nil }, // means no proxy
		LookupHost:  func(context.Context, string) ([]netip.Addr, error) { return nil, errors.ErrUnsupported },
	}
}

// Handle adds or replaces a host, served with TLS on any port but 80. The
// handler may pass requests on to Store.
func (s *Server) Handle(host string, handler http.Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.custom[host] = handler
}

// Store is the anonymous registry behind every host.
func (s *Server) Store() http.Handler { return s.store }

// Requests lists what was received since the start or the last ResetRequests.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Count counts Requests by method and kind. An empty one stands for any.
func (s *Server) Count(method string, kind registry.Kind) (count int) {
	for _, request := range s.Requests() {
		if (method == "" || method == request.Method) && (kind == "" || kind == request.Kind) {
			count++
		}
	}
	return count
}

// ResetRequests forgets the requests so far.
func (s *Server) ResetRequests() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = nil
}

func (s *Server) record(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, kind := parsePath(r.URL.Path)
		s.mu.Lock()
		s.requests = append(s.requests, Request{
			Host: hostname(r.Host), Method: r.Method, Kind: kind, Path: r.URL.Path,
			Authorized: r.Header.Get("Authorization") != "",
		})
		s.mu.Unlock()
		next.ServeHTTP(w, r)
	})
}

func (s *Server) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	_, notLiteral := netip.ParseAddr(host)
	target := s.secure
	switch {
	case address == s.open || address == s.private:
		target = address
	case s.personality(host) != nil:
		if port == "80" || host == "plain.registry.test" {
			target = s.plain
		}
	case notLiteral == nil || host == "localhost":
		return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
	default:
		return nil, &net.OpError{Op: "dial", Net: network, Err: &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}}
	}
	return new(net.Dialer).DialContext(ctx, network, target)
}

func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }
