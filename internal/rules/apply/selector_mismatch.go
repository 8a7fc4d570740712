package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
)

var selectorMismatch = &check.Rule{
	Name:       validate.SelectorMismatch,
	Stage:      check.StageApply,
	Predicts:   validationStatuses,
	Summary:    "A workload's selector does not match the labels of its own pod template.",
	Doc:        "Every label of `spec.selector` must also be in `spec.template.metadata.labels`. The labels under the workload's own `metadata` do not count.",
	NeverHeals: true,
	Check:      reportMistakes,
}
