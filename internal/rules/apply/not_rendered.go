package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var unfilledVariables = &cluster.Unknown{Cause: "variables have no value yet", Remedy: "give each variable a value with --var NAME=VALUE"}

var notRendered = &check.Rule{
	Name:     "not-rendered",
	Stage:    check.StageApply,
	Predicts: []check.Status{check.Rejected},
	Summary:  "Part of the input could not be turned into objects, so it was not checked.",
	Doc: "This finding keeps a run that checked nothing from looking like a pass. The cause may be a chart that could not be fetched or that lacks values, " +
		"a remote kustomize base, a plug-in, a template, or a `${VARIABLE}` in a field that takes a number or a boolean.\n\n" +
		"It is unverified. To make the run fail whenever something was not rendered, put `rules: {not-rendered: error}` in `.kcheck.yaml`.",
	Traits:         check.AboutGap,
	HoldsIfPartial: true,
	Check: func(pass *check.Pass) {
		for problem, finding := range problems(pass, object.NotRendered, object.Placeholder) {
			finding.Doubts |= check.NotLookedAt
			if problem.Kind == object.Placeholder {
				finding.Unknown = unfilledVariables
			} else if problem.Cause != "" {
				finding.Unknown = &cluster.Unknown{Cause: problem.Cause, Remedy: problem.Help}
			}
			pass.Report(finding)
		}
	},
}
