package registry

import (
	"net/url"
	"sync/atomic"

	"github.com/kcheck-dev/kcheck/internal/base/cache"
	"github.com/kcheck-dev/kcheck/internal/base/egress"
)

// network sends requests, and keeps track of each host's health.
type network struct {
	*egress.Network
	options Options
	hosts   *cache.Memory[string, *host]
	// buffered is the size of the large bodies that are being read.
	buffered atomic.Int64
	hostsMet atomic.Int64
}

func newNetwork(options Options) (*network, error) {
	settings := egress.Options{
		CABundle: options.CABundle, PlainHTTP: options.PlainHTTP, Mirrors: options.Mirrors, Timeout: options.Timeout, PerHost: options.PerHost,
		DialContext: options.DialContext, Proxy: options.Proxy, LookupHost: options.LookupHost,
	}
	if options.Guard != nil {
		settings.Guarded, settings.Registries = true, options.Guard.Registries
	}
	routes, err := egress.New(settings)
	if err != nil {
		return nil, err
	}
	return &network{Network: routes, options: options, hosts: cache.NewMemory[string, *host](maxRecords)}, nil
}

// meetHost starts afresh now and then, because a transport never forgets a host
// that it could not connect to. Requests that are under way go on.
func (n *network) meetHost() *host {
	if n.hostsMet.Add(1)%maxRecords == 0 {
		n.CloseIdleConnections()
	}
	return newHost(&n.options)
}

// host goes by the scheme too, or a redirect to the wrong one could open the
// breaker of a healthy registry.
func (n *network) host(target *url.URL) *host {
	return n.hosts.Ensure(target.Scheme+"://"+target.Host, n.meetHost)
}
