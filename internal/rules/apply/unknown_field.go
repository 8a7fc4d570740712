package apply

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var unknownField = &check.Rule{
	Name:     "unknown-field",
	Stage:    check.StageApply,
	Predicts: []check.Status{check.Rejected},
	Summary:  "A field is misplaced, misspelt or unknown to the cluster.",
	Doc: `kubectl asks the API server for strict decoding, which refuses the whole object. Tools that do not, such as older Helm, drop the field instead, and whatever it was for is lost.

A cluster may be newer than kcheck. So a field that is neither a real one at the wrong depth nor a near miss is only a warning, unless the target's version is one that kcheck knows.`,
	Literal: true,
	Check: func(pass *check.Pass) {
		minor := pass.Cluster.Target.Minor
		for problem, finding := range problems(pass, object.MisplacedField, object.MisspeltField, object.UnknownField) {
			if problem.Kind == object.UnknownField && (minor == 0 || minor > object.KnownMinor) {
				finding.Severity = check.Warning
				finding.Help = fmt.Sprintf("remove it, unless the cluster is newer than Kubernetes 1.%d, the last that this kcheck knows", object.KnownMinor)
			}
			if problem.Intended != "" {
				finding.Fix = &check.Fix{
					Title: "make it " + string(problem.Intended), Safe: problem.Kind == object.MisplacedField,
					Edits: []check.Edit{{Field: problem.Field, MoveTo: problem.Intended}},
				}
			}
			pass.Report(finding)
		}
	},
}
