package cli

import (
	"github.com/kcheck-dev/kcheck/internal/app/config"
	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/app/suppress"
	"github.com/kcheck-dev/kcheck/internal/check"
)

func applySuppressions(result *report.Report, suppressions []suppress.Suppression, c *config.Config, checker *check.Checker, seesCluster bool) {
	sees := func(rule *check.Rule) bool {
		switch rule.Stage {
		case check.StageImage:
			return checker.Registry != nil
		case check.StageStart:
			return checker.Files != nil
		case check.StageNetwork:
			return true
		}
		return seesCluster
	}
	result.Findings, result.Checked.Suppressed = suppress.Apply(result.Findings, suppressions, suppress.Run{Rules: checker.Rules, Sees: sees})
	result.Findings = suppress.Levels(result.Findings, c.Rules, checker.Rules)
	if len(suppressions) > 0 {
		check.Sort(result.Findings)
	}
}

func (f *checkFlags) applyBaseline(result *report.Report, file string) error {
	if file == "" {
		return nil
	}
	if f.baselines[file] == nil {
		baseline, err := suppress.ReadBaseline(file)
		if err != nil {
			return err
		}
		f.baselines = map[string]*suppress.Baseline{file: baseline}
	}
	result.Findings, result.Checked.Known = f.baselines[file].Apply(result.Findings)
	return nil
}
