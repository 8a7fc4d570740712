package create

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
)

var priorityClassNotFound = &check.Rule{
	Name:     "priority-class-not-found",
	Stage:    check.StageCreate,
	Traits:   check.BrokenByNeighbours,
	Topic:    "priority classes",
	Predicts: statuses,
	Summary:  "A pod names a PriorityClass that does not exist.",
	Doc:      "The workload is accepted, but no pod appears. `system-cluster-critical` and `system-node-critical` exist in every cluster.",
	YieldsTo: []string{"invalid-name"},
	Check: func(pass *check.Pass) {
		for w := range creators(pass.Facts) {
			require(pass, needs.PriorityClass(w), "add it to the deploy, or remove this line")
		}
	},
}
