package registry

import (
	"context"
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kcheck-dev/kcheck/internal/base/cache"
)

// Bounds on what a client remembers: bytes for a server, and counts of records.
const (
	answerBytes  = 8 << 20
	contentBytes = 8 << 20
	maxRecords   = 2048
	// recordBytes of a token count as one more record.
	recordBytes = 2048
	// runFactor widens the bounds for a run, which ends before they matter.
	runFactor = 16
	// entryOverhead is roughly what a key and its bookkeeping take, in bytes.
	entryOverhead = 768
)

// Client talks to registries. It is safe for concurrent use, its results are
// shared and must not be changed, and each error of a look-up is an *Error.
type Client struct {
	options Options
	network *network
	flights *flights

	images    *memo[*Image]
	runnables *memo[*runnable]
	tags      *memo[[]string]

	grants     *cache.Memory[grantKey, *grant]
	allowances *cache.Memory[allowanceKey, *allowance]
	content    *cache.Memory[contentKey, []byte]
	disk       *cache.Disk
}

// access is on whose behalf a look-up is made. Nothing is shared between two.
type access struct {
	tenant     string
	credential Credential
}

// contentKey includes the tenant, or one could read another's image by having
// a registry of its own claim the digest.
type contentKey struct {
	tenant string
	digest v1.Hash
}

// New checks the options and returns a client. It does no I/O.
func New(options Options) (*Client, error) {
	if min(options.Timeout, options.Cooldown, options.Reuse) < 0 ||
		min(options.PerHost, options.MaxInFlight) < 0 || options.CacheBytes < 0 {
		return nil, errors.New("registry timeouts and limits must not be negative")
	}
	options = options.withDefaults()
	network, err := newNetwork(options)
	if err != nil {
		return nil, err
	}
	scale := int64(runFactor)
	if options.longLived() {
		scale = 1
	}
	flights := newFlights(options)
	return &Client{
		options: options, network: network, flights: flights,
		images:     newMemo(flights, scale*answerBytes, func(image *Image) int64 { return image.weight }),
		runnables:  newMemo(flights, scale*answerBytes, func(r *runnable) int64 { return r.weight }),
		tags:       newMemo(flights, scale*answerBytes/4, weighTags),
		grants:     cache.NewMemory[grantKey, *grant](scale * maxRecords),
		allowances: cache.NewMemory[allowanceKey, *allowance](scale * maxRecords),
		content:    cache.NewMemory[contentKey, []byte](contentBytes),
		disk:       cache.NewDisk(options.CacheDir, options.CacheBytes),
	}, nil
}

// Close ends unfinished look-ups and idle connections.
func (c *Client) Close() {
	c.flights.stop()
	c.network.CloseIdleConnections()
}

// Options returns what the client was made with, and the defaults of the rest.
func (c *Client) Options() Options { return c.options }

// CacheError says why the cache folder could not be written, if so. Answers do
// not depend on the cache, so this deserves a note and no more.
func (c *Client) CacheError() error { return c.disk.Err() }

// Resolve finds what a tag or digest points at, using exactly the given
// credential. The zero Credential is anonymous.
func (c *Client) Resolve(ctx context.Context, ref Reference, credential Credential) (*Image, error) {
	key := lookup{access{tenantOf(ctx), credential}, ref}
	return c.images.do(ctx, key, func(ctx context.Context) (*Image, error) {
		return ask(ctx, c, key, func(ctx context.Context, s *session) (*Image, error) { return s.resolve(ctx) })
	})
}

// Select picks and reads the manifest that the node would run, with the access
// that resolved the image, which must come from this client. A single manifest
// is returned whatever its platform, since runtimes pull it regardless.
func (c *Client) Select(ctx context.Context, image *Image, node Node) (*Variant, error) {
	if image.Artifact != "" {
		return nil, failure(Unsupported, "it is %s, not a container image", image.Artifact)
	}
	if image.single != nil {
		return image.single.variant(image, image.Digest, image.single.platform), nil
	}
	chosen, err := image.choose(node)
	if err != nil {
		return nil, err
	}
	key := image.lookup()
	key.ref.Tag, key.ref.Digest = "", chosen.digest.String()
	content, err := c.runnables.do(ctx, key, func(ctx context.Context) (*runnable, error) {
		return ask(ctx, c, key, func(ctx context.Context, s *session) (*runnable, error) { return s.readChild(ctx, chosen.digest) })
	})
	if err != nil {
		return nil, err
	}
	if content.artifact != "" {
		return nil, failure(Unsupported, "its entry for %s is %s, not a container image",
			FormatPlatform(chosen.platform), content.artifact)
	}
	return content.variant(image, key.ref.Digest, chosen.platform), nil
}

// Tags lists a repository's tags, up to a bound, for suggestions.
func (c *Client) Tags(ctx context.Context, ref Reference, credential Credential) ([]string, error) {
	ref.Tag, ref.Digest = "", ""
	key := lookup{access{tenantOf(ctx), credential}, ref}
	return c.tags.do(ctx, key, func(ctx context.Context) ([]string, error) {
		return ask(ctx, c, key, func(ctx context.Context, s *session) ([]string, error) { return s.listTags(ctx) })
	})
}

func (i *Image) lookup() lookup { return lookup{access{i.tenant, i.Credential}, i.Reference} }

// cached returns content that was verified against its digest before.
func (s *session) cached(kind Kind, id v1.Hash) ([]byte, bool) {
	data, ok := s.client.content.Get(contentKey{s.tenant, id})
	if !ok {
		data, ok = s.client.disk.Get(s.diskKey(id))
		ok = ok && hasDigest(data, id)
	}
	if ok {
		s.client.options.Observe(Event{Kind: kind, Cached: true, Host: s.ref.Host})
	}
	return data, ok
}

func (s *session) remember(id v1.Hash, data []byte) {
	s.client.content.Put(contentKey{s.tenant, id}, data, int64(cap(data))+entryOverhead, 0)
	s.client.disk.Put(s.diskKey(id), data)
}

func (s *session) diskKey(id v1.Hash) string { return "content/" + s.tenant + "/" + id.String() }
