package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
)

var invalidValue = &check.Rule{
	Name:     validate.InvalidValue,
	Stage:    check.StageApply,
	Predicts: validationStatuses,
	Summary:  "A field has a value that it does not take.",
	Doc: "This covers words from a fixed list, which are case-sensitive (`protocol: tcp`), restart policies that do not suit the kind, " +
		"numbers out of range, file modes without their leading zero (`defaultMode: 644`), paths, addresses, and Secrets or ConfigMaps of more than 1 MiB.",
	NeverHeals: true,
	Check:      reportMistakes,
}
