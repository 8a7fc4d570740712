package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
)

var duplicateEntry = &check.Rule{
	Name:     validate.DuplicateEntry,
	Stage:    check.StageApply,
	Predicts: validationStatuses,
	Summary:  "Two containers, volumes or ports share a name, or two mounts a path.",
	Doc: "Init containers share their names with the others. A Service also cannot have one port and protocol twice, nor a pod one host port. " +
		"Environment variables may be repeated: the last one counts.",
	NeverHeals: true,
	Check:      reportMistakes,
}
