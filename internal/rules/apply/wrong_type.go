package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var wrongType = &check.Rule{
	Name:     "wrong-type",
	Stage:    check.StageApply,
	Predicts: []check.Status{check.Rejected},
	Summary:  "A value is not of the type that its field takes.",
	Doc: "The API server cannot decode the object. The usual cause is a value that YAML reads as a number or a boolean where text is wanted: " +
		"`value: 8080`, `value: true`, and also `yes`, `on` and `1234e56`. Quote it.\n\n" +
		"Quantities that do not parse (`512MB`) and Secret data that is not base64 fail in the same way.",
	HoldsIfPartial: true,
	Check: func(pass *check.Pass) {
		for problem, finding := range problems(pass, object.WrongType) {
			if problem.Meant != "" {
				finding.Fix = &check.Fix{
					Title: "put it in quotes", Safe: true,
					Edits: []check.Edit{{Field: problem.Field, Value: problem.Meant, Literal: problem.Bare}},
				}
			}
			if problem.Bare {
				finding.Fix.Title = "remove the quotes"
			}
			pass.Report(finding)
		}
	},
}
