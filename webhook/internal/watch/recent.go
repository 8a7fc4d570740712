package watch

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/kcheck-dev/kcheck/internal/object"
)

const (
	// Objects read by name are reused for this long, and discovery and
	// listings of custom resources for longer.
	objectLife  = 10 * time.Second
	listingLife = time.Minute

	// Secrets and ConfigMaps reach 1 MiB, so few large ones are kept. Together
	// the bounds come to 32 MiB.
	smallBytes = 8 << 10
	maxSmall   = 2048
	maxLarge   = 16
)

// recent remembers direct reads for a short while.
type recent struct{ small, large *cache.LRUExpireCache }

func newRecent(clock cache.Clock) recent {
	return recent{cache.NewLRUExpireCacheWithClock(maxSmall, clock), cache.NewLRUExpireCacheWithClock(maxLarge, clock)}
}

type operation int

const (
	opGet operation = iota
	opList
	opServed
)

type question struct {
	operation       operation
	kind            schema.GroupVersionKind
	namespace, name string
}

type answer struct {
	object  *object.Object
	objects []*object.Object
	kinds   []object.Kind
	err     error
}

func (r recent) find(q question) (answer, bool) {
	found, ok := r.small.Get(q)
	if !ok {
		found, _ = r.large.Get(q)
	}
	a, ok := found.(answer)
	return a, ok
}

// keep also remembers a refusal or an outage, so that a struggling API server
// is not asked again for every request. A read that only ran out of the
// request's time says nothing about the next one.
func (r recent) keep(ctx context.Context, q question, a answer) {
	if a.err != nil && ctx.Err() != nil {
		return
	}
	life := objectLife
	if q.operation != opGet && a.err == nil {
		life = listingLife
	}
	into, other := r.small, r.large
	if a.object != nil {
		if sized, ok := a.object.Value.(interface{ Size() int }); ok && sized.Size() > smallBytes {
			into, other = other, into
		}
	}
	other.Remove(q)
	into.Add(q, a, life)
}
