package why

import (
	"context"
	"slices"
	"time"

	"github.com/kcheck-dev/kcheck/internal/check"
)

const (
	firstPause   = time.Second
	longestPause = 5 * time.Second
	// A container with no readiness probe is ready even if it crashes a moment later.
	settling = 3 * time.Second
)

// Follow looks again and again until all has stayed well for a moment, something
// is hopeless, or the time is up. The last look is told if it is overdue. A look
// that gives neither diagnosis nor error is one at which the cluster did not answer.
func Follow(ctx context.Context, limit time.Duration, look func(overdue bool) (*Diagnosis, error)) (*Diagnosis, error) {
	deadline := time.Now().Add(limit)
	for pause, wasWell := firstPause, false; ; pause = min(pause+firstPause, longestPause) {
		overdue := !time.Now().Before(deadline)
		d, err := look(overdue)
		well := d != nil && len(d.Unfinished) == 0 && !slices.ContainsFunc(d.Findings, func(f check.Finding) bool { return f.Severity == check.Error })
		if err != nil || overdue || well && wasWell || d != nil && d.WaitingIsFutile {
			return d, err
		}
		if wasWell = well; well {
			pause = settling
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(min(pause, time.Until(deadline))):
		}
	}
}
