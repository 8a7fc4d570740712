package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
)

var invalidLabel = &check.Rule{
	Name:     validate.InvalidLabel,
	Stage:    check.StageApply,
	Predicts: validationStatuses,
	Summary:  "A label, annotation key or taint is malformed.",
	Doc: "A label value has at most 63 letters, digits, `-`, `_` and `.`. The usual causes are a branch name with a slash, a version with a plus sign, " +
		"and a space. Selectors and tolerations follow the same rules. Annotation values may hold any text, up to 256 KiB in all.",
	NeverHeals:     true,
	HoldsIfPartial: true,
	Check:          reportMistakes,
}
