// Package rollout predicts updates that hang although the first install works.
package rollout

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Rules lists the rules of this stage.
func Rules() []*check.Rule {
	return []*check.Rule{noRoomForSurge, volumeBlocksRollout, volumeOnSeveralNodes}
}

var rolloutStuck = []check.Status{check.RolloutStuck}

// stuck starts a finding on an update that hangs. It is an error only if this
// deploy is that update: the first install, and a repeat of it, work.
func stuck(pass *check.Pass, w *workload.Workload, field object.Path, cause string) check.Finding {
	finding := check.Finding{Doubts: check.NotYet, Object: w.Object, Field: field, Message: "the next update will hang: " + cause}
	if outcome := scheduler.Of(pass.Facts).Outcomes[w]; outcome.Running > 0 && outcome.Running == outcome.Wanted && scheduler.Updates(pass.Cluster, w) {
		finding.Doubts, finding.Message = check.NoDoubt, "this update will hang: "+cause
	}
	finding.Help = "let an old pod go first:\n  strategy:\n    rollingUpdate: {maxUnavailable: 1}"
	finding.Fix = allowUnavailable()
	if w.IsDaemonSet() {
		finding.Help = "let the old pod go first:\n  updateStrategy:\n    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}"
		finding.Fix.Edits = []check.Edit{
			{Field: "spec.updateStrategy.rollingUpdate.maxSurge", Value: "0", Literal: true},
			{Field: "spec.updateStrategy.rollingUpdate.maxUnavailable", Value: "1", Literal: true},
		}
	}
	return finding
}

func allowUnavailable() *check.Fix {
	return &check.Fix{
		Title: "set maxUnavailable to 1",
		Edits: []check.Edit{{Field: "spec.strategy.rollingUpdate.maxUnavailable", Value: "1", Literal: true}},
	}
}
