package cli

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/rehearse"
	"github.com/kcheck-dev/kcheck/registry"
)

const (
	progressDelay    = time.Second
	progressInterval = 200 * time.Millisecond
	clearLine        = "\r\x1b[K"
)

// progress keeps one line on a terminal up to date while work takes long.
type progress struct {
	answers atomic.Int64
	// reached and unreached record whether any request got through, or did not.
	reached, unreached atomic.Bool
	downloads          downloads
	rehearser          atomic.Pointer[rehearse.Rehearser]
	// stop clears the line. It may be called more than once.
	stop func()
}

func (a *App) startProgress() *progress {
	p := &progress{stop: func() {}}
	if isTerminal(a.Stderr) {
		done := make(chan struct{})
		var drawing sync.WaitGroup
		drawing.Go(func() { p.draw(a.Stderr, done) })
		p.stop = sync.OnceFunc(func() {
			close(done)
			drawing.Wait()
		})
	}
	return p
}

func (p *progress) observe(event registry.Event) {
	if event.Cached {
		return
	}
	p.answers.Add(1)
	switch event.Reason {
	case registry.NoSuchHost, registry.Unreachable, registry.Timeout:
		p.unreached.Store(true)
	default:
		p.reached.Store(true)
	}
}

// noNetwork reports that registries were asked, and that none could be reached.
func (p *progress) noNetwork() bool { return p.unreached.Load() && !p.reached.Load() }

func (p *progress) draw(out io.Writer, done <-chan struct{}) {
	started, drawn := time.Now(), false
	for next := time.After(progressDelay); ; next = time.After(progressInterval) {
		select {
		case <-done:
			if drawn {
				fmt.Fprint(out, clearLine)
			}
			return
		case <-next:
			fmt.Fprintf(out, "%schecking: %.0fs, %s", clearLine, time.Since(started).Seconds(), suggest.Count(int(p.answers.Load()), "registry request"))
			fmt.Fprint(out, p.downloads.text(), rehearsalProgress(p.rehearser.Load()))
			drawn = true
		}
	}
}
