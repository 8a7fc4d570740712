package admit

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
)

const (
	// Past 4,096 characters of warnings from all webhooks together, the API
	// server cuts each to 256 and drops the rest. Some room is left for others.
	maxWarnings = 3500
	maxWarning  = 256
	// A refusal is kept to what a terminal or an event can show.
	maxProblems    = 20
	maxRefusalLine = 1000
)

// refusal explains why the request is denied, and how to get past it.
func refusal(r *request, denied []check.Finding) string {
	var text strings.Builder
	line := func(indent, format string, args ...any) {
		text.WriteString("\n" + indent + oneLine(fmt.Sprintf(format, args...), maxRefusalLine))
	}
	text.WriteString(oneLine(fmt.Sprintf("%s would not start: %s", r.object.Ref(), suggest.Count(len(denied), "problem")), maxRefusalLine))
	var forAbsentSecrets []string
	for i, f := range denied[:min(len(denied), maxProblems)] {
		text.WriteString("\n")
		line("", "%d. %s [%s]", i+1, f.Message, f.Rule)
		if where := place(&f); where != "" {
			line("   ", "where:  %s", where)
		}
		line("   ", "status: %s", f.Predicts)
		label := "fix:    "
		for help := range strings.Lines(f.Help) {
			line("   ", "%s%s", label, strings.TrimSuffix(help, "\n"))
			label = "        "
		}
		if f.Absent != nil && f.Absent.Kind == "Secret" && !slices.Contains(forAbsentSecrets, f.Rule) {
			forAbsentSecrets = append(forAbsentSecrets, f.Rule)
		}
	}
	text.WriteString("\n")
	if more := len(denied) - maxProblems; more > 0 {
		line("", "And %d more: kcheck --cluster lists them all.", more)
	}
	for _, rule := range forAbsentSecrets {
		line("", "If the Secret is generated later, an administrator can set the chart value rules.%s=warn.", rule)
	}
	if metav1.GetControllerOfNoCopy(r.object.Value) != nil && strings.HasPrefix(r.UserInfo.Username, "system:serviceaccount:") {
		line("", "If %s is an operator, an administrator can add it to the chart value controllers.users.", r.UserInfo.Username)
	}
	line("", "To go ahead anyway, annotate the %s with %s: \"<your reason>\".", r.Kind.Kind, BreakGlassAnnotation)
	return text.String()
}

func place(f *check.Finding) string {
	switch {
	case f.Container == "":
		return string(f.Field)
	case f.Field == "":
		return fmt.Sprintf("container %q", f.Container)
	}
	return fmt.Sprintf("container %q, %s", f.Container, f.Field)
}

// warnings gives a line for each note and then each finding, gravest first.
// Unverified findings with one cause share a line.
func warnings(notes []string, findings []check.Finding, admitted bool) []string {
	if len(notes)+len(findings) == 0 {
		return nil
	}
	findings = slices.Clone(findings)
	slices.SortStableFunc(findings, func(a, b check.Finding) int { return int(b.Severity - a.Severity) })
	var lines []string
	seen := map[string]bool{}
	add := func(line string) {
		if !seen[line] {
			seen[line], lines = true, append(lines, line)
		}
	}
	for _, note := range notes {
		add(oneLine("kcheck: "+note, maxWarning))
	}
	for i := range findings {
		add(warning(&findings[i], admitted))
	}
	total := 0
	for i, line := range lines {
		if total += utf8.RuneCountInString(line); total > maxWarnings {
			return append(lines[:i], fmt.Sprintf("kcheck: and %d more: kcheck --cluster lists them all", len(lines)-i))
		}
	}
	return lines
}

func warning(f *check.Finding, admitted bool) string {
	if f.Severity == check.Unverified {
		cause := f.Message
		if f.Unknown != nil {
			cause = f.Unknown.Cause
		}
		if admitted {
			return oneLine("kcheck: admitted, unverified: "+cause, maxWarning)
		}
		return oneLine("kcheck: unverified: "+cause, maxWarning)
	}
	subject, likelihood := f.Ref().Kind+" "+f.Ref().Name, "expect"
	if f.Container != "" {
		subject += fmt.Sprintf(", container %q", f.Container)
	}
	if f.Severity == check.Warning {
		likelihood = "risks"
	}
	// The rule's name survives the cut, since it leads to the full explanation.
	end := fmt.Sprintf(" (%s %s) [%s]", likelihood, f.Predicts, f.Rule)
	return oneLine("kcheck: "+subject+": "+f.Message, maxWarning-len(end)) + end
}

// oneLine keeps text from users and registries plain and short. The API server
// drops a warning that holds a control character.
func oneLine(text string, limit int) string {
	text = escape.Line(text)
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	const cut = "..."
	return string([]rune(text)[:limit-len(cut)]) + cut
}
