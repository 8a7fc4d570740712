package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
)

var conflictingFields = &check.Rule{
	Name:     validate.ConflictingFields,
	Stage:    check.StageApply,
	Predicts: validationStatuses,
	Summary:  "Two fields are set that exclude each other.",
	Doc: "Examples are `value` with `valueFrom`, a volume with two sources, a probe with two actions or on an init container, " +
		"`rollingUpdate` with the strategy `Recreate`, and a `nodePort` on a Service of the type `ClusterIP`.",
	NeverHeals: true,
	Check:      reportMistakes,
}
