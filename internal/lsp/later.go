package lsp

import (
	"context"
	"sync"
	"time"

	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/base/cache"
	"github.com/kcheck-dev/kcheck/registry"
)

const (
	// typingPause keeps each letter of a name from being sent to a registry.
	typingPause = 300 * time.Millisecond
	// gathering lets one check take in the answers that arrive together.
	gathering = 50 * time.Millisecond
	// successLifetime is how long saves leave a good answer alone.
	successLifetime = 10 * time.Minute
	mostAnswers     = 10_000
	askedAtOnce     = 32
)

// errPending leaves a finding unverified, and such a one is not shown.
var errPending = &registry.Error{Reason: registry.Timeout, Detail: "the answer is on its way"}

// question is something that only the network can tell.
type question struct {
	verb       string
	ref        registry.Reference
	credential registry.Credential
	node       registry.Node
	// subject is a manifest's digest, or the key of a chart or another source.
	subject string
}

// arrivals says what is worth doing again.
type arrivals struct {
	units   map[run.Key]bool
	sources bool
}

// later asks questions in the background, and keeps the answers. It is safe for concurrent use.
type later struct {
	ctx   context.Context
	wake  func()
	slots chan struct{}

	images   answers[*registry.Image]
	variants answers[*registry.Variant]
	tags     answers[[]string]
	logins   answers[*registry.Credential]
	layers   answers[struct{}]
	// access holds, for each repository, a credential that has got an answer from it.
	access *cache.Memory[string, registry.Credential]

	mutex sync.Mutex
	// waiting holds those that want the answer to each question that is being asked.
	waiting          map[question]*arrivals
	arrived          arrivals
	typedAt, savedAt time.Time
	// alarm is set while a wake is on its way.
	alarm *time.Timer
}

type answers[T any] struct {
	*cache.Memory[question, answer[T]]
}

type answer[T any] struct {
	value T
	err   error
	at    time.Time
}

func newAnswers[T any]() answers[T] {
	return answers[T]{cache.NewMemory[question, answer[T]](mostAnswers)}
}

func newLater(ctx context.Context, wake func()) *later {
	return &later{
		ctx: ctx, wake: wake, slots: make(chan struct{}, askedAtOnce), waiting: map[question]*arrivals{},
		images: newAnswers[*registry.Image](), variants: newAnswers[*registry.Variant](), tags: newAnswers[[]string](),
		logins: newAnswers[*registry.Credential](), layers: newAnswers[struct{}](), access: cache.NewMemory[string, registry.Credential](mostAnswers),
	}
}

func (a *arrivals) add(other arrivals) {
	if a.units == nil {
		a.units = map[run.Key]bool{}
	}
	for key := range other.units {
		a.units[key] = true
	}
	a.sources = a.sources || other.sources
}

func (l *later) noteTyping() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.typedAt = time.Now()
}

// doubtAnswers has failures, and answers that are old, asked for again when they are next needed.
func (l *later) doubtAnswers() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.typedAt, l.savedAt = time.Time{}, time.Now()
}

func (l *later) isDoubted(answered time.Time, failed bool) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return answered.Before(l.savedAt) && failed || l.savedAt.Sub(answered) > successLifetime
}

func (l *later) takeArrivals() arrivals {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	arrived := l.arrived
	l.arrived = arrivals{}
	return arrived
}

// announce needs the mutex.
func (l *later) announce(news arrivals, delay time.Duration) {
	if l.arrived.add(news); l.alarm != nil {
		return
	}
	l.alarm = time.AfterFunc(delay, func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.alarm = nil
		l.wake()
	})
}

// start has a question asked, unless it is being asked already. While the user types it only has
// the asker come back, by when that may want something else.
func (l *later) start(q question, asker arrivals, ask func(context.Context)) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.waiting[q] == nil {
		if left := typingPause - time.Since(l.typedAt); left > 0 {
			l.announce(asker, left)
			return
		}
		l.waiting[q] = &arrivals{}
		go l.work(q, ask)
	}
	l.waiting[q].add(asker)
}

func (l *later) work(q question, ask func(context.Context)) {
	l.slots <- struct{}{}
	ask(l.ctx)
	<-l.slots
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.announce(*l.waiting[q], gathering)
	delete(l.waiting, q)
}

// fetch is a remote.Later.
func (l *later) fetch(key string, fetch func(context.Context)) {
	l.start(question{verb: "fetch", subject: key}, arrivals{sources: true}, fetch)
}

// get gives what is known now. An answer that is in doubt serves until the new one is there.
func (a answers[T]) get(h *hasty, q question, ask func(context.Context) (T, error)) (T, error) {
	known, found := a.Get(q)
	if found && !h.isDoubted(known.at, known.err != nil) {
		return known.value, known.err
	}
	h.start(q, arrivals{units: map[run.Key]bool{h.unit: true}}, func(ctx context.Context) {
		if found {
			ctx = registry.Fresh(ctx)
		}
		value, err := ask(ctx)
		a.Put(q, answer[T]{value, err, time.Now()}, 1, 0)
	})
	if !found {
		known.err = errPending
	}
	return known.value, known.err
}
