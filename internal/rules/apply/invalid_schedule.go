package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
)

var invalidSchedule = &check.Rule{
	Name:     validate.InvalidSchedule,
	Stage:    check.StageApply,
	Predicts: validationStatuses,
	Summary:  "A CronJob's schedule or time zone does not parse.",
	Doc: "A schedule has five fields, with no seconds or year, or is a word such as `@daily`. Sunday is 0, not 7. " +
		"The time zone goes in `spec.timeZone`, not in the schedule.",
	NeverHeals:     true,
	HoldsIfPartial: true,
	Check:          reportMistakes,
}
