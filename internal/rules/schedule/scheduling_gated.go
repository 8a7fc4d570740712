package schedule

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
)

var schedulingGated = &check.Rule{
	Name:     "scheduling-gated",
	Stage:    check.StageSchedule,
	Topic:    "scheduling gates",
	Predicts: []check.Status{check.SchedulingGated},
	Summary:  "A pod has a scheduling gate, and waits until something removes it.",
	Doc: "The scheduler does not look at a pod that has `schedulingGates`. The API does not tell which controller lifts a gate, " +
		"so this is always unverified.",
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			if gates := w.Pod.Spec.SchedulingGates; len(gates) > 0 && scheduler.Starts(w) {
				pass.Report(check.Finding{
					Object: w.Object, Field: w.Path.Child("schedulingGates").Index(0), Unknown: gateOwnerUnknown,
					Message: fmt.Sprintf("cannot tell whether anything lifts the scheduling gate %q", gates[0].Name),
				})
			}
		}
	},
}

var gateOwnerUnknown = &cluster.Unknown{Cause: "the API does not tell who lifts a scheduling gate", Remedy: "check that the controller that owns it runs"}
