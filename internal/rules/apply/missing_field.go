package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
)

var missingField = &check.Rule{
	Name:     validate.MissingField,
	Stage:    check.StageApply,
	Predicts: validationStatuses,
	Summary:  "A required field is missing.",
	Doc: "Examples are a Deployment's selector, a Job's restart policy, a probe's action, an Ingress path's `pathType`, a claim's size, " +
		"and the keys that a Secret's type requires.\n\n" +
		"If the live object has the field and `kubectl apply` would keep it, this is a warning: it fails only on a first install.",
	NeverHeals: true,
	Check:      reportMistakes,
}
