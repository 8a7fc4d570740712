package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
)

var invalidPort = &check.Rule{
	Name:       validate.InvalidPort,
	Stage:      check.StageApply,
	Predicts:   validationStatuses,
	Summary:    "A port number is out of range, or a port name is malformed.",
	Doc:        "A container port's name has at most 15 characters, and at least one letter. So `targetPort: \"8080\"` fails: in quotes, it is a name.",
	NeverHeals: true,
	Check:      reportMistakes,
}
