// Package remote fetches charts, OCI artifacts and Git repositories into a cache,
// and gives their paths there. It writes nowhere else.
package remote

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
)

// The limits are well above those of Flux, which takes charts of 10 MiB and indexes of 50.
const (
	maxChartBytes    = 32 << 20
	maxIndexBytes    = 64 << 20
	maxArtifactBytes = 256 << 20
	maxTreeBytes     = 1 << 30
	maxTreeFiles     = 200_000
	// deadline bounds one source, whose server may answer each request just in time.
	deadline = 3 * time.Minute
)

// How long an answer serves before its source is asked again. Content is kept by its digest.
const (
	movingLifetime = 10 * time.Minute
	pinnedLifetime = 24 * time.Hour
)

// Options say how to reach sources.
type Options struct {
	// Network is nil when offline: then only the cache answers.
	Network *egress.Network
	// Keychain holds the user's Docker logins. It may be nil.
	Keychain authn.Keychain
	// CacheDir may be empty. What is fetched then lasts until Close.
	CacheDir string
	// Timeout bounds the wait for each response to begin.
	Timeout   time.Duration
	UserAgent string
	// Later, if set, is handed each fetch, which then nobody waits for. Until it has ended, the source counts as not fetched.
	Later Later
}

// Later does a fetch in the background, or not at all. It may be given the same key again meanwhile.
type Later func(key string, fetch func(context.Context))

// Fetcher fetches each source once. It is safe for concurrent use. A nil Fetcher has nothing.
type Fetcher struct {
	options Options
	store   *store
	helm    func() helmConfig

	answers memo.Map[string, answer]
	indexes memo.Map[string, indexAnswer]
	// settled holds the keys of the answers that are there.
	settled sync.Map
	// down holds the error of each host that could not be reached, which is not tried again.
	down sync.Map
}

// New does no I/O.
func New(options Options) *Fetcher {
	if options.Timeout <= 0 {
		options.Timeout = egress.DefaultTimeout
	}
	return &Fetcher{options: options, store: newStore(options.CacheDir), helm: sync.OnceValue(readHelmConfig)}
}

// Close removes what was fetched outside the cache.
func (f *Fetcher) Close() {
	if f != nil {
		f.store.close()
	}
}

// Fetched is a source on disk.
type Fetched struct {
	// Path is a chart's archive, or the folder of an artifact or a repository. Nobody changes it.
	Path string
	// Version is the version, tag, digest or commit that was picked.
	Version string
}

type answer struct {
	Fetched
	failure *Failure
}

// resolve answers from the cache while that is fresh, and else by fetching. A stale
// answer is better than none.
func (f *Fetcher) resolve(ctx context.Context, key string, login Login, pinned bool, fetch func(context.Context) (Fetched, *Failure)) (Fetched, *Failure) {
	if f == nil {
		return Fetched{}, &Failure{Cause: "fetching is off", Remedy: "run the kcheck command, which fetches charts"}
	}
	asker, lifetime := key+login.fingerprint(), movingLifetime
	if pinned {
		lifetime = pinnedLifetime
	}
	ask := func(ctx context.Context) answer {
		defer f.settled.Store(asker, true)
		return f.answers.Get(asker, func() answer { return f.recallOrFetch(ctx, key, lifetime, fetch) })
	}
	if _, settled := f.settled.Load(asker); !settled && f.options.Later != nil && f.options.Network != nil {
		kept, age, found := f.store.recall(key)
		if !found || age >= lifetime {
			f.options.Later(fmt.Sprintf("%p %s", f, asker), func(ctx context.Context) { ask(ctx) })
		}
		if !found {
			return Fetched{}, &Failure{Cause: "it is on its way", Remedy: "wait a moment"}
		}
		return kept, nil
	}
	result := ask(ctx)
	return result.Fetched, result.failure
}

func (f *Fetcher) recallOrFetch(ctx context.Context, key string, lifetime time.Duration, fetch func(context.Context) (Fetched, *Failure)) answer {
	kept, age, found := f.store.recall(key)
	if found && (age < lifetime || f.options.Network == nil) {
		return answer{Fetched: kept}
	}
	if f.options.Network == nil {
		return answer{failure: &Failure{Cause: "--offline is set, and the cache does not hold it", Remedy: "run once without --offline, to fill the cache"}}
	}
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	fetched, failure := fetch(ctx)
	switch {
	case failure == nil:
		f.store.remember(key, fetched)
	case failure.Absent != "":
		f.store.forget(key)
	case found:
		return answer{Fetched: kept}
	}
	return answer{fetched, failure}
}

// isExact reports whether a version names one release, and is no range.
func isExact(version string) bool {
	if version != "" && version[0] == 'v' {
		version = version[1:]
	}
	_, err := semver.StrictNewVersion(version)
	return err == nil
}
