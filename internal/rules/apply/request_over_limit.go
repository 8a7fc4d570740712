package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
)

var requestOverLimit = &check.Rule{
	Name:     validate.RequestOverLimit,
	Stage:    check.StageApply,
	Predicts: validationStatuses,
	Summary:  "A container requests more of a resource than its limit.",
	Doc: "The cause is often a unit: `cpu: 500` is 500 cores, and `memory: 512m` is half a byte. For GPUs, " +
		"other extended resources and huge pages, the request must equal the limit.",
	NeverHeals:     true,
	HoldsIfPartial: true,
	Check:          reportMistakes,
}
