package remote

import (
	"context"
	"net/url"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
)

// File fetches one file over HTTP.
func (f *Fetcher) File(ctx context.Context, address string) (Fetched, *Failure) {
	origin, err := url.Parse(address)
	if err != nil || !egress.WebURL(origin) {
		return Fetched{}, &Failure{Cause: "it has no http or https address", Remedy: "write an address that starts with https://"}
	}
	return f.resolve(ctx, "file "+address, Login{}, false, func(ctx context.Context) (Fetched, *Failure) {
		return f.firstAnswer(origin.Host, func(endpoint egress.Endpoint) (Fetched, *Failure) {
			target := *origin
			if endpoint.Mirror {
				target = endpoint.Root
				target.Path = strings.TrimSuffix(target.Path, "/v2") + origin.Path
			}
			data, err := route{fetcher: f}.get(ctx, &target, "the file", maxIndexBytes)
			var path string
			if err == nil {
				path, err = f.store.addFile(hashOf(data)+".yaml", data)
			}
			if err != nil {
				return Fetched{}, unreachable(target.Host, err)
			}
			return Fetched{Path: path}, nil
		})
	})
}
