package registry

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// tripAfter failed connections in a row open the breaker.
	tripAfter = 3
	// clearAfter answers in a row end the suspicion that a timeout raised.
	clearAfter = 64
	// headStart lets the first request open a connection for the rest to share.
	headStart = 300 * time.Millisecond
)

// host is what a client knows of one server's health.
//
// A host that times out and has never answered is given up at once. One that
// has answered may have just one bad repository, so it becomes suspect: every
// request gets a short deadline, and the host is given up if one misses that.
// Either way, a hung host costs little more than one timeout in all.
type host struct {
	options *Options
	slots   chan struct{}
	// plain is set once a loopback host has turned out not to speak TLS.
	plain atomic.Bool

	greeting sync.Once
	greeted  chan struct{}

	mu        sync.Mutex
	watches   map[*watch]struct{}
	answered  bool
	failures  int
	successes int
	suspected time.Time
	// down is the error that opened the breaker, and retry when to probe again.
	down  error
	retry time.Time
}

func newHost(options *Options) *host {
	return &host{
		options: options, slots: make(chan struct{}, options.PerHost),
		greeted: make(chan struct{}), watches: map[*watch]struct{}{},
	}
}

// acquire waits for a turn. No deadline runs meanwhile, so a long queue at a
// healthy host times nothing out.
func (h *host) acquire(ctx context.Context) error {
	select {
	case h.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return abandoned(ctx)
	}
}

func (h *host) release() { <-h.slots }

// greet holds all but the first caller back briefly. The first must call done.
func (h *host) greet(ctx context.Context) (done func()) {
	done = func() {}
	first := false
	h.greeting.Do(func() { first = true })
	if first {
		return func() { close(h.greeted) }
	}
	timer := time.NewTimer(headStart)
	defer timer.Stop()
	select {
	case <-h.greeted:
	case <-timer.C:
	case <-ctx.Done():
	}
	return done
}

// admit applies the breaker, and lets one probe through after each cooldown.
func (h *host) admit(fresh bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	recovers := h.options.longLived() || fresh
	now := time.Now()
	if recovers && now.Sub(h.suspected) > h.options.Cooldown {
		h.suspected = time.Time{}
	}
	if h.down == nil {
		return nil
	}
	// In a run, a probe of a hung host would cost another timeout.
	if now.Before(h.retry) || !recovers && ReasonOf(h.down) == Timeout {
		return h.down
	}
	h.retry = now.Add(h.options.Cooldown)
	return nil
}

func (h *host) succeeded() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answered, h.failures, h.down = true, 0, nil
	if h.successes++; h.successes >= clearAfter {
		h.suspected = time.Time{}
	}
}

// failedToConnect counts towards the breaker.
func (h *host) failedToConnect(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failures++; h.failures >= tripAfter {
		h.down, h.retry = err, time.Now().Add(h.options.Cooldown)
	}
}

// grace is the deadline at a suspect host: 1.5 s after the default 8 s.
func (h *host) grace() time.Duration { return h.options.Timeout * 3 / 16 }

// watch is the deadline of one request, or of one read of a stream.
type watch struct {
	host     *host
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	deadline time.Time
	// lastChance is set when the host was already suspect at the start.
	lastChance bool
}

func (h *host) watch(cancel context.CancelCauseFunc) *watch {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := &watch{host: h, cancel: cancel, lastChance: !h.suspected.IsZero()}
	limit := h.options.Timeout
	if w.lastChance {
		limit = h.grace()
	}
	w.deadline, w.timer = time.Now().Add(limit), time.AfterFunc(limit, w.expire)
	h.watches[w] = struct{}{}
	return w
}

func (w *watch) stop() {
	w.host.mu.Lock()
	defer w.host.mu.Unlock()
	w.timer.Stop()
	delete(w.host.watches, w)
}

func (w *watch) expire() {
	h := w.host
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, active := h.watches[w]; !active {
		return
	}
	err := failure(Timeout, "no answer within %s", h.options.Timeout)
	now := time.Now()
	h.successes = 0
	switch {
	case w.lastChance || !h.answered || h.down != nil:
		h.down, h.retry = err, now.Add(h.options.Cooldown)
		for other := range h.watches {
			other.cancel(err)
		}
	case h.suspected.IsZero():
		h.suspected = now
		for other := range h.watches {
			if other.deadline.Sub(now) > h.grace() {
				other.lastChance = true
				other.timer.Reset(h.grace())
			}
		}
	}
	w.cancel(err)
}
