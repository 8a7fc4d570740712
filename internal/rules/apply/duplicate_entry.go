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
	Doc: "An init container cannot have the name of another container. A Service cannot list the same port and protocol twice, " +
		"and a pod cannot use the same host port twice. " +
		"Environment variables may be repeated: the last one counts.",
	NeverHeals: true,
	Check:      reportMistakes,
}
