package report

import (
	"fmt"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
)

// happened is the Consequence of a failure that the cluster has reported.
func happened(subject string, f *check.Finding) string {
	if f.Severity < check.Error {
		return fmt.Sprintf("%s needs watching at the %s stage (%s)", subject, f.Observed.Stage, f.Predicts)
	}
	return fmt.Sprintf("%s fails at the %s stage (%s)", subject, f.Observed.Stage, f.Predicts)
}

func (w textWriter) observed(seen *check.Observation, margin string, note func(string)) {
	if len(seen.Pods) > 0 {
		note(suggest.Count(len(seen.Pods), "pod") + ": " + escape.Line(suggest.List(seen.Pods, 3)))
	}
	if len(seen.Evidence) > 0 {
		note("evidence:")
	}
	for _, item := range seen.Evidence {
		when, repeats := "now", ""
		if !item.Time.IsZero() {
			when = item.Time.Local().Format(time.Stamp)
		}
		if item.Count > 1 {
			repeats = fmt.Sprintf(" (%d times)", item.Count)
		}
		w.line(margin + "    " + w.paint(dim, when) + " " + escape.Line(item.Source+" "+item.Reason+": "+item.Message) + repeats)
	}
	if len(seen.Log) > 0 {
		note("end of the log:")
	}
	for _, text := range seen.Log {
		w.line(margin + "    " + w.paint(dim, "|") + " " + escape.Line(text))
	}
}
