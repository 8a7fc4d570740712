// Package reach gives other fetchers, such as that of charts, the network of a registry client.
package reach

import (
	"github.com/kcheck-dev/kcheck/internal/base/egress"
	"github.com/kcheck-dev/kcheck/registry"
)

// New returns the guarded http.RoundTripper and the mirrors that a client with these options uses.
func New(options registry.Options) (*egress.Network, error) {
	settings := egress.Options{
		CABundle: options.CABundle, PlainHTTP: options.PlainHTTP, Mirrors: options.Mirrors, Timeout: options.Timeout, PerHost: options.PerHost,
		DialContext: options.DialContext, Proxy: options.Proxy, LookupHost: options.LookupHost,
	}
	if options.Guard != nil {
		settings.Guarded, settings.Registries = true, options.Guard.Registries
	}
	return egress.New(settings)
}
