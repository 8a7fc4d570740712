// Package check is the checker that every driver shares: it runs rules over a
// scope and a target, and returns findings.
package check

import "strings"

// Stage is the step on the way to a running pod at which a rule's failures show.
type Stage string

// The stages, in the order that a pod meets them.
const (
	StageApply    Stage = "apply"
	StageCreate   Stage = "create"
	StageStorage  Stage = "storage"
	StageSchedule Stage = "schedule"
	StageImage    Stage = "image"
	StageConfig   Stage = "config"
	StageStart    Stage = "start"
	StageRollout  Stage = "rollout"
	StageNetwork  Stage = "network"
	// StageChange is for what a deploy does to objects that it does not write.
	StageChange Stage = "change"
	// StageSettings is for findings about the run itself, such as its suppressions.
	StageSettings Stage = "settings"
)

// Rule predicts one kind of failure. The rule reference is generated from it.
type Rule struct {
	// Name describes the defect, in lower case with dashes. It never changes.
	Name  string
	Stage Stage
	// Predicts lists the statuses of its findings, the usual one first.
	Predicts []Status
	// Summary is one sentence that states the defect.
	Summary string
	// Doc is Markdown, without headings: why it fails, when it is only a
	// warning, how to mend it, and what the rule cannot see.
	Doc string
	// Topic is what the summary calls unverified, where the stage is too broad.
	Topic string

	Traits Traits
	// NeverHeals means that its errors do not heal when neighbouring objects
	// arrive or capacity frees up. The webhook denies on these by default.
	NeverHeals bool
	// HoldsIfPartial means that it judges only what is written, so that its findings
	// hold even for an object of which some fields did not decode.
	HoldsIfPartial bool
	// YieldsTo names rules that explain the same failure better. An error or
	// warning of theirs on an object hides this rule's findings on it, unless
	// these are graver.
	YieldsTo []string
	// YieldsAtField is like YieldsTo, but hides only findings at the same field.
	YieldsAtField []string
	// LastResort means that any other rule's certain rejection of an object hides
	// this rule's findings on it.
	LastResort bool

	// Check reports findings to the pass. It does no I/O except through the
	// pass, keeps no state, and runs beside other rules.
	Check func(*Pass)
}

// Statuses lists what the rule predicts, for people.
func (r *Rule) Statuses() string {
	names := make([]string, len(r.Predicts))
	for i, status := range r.Predicts {
		names[i] = string(status)
	}
	return strings.Join(names, ", ")
}
