package create

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
)

// mayBeAdded lowers a finding about something that the pod lacks, where there
// is a sign that something adds to pods after kcheck has seen them.
func mayBeAdded(facts *check.Facts, w *workload.Workload, finding *check.Finding) {
	if w.Custom {
		finding.Doubt(check.MayBeChanged, "Its operator may add what is missing.")
		return
	}
	if why := mutation.MayAdd(facts, w); why != "" {
		finding.Doubt(check.MayBeChanged, why)
	}
}
