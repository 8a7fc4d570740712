package check

import "fmt"

// Severity says how sure a finding is. A greater one is surer.
type Severity int

// The severities.
const (
	// Unverified: kcheck could not look.
	Unverified Severity = iota + 1
	// Warning: it probably fails, fails on some nodes, or works only by luck.
	Warning
	// Error: what kcheck can see shows that it fails.
	Error
)

var severityNames = map[Severity]string{Unverified: "unverified", Warning: "warning", Error: "error"}

func (s Severity) String() string { return severityNames[s] }

// ParseSeverity reads a severity's name.
func ParseSeverity(name string) (Severity, error) {
	for severity, known := range severityNames {
		if name == known {
			return severity, nil
		}
	}
	return 0, fmt.Errorf("%q is not a severity: use error, warning or unverified", name)
}

// Doubts is a set of reasons why a predicted failure may not come about.
type Doubts uint16

// NoDoubt means that the failure is certain.
const NoDoubt Doubts = 0

// The doubts that a rule can have.
const (
	// Inferred: the finding rests on signs, which are no proof.
	Inferred Doubts = 1 << iota
	// SomeNodes: it fails on some nodes, or for some pods, and not for all.
	SomeNodes
	// NotFatal: something is broken, but the pods start all the same.
	NotFatal
	// NotYet: this deploy gets by, and a later one does not.
	NotYet
	// DependsOnOrder: it fails or not by which object comes first.
	DependsOnOrder
	// DependsOnCluster: it fails or not by a version, runtime or setting that kcheck cannot see.
	DependsOnCluster
	// MayBeSupplied: an operator, an autoscaler, a later step or the nodes themselves may supply what is missing.
	MayBeSupplied
	// MayBeChanged: something may change the pod after kcheck has seen it.
	MayBeChanged
	// NotLookedAt: kcheck could not look at all. A finding's Unknown implies it.
	NotLookedAt
)

// Grade gives the severity that follows from the finding's doubts. No rule
// chooses a severity in any other way.
func (f *Finding) Grade() Severity {
	switch {
	case f.Unknown != nil || f.Doubts&NotLookedAt != 0:
		return Unverified
	case f.Doubts != NoDoubt:
		return Warning
	}
	return Error
}

// Certain reports that nothing casts doubt on the finding.
func (f *Finding) Certain() bool { return f.Grade() == Error }

// Doubt records a doubt. If it is the first, its explanation joins the help,
// since it tells why the finding is no error.
func (f *Finding) Doubt(doubt Doubts, explanation string) {
	if f.Certain() {
		f.Help += "\n" + explanation
	}
	f.Doubts |= doubt
	if f.Severity != 0 {
		f.Severity = min(f.Severity, f.Grade())
	}
}
