package registry

import (
	"context"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/cache"
)

// lookup is one question, and who asks it.
type lookup struct {
	access
	ref Reference
}

// flights counts the unfinished look-ups of a client, and can end them.
type flights struct {
	options Options
	running context.Context
	stop    context.CancelFunc

	mu       sync.Mutex
	total    int
	byTenant map[string]int
}

func newFlights(options Options) *flights {
	running, stop := context.WithCancel(context.Background())
	return &flights{options: options, running: running, stop: stop, byTenant: map[string]int{}}
}

func (f *flights) begin(tenant string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	limit := f.options.MaxInFlight
	if f.options.longLived() && (f.total >= limit || tenant != "" && f.byTenant[tenant] >= max(1, limit/4)) {
		return false
	}
	f.total++
	f.byTenant[tenant]++
	return true
}

func (f *flights) end(tenant string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.total--
	if f.byTenant[tenant]--; f.byTenant[tenant] == 0 {
		delete(f.byTenant, tenant)
	}
}

// memo merges concurrent look-ups of one kind and remembers their answers.
type memo[V any] struct {
	flights *flights
	weigh   func(V) int64
	answers *cache.Memory[lookup, answer[V]]

	mu      sync.Mutex
	pending map[lookup]*flight[V]
}

type answer[V any] struct {
	value V
	err   error
}

type flight[V any] struct {
	answer[V]
	done    chan struct{}
	cancel  context.CancelFunc
	waiters int
}

func newMemo[V any](flights *flights, limit int64, weigh func(V) int64) *memo[V] {
	return &memo[V]{
		flights: flights, weigh: weigh,
		answers: cache.NewMemory[lookup, answer[V]](limit), pending: map[lookup]*flight[V]{},
	}
}

func (m *memo[V]) do(ctx context.Context, key lookup, find func(context.Context) (V, error)) (V, error) {
	result, joined := m.await(ctx, key, find)
	// A look-up that was already under way may have started before the push
	// that this caller knows of. The next one cannot have.
	if joined && (isFresh(ctx) || m.flights.options.longLived() && conclusive(result.err)) {
		result, _ = m.await(ctx, key, find)
	}
	return result.value, result.err
}

func (m *memo[V]) await(ctx context.Context, key lookup, find func(context.Context) (V, error)) (result answer[V], joined bool) {
	m.mu.Lock()
	if known, ok := m.answers.Get(key); ok && !isFresh(ctx) {
		m.mu.Unlock()
		m.flights.options.Observe(Event{Kind: KindLookup, Cached: true, Host: key.ref.Host})
		return known, false
	}
	current, joined := m.pending[key]
	if !joined {
		if !m.flights.begin(key.tenant) {
			m.mu.Unlock()
			return answer[V]{err: failure(Timeout, "too many look-ups are waiting for registries")}, false
		}
		current = m.start(ctx, key, find)
	}
	current.waiters++
	m.mu.Unlock()

	select {
	case <-current.done:
		return current.answer, joined
	case <-ctx.Done():
		m.leave(key, current)
		return answer[V]{err: abandoned(ctx)}, false
	}
}

// start is called with the lock held. The work has a context of its own: it
// serves every waiter, and must not keep the first one's request in memory.
func (m *memo[V]) start(caller context.Context, key lookup, find func(context.Context) (V, error)) *flight[V] {
	ctx, cancel := context.WithCancel(m.flights.running)
	if isFresh(caller) {
		ctx = Fresh(ctx)
	}
	current := &flight[V]{done: make(chan struct{}), cancel: cancel}
	m.pending[key] = current
	go func() {
		defer close(current.done)
		defer m.finish(key, current)
		defer func() {
			// No caller's recover reaches this goroutine.
			if recover() != nil {
				current.err = failure(BadResponse, "kcheck failed while reading the answer, which is a bug in kcheck")
			}
		}()
		current.value, current.err = find(ctx)
	}()
	return current
}

func (m *memo[V]) finish(key lookup, current *flight[V]) {
	current.cancel()
	m.flights.end(key.tenant)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pending[key] != current {
		return // every waiter left
	}
	delete(m.pending, key)
	weight := int64(entryOverhead + len(key.credential.Username) + len(key.credential.Password))
	switch options := m.flights.options; {
	case current.err == nil:
		m.answers.Put(key, current.answer, weight+m.weigh(current.value), options.Reuse)
	case options.longLived():
		m.answers.Delete(key)
	default:
		m.answers.Put(key, current.answer, weight, 0)
	}
}

// leave cancels work that nobody waits for, unless it can warm a server's cache.
func (m *memo[V]) leave(key lookup, current *flight[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	current.waiters--
	if current.waiters == 0 && !m.flights.options.longLived() && m.pending[key] == current {
		delete(m.pending, key)
		current.cancel()
	}
}
