package registry

import (
	"context"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
)

const (
	// lookupTimeouts bounds a look-up whose requests each answer just in time.
	lookupTimeouts = 4
	// No real login is longer, and it ends up in the keys of caches.
	maxLoginBytes = 16 << 10
)

// ask puts a question to each endpoint in turn, within that host's concurrency bound.
func ask[T any](ctx context.Context, c *Client, key lookup, question func(context.Context, *session) (T, error)) (T, error) {
	return firstAnswer(c, key, func(s *session) (none T, err error) {
		server := c.network.host(&s.endpoint.Root)
		if err := server.acquire(ctx); err != nil {
			return none, err
		}
		defer server.release()
		ctx, cancel := context.WithTimeout(ctx, lookupTimeouts*c.options.Timeout)
		defer cancel()
		return question(ctx, s)
	})
}

// firstAnswer tries mirrors and then the registry, as containerd does. A
// failure is conclusive only if it is so everywhere.
func firstAnswer[T any](c *Client, key lookup, try func(*session) (T, error)) (none T, err error) {
	if err := c.network.CheckRegistry(key.ref.Host); err != nil {
		return none, classify(err)
	}
	switch {
	case len(key.ref.Host) > egress.MaxHostBytes:
		return none, failure(NoSuchHost, "the host name is too long for DNS")
	case len(key.credential.Username)+len(key.credential.Password) > maxLoginBytes:
		return none, failure(NotAllowed, "the login is longer than the 16 KiB that kcheck sends")
	}
	endpoints := c.network.Endpoints(key.ref.Host)
	var doubt, locked error
	for _, endpoint := range endpoints {
		var value T
		if value, err = try(&session{client: c, lookup: key, endpoint: endpoint, started: time.Now()}); err == nil {
			return value, nil
		}
		if endpoint.Mirror && doubt == nil && !conclusive(err) {
			doubt = failure(ReasonOf(err), "mirror %s: %s", endpoint.Root.Host, err)
		}
		if endpoint.Mirror && locked == nil && ReasonOf(err) == Denied {
			locked = failure(Denied, "mirror %s: %s", endpoint.Root.Host, err)
		}
	}
	if len(endpoints) == 1 {
		return none, err
	}
	switch {
	case doubt != nil:
		err = doubt
	case locked != nil && conclusive(err) && ReasonOf(err) != Denied:
		err = locked // nodes may log in to the mirror, which may hold what the registry does not
	}
	return none, &Error{Reason: ReasonOf(err), Detail: err.Error(), Mirrored: true}
}
