package cli

import (
	"context"
	"slices"
	"time"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/registry"
)

const (
	firstPause   = 500 * time.Millisecond
	longestPause = 10 * time.Second
)

// checkWaiting checks again, until the time is up, while a push that is still
// in flight could mend an error.
func checkWaiting(ctx context.Context, jobs []run.Job, sequel run.Sequel, wait time.Duration, filter func(*report.Report)) *report.Report {
	deadline := time.Now().Add(wait)
	for pause, round := firstPause, ctx; ; pause, round = min(2*pause, longestPause), registry.Fresh(ctx) {
		result := run.CheckThen(round, jobs, sequel)
		filter(result)
		left := time.Until(deadline)
		if left <= 0 || !awaitsPush(result) {
			return result
		}
		select {
		case <-ctx.Done():
			return result
		case <-time.After(min(pause, left)):
		}
	}
}

func awaitsPush(result *report.Report) bool {
	rules := check.ByName(result.Rules)
	return slices.ContainsFunc(result.Findings, func(f check.Finding) bool { return f.Severity == check.Error && rules[f.Rule].Has(check.MendedByPush) })
}
