package config

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
)

var valueNotRead = &check.Rule{
	Name:     "value-not-read",
	Stage:    check.StageConfig,
	Predicts: []check.Status{check.Nothing},
	Summary:  "A Helm value has a key that the chart never reads, and that nearly matches one that it does.",
	Doc: "Helm takes any key, so the release gets the chart's default instead of the value. " +
		"kcheck compares the given values with the defaults of the chart and its subcharts, and searches their templates for both keys.\n\n" +
		"It is a warning, since the pods may start with the default. A section that is disabled, or that the chart passes on whole, is not checked.",
	Check: func(pass *check.Pass) {
		if pass.Scope.Release == nil {
			return
		}
		for _, value := range pass.Scope.Release.Unread {
			finding := check.Finding{
				Position: value.Position, Doubts: check.NotFatal,
				Message: fmt.Sprintf("the chart never reads the value %s", value.Key), Help: fmt.Sprintf("did you mean %s?", value.Meant),
			}
			if value.Position.File == "" {
				pass.AtUnit(&finding)
			}
			pass.Report(finding)
		}
	},
}
