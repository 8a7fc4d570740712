package create

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
)

var runtimeClassNotFound = &check.Rule{
	Name:     "runtime-class-not-found",
	Stage:    check.StageCreate,
	Traits:   check.BrokenByNeighbours,
	Topic:    "runtime classes",
	Predicts: statuses,
	Summary:  "A pod names a RuntimeClass that does not exist.",
	Doc:      "The workload is accepted, but no pod appears. For a class that exists, see `runtime-handler-not-found`.",
	YieldsTo: []string{"invalid-name"},
	Check: func(pass *check.Pass) {
		for w := range creators(pass.Facts) {
			require(pass, needs.RuntimeClass(w), "install that runtime with its class, or remove this line")
		}
	},
}
