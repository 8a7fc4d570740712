package admit

import (
	"context"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/registry"
)

// requestResolver remembers failed look-ups for the length of one request. The
// registry client never reuses a failure, so each is fresh already, and asking
// again for the second look would only double the wait and the failed logins.
type requestResolver struct{ check.Registry }

type lookup struct {
	ref        registry.Reference
	credential registry.Credential
	// digest and node are set for a Select, and tags for a listing.
	digest string
	node   registry.Node
	tags   bool
}

type failures struct {
	mu     sync.Mutex
	errors map[lookup]error
}

func failOnce[T any](ctx context.Context, key lookup, ask func() (T, error)) (result T, err error) {
	r := requestOf(ctx)
	if r == nil {
		return ask()
	}
	r.failures.mu.Lock()
	err = r.failures.errors[key]
	r.failures.mu.Unlock()
	if err != nil {
		return result, err
	}
	if result, err = ask(); err != nil {
		r.failures.mu.Lock()
		defer r.failures.mu.Unlock()
		if r.failures.errors == nil {
			r.failures.errors = map[lookup]error{}
		}
		r.failures.errors[key] = err
	}
	return result, err
}

func (r requestResolver) Resolve(ctx context.Context, ref registry.Reference, credential registry.Credential) (*registry.Image, error) {
	return failOnce(ctx, lookup{ref: ref, credential: credential}, func() (*registry.Image, error) {
		return r.Registry.Resolve(ctx, ref, credential)
	})
}

func (r requestResolver) Select(ctx context.Context, image *registry.Image, node registry.Node) (*registry.Variant, error) {
	return failOnce(ctx, lookup{ref: image.Reference, credential: image.Credential, digest: image.Digest, node: node}, func() (*registry.Variant, error) {
		return r.Registry.Select(ctx, image, node)
	})
}

func (r requestResolver) Tags(ctx context.Context, ref registry.Reference, credential registry.Credential) ([]string, error) {
	return failOnce(ctx, lookup{ref: ref, credential: credential, tags: true}, func() ([]string, error) {
		return r.Registry.Tags(ctx, ref, credential)
	})
}
