package apply

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
)

var patchFails = &check.Rule{
	Name:     "patch-fails",
	Stage:    check.StageApply,
	Predicts: []check.Status{check.Rejected},
	Summary:  "kubectl cannot patch the live object, because a list repeats a name or a port.",
	Doc: "A container may set one variable twice, and the first apply works. But kubectl updates an object with a patch, " +
		"which identifies variables by name and ports by number. So a later change to such a list fails with \"doesn't match $setElementOrder list\".\n\n" +
		"Remove the repeat, and send the manifest once with `kubectl replace`.",
	YieldsTo: []string{validate.DuplicateEntry},
	Check: func(pass *check.Pass) {
		for change := range updates(pass.Facts) {
			if change.Unmergeable != "" {
				pass.Report(check.Finding{
					Object:  change.After,
					Message: fmt.Sprintf("%s cannot patch the live %s: %s", change.Method.Describe(), change.Written.GVK.Kind, change.Unmergeable),
					Help:    "remove the repeat, and send the manifest once with `kubectl replace`",
				})
			}
		}
	},
}
