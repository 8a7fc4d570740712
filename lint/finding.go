package lint

import (
	"fmt"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/check"
)

// Severity says how sure a finding is. A greater one is surer.
type Severity int

// The severities.
const (
	// Unverified: kcheck could not look.
	Unverified = Severity(check.Unverified)
	// Warning: it probably fails, fails on some nodes, or works only by luck.
	Warning = Severity(check.Warning)
	// Error: what kcheck can see shows that it fails.
	Error = Severity(check.Error)
)

// String gives "error", "warning" or "unverified".
func (s Severity) String() string { return check.Severity(s).String() }

// Finding is one predicted failure. Its texts may quote manifests and
// registries, so escape them for wherever they are shown.
type Finding struct {
	Rule     string
	Severity Severity
	// Predicts is the status that would show, such as "ImagePullBackOff".
	Predicts      string
	Message, Help string
	// Cause says why an unverified finding could not be settled.
	Cause string

	// File is empty for an object that was not read from text. Line and Column
	// count from 1.
	File         string
	Line, Column int
	// Object is zero for a document that does not parse.
	Object ObjectRef
	// Field is such as "spec.template.spec.containers[0].image".
	Field     string
	Container string
}

// ObjectRef names an object.
type ObjectRef struct{ Kind, Namespace, Name string }

// String gives one line that is safe to print on a terminal.
func (f Finding) String() string {
	place := fmt.Sprintf("%s:%d:%d", f.File, f.Line, f.Column)
	if f.File == "" {
		place = f.Object.Kind + " " + f.Object.Name
	}
	return escape.Line(fmt.Sprintf("%s: %s: %s [%s]", place, f.Severity, f.Message, f.Rule))
}

// Result is the outcome of a check.
type Result struct {
	// Findings are in a stable order: by file, line and column.
	Findings []Finding
	// Objects, Workloads and Images count what was checked. With no objects,
	// no findings mean nothing.
	Objects, Workloads, Images int
}

// AtLeast returns the findings of a severity and all above it.
func (r *Result) AtLeast(severity Severity) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Severity < severity })
}

func export(f *check.Finding) Finding {
	finding := Finding{
		Rule: f.Rule, Severity: Severity(f.Severity), Predicts: string(f.Predicts), Message: f.Message, Help: f.Help,
		File: f.Position.File, Line: f.Position.Line, Column: f.Position.Column,
		Object: ObjectRef(f.Ref()), Field: string(f.Field), Container: f.Container,
	}
	if f.Unknown != nil {
		finding.Cause = f.Unknown.Cause
	}
	return finding
}
