package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/kcheck-dev/kcheck/internal/app/catalog"
	"github.com/kcheck-dev/kcheck/internal/app/config"
	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const defaultSnapshotAge = "30d"

// oldSnapshots gives a finding for each snapshot of the jobs that is past the limit.
func (r *projectRun) oldSnapshots(jobs []run.Job) (findings []check.Finding) {
	written := cmp.Or(r.flags.target.maxSnapshotAge, r.config.MaxSnapshotAge, defaultSnapshotAge)
	limit, _ := config.ParseAge(written) // Checked when it was read.
	told := map[string]bool{}
	for _, job := range jobs {
		target := job.Checker.Target
		if target.Origin != cluster.Snapshot || told[target.File] || limit == 0 || time.Since(target.Taken) <= limit {
			continue
		}
		told[target.File] = true
		findings = append(findings, check.Finding{
			Rule: catalog.SnapshotTooOld.Name, Severity: check.Warning, Predicts: check.Nothing,
			Position: object.Position{File: target.File, Line: 1, Column: 1},
			Message:  fmt.Sprintf("the snapshot was taken on %s, which is more than %s ago", target.Taken.Format(time.DateOnly), written),
			Help:     "take it again with `kcheck snapshot`, or raise the limit with --max-snapshot-age",
		})
	}
	return findings
}
