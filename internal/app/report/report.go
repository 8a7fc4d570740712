// Package report writes findings for people and for programs.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
)

// Report is the outcome of a run.
type Report struct {
	// Findings are in their stable order.
	Findings []check.Finding
	// Rules are those that ran.
	Rules   []*check.Rule
	Checked Checked
	// Units counts the releases, applications and kustomizations, by that word in the singular.
	Units map[string]Coverage
	// Environments names those that were checked.
	Environments []string
	// Change is set if the input was compared with an earlier revision.
	Change *Change
	// Target completes "checked against ...". It is empty if there was none.
	Target string
	// Notes are sentences about the run itself, such as a snapshot's age.
	Notes   []string
	Elapsed time.Duration
	// CommandsUnread means that a container sets a command which reading its
	// image's files could have checked.
	CommandsUnread bool

	// Repairs are keyed by elements of Findings, so they are set last.
	Repairs map[*check.Finding]Repair
	// Fixing means that fixes were asked for, and Preview that they were only shown.
	Fixing, Preview bool
	Fixed           []Fixed
}

// Checked counts the input.
type Checked struct {
	Files     int `json:"files"`
	Objects   int `json:"objects"`
	Workloads int `json:"workloads"`
	Images    int `json:"images"`
	// Skipped counts documents that are not Kubernetes objects.
	Skipped        int `json:"skipped"`
	Kustomizations int `json:"kustomizations,omitempty"`
	Charts         int `json:"charts,omitempty"`
	// LeftOut counts the files in folders of fixtures and archives.
	LeftOut int `json:"leftOut,omitempty"`
	// Suppressed and Known count the findings that suppressions and the
	// baseline hide.
	Suppressed int `json:"suppressed,omitempty"`
	Known      int `json:"baselined,omitempty"`
}

// Coverage counts units of one kind.
type Coverage struct {
	Checked int `json:"checked"`
	Total   int `json:"total"`
}

// Add takes in the report of another part of the same run.
func (r *Report) Add(other *Report) {
	if len(r.Findings) == 0 {
		r.Findings = other.Findings
	} else {
		r.Findings = append(r.Findings, other.Findings...)
		check.Sort(r.Findings)
	}
	r.CommandsUnread, r.Change = r.CommandsUnread || other.CommandsUnread, r.Change.add(other.Change)
	a, b := &r.Checked, other.Checked
	a.Files, a.Objects, a.Workloads, a.Images = a.Files+b.Files, a.Objects+b.Objects, a.Workloads+b.Workloads, a.Images+b.Images
	a.Skipped, a.Kustomizations, a.Charts = a.Skipped+b.Skipped, a.Kustomizations+b.Kustomizations, a.Charts+b.Charts
	a.Suppressed, a.Known, a.LeftOut = a.Suppressed+b.Suppressed, a.Known+b.Known, a.LeftOut+b.LeftOut
	for noun, count := range other.Units {
		if r.Units == nil {
			r.Units = map[string]Coverage{}
		}
		r.Units[noun] = Coverage{r.Units[noun].Checked + count.Checked, r.Units[noun].Total + count.Total}
	}
	r.Environments = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Environments, other.Environments))))
}

// Count gives the number of findings of one severity.
func (r *Report) Count(severity check.Severity) int {
	count := 0
	for i := range r.Findings {
		if r.Findings[i].Severity == severity {
			count++
		}
	}
	return count
}

// Blocks reports whether any finding is at or above the threshold.
func (r *Report) Blocks(threshold check.Severity) bool {
	return slices.ContainsFunc(r.Findings, func(f check.Finding) bool { return f.Severity >= threshold })
}

// gap is the unverified findings that share a cause.
type gap struct {
	cluster.Unknown
	first  *check.Finding
	count  int
	topics []string
	// needed names the objects that could not be looked up.
	needed map[string]bool
}

func (r *Report) gaps() []*gap {
	topics := map[string]string{}
	for _, rule := range r.Rules {
		topics[rule.Name] = cmp.Or(rule.Topic, stageTopics[rule.Stage])
	}
	var gaps []*gap
	byCause := map[string]*gap{}
	for i := range r.Findings {
		f := &r.Findings[i]
		if f.Severity != check.Unverified {
			continue
		}
		unknown := cluster.Unknown{Cause: f.Message, Remedy: f.Help}
		if f.Unknown != nil {
			unknown = *f.Unknown
		}
		g := byCause[unknown.Cause]
		if g == nil {
			g = &gap{Unknown: unknown, first: f, needed: map[string]bool{}}
			byCause[g.Cause], gaps = g, append(gaps, g)
		}
		g.count++
		if f.Needs != nil {
			g.needed[neededName(f)] = true
		}
		if topic := cmp.Or(topics[f.Rule], f.Rule); !slices.Contains(g.topics, topic) {
			g.topics = append(g.topics, topic)
		}
	}
	return gaps
}

// note tells of a gap that concerns the whole run.
func (g *gap) note() string {
	topics := strings.Join(slices.Sorted(slices.Values(g.topics)), ", ")
	note := fmt.Sprintf("Not verified, as %s: %s. %s.", g.Cause, topics, suggest.Capitalised(g.Remedy))
	if len(g.needed) > 0 {
		note += " The cluster must already have " + g.neededNames() + "."
	}
	return note
}

func (g *gap) neededNames() string { return suggest.List(slices.Sorted(maps.Keys(g.needed)), 8) }

// neededName keeps the hint at a typo, which folding would otherwise hide.
func neededName(f *check.Finding) string {
	name := fmt.Sprintf("%s %q", f.Needs.Kind, f.Needs.Name)
	if f.Fix != nil {
		name += fmt.Sprintf(" (did you mean %q?)", f.Fix.Edits[0].Value)
	}
	return name
}

// message tells of any other gap, at its first finding.
func (g *gap) message() string {
	message := g.first.Message
	if !strings.Contains(message, g.Cause) {
		message += ": " + g.Cause
	}
	if len(g.needed) > 1 {
		message += fmt.Sprintf(" (and %d more; this concerns %s)", g.count-1, g.neededNames())
	} else if g.count > 1 {
		message += fmt.Sprintf(" (and %d more)", g.count-1)
	}
	return message
}

var stageTopics = map[check.Stage]string{
	check.StageApply:    "acceptance by the API server",
	check.StageCreate:   "pod admission",
	check.StageStorage:  "storage",
	check.StageSchedule: "scheduling",
	check.StageImage:    "images",
	check.StageConfig:   "Secret and ConfigMap references",
	check.StageStart:    "container start",
	check.StageRollout:  "rollouts",
	check.StageNetwork:  "traffic",
	check.StageChange:   "what the deploy removes",
}
