package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
)

// headline says what was checked and what was found, in one sentence.
func (r *Report) headline() string {
	if r.Change != nil && r.Checked.Objects+len(r.Findings)+len(r.Change.Effects) == 0 {
		return "This changes nothing that is deployed."
	}
	checked := suggest.Count(r.Checked.Workloads, "workload") + ", " + suggest.Count(r.Checked.Images, "image")
	units, whole := r.coverage()
	if units != "" {
		checked = units + " (" + checked + ")"
	}
	checked += " checked"
	if r.Target != "" {
		checked += " against " + r.Target
	}
	found := []string{"no errors"}
	switch {
	case r.Checked.Objects == 0 && r.Count(check.Unverified) > 0:
		found[0] = "nothing was checked"
	case !whole && r.Checked.Workloads == 0:
		found[0] = "no pod was checked"
	case !whole:
		found[0] = "no errors in those"
	}
	if n := r.Count(check.Error); n > 0 {
		found[0] = suggest.Count(n, "error")
	}
	if n := r.Count(check.Warning); n > 0 {
		found = append(found, suggest.Count(n, "warning"))
	}
	if n := r.Count(check.Unverified); n > 0 {
		found = append(found, fmt.Sprintf("%d unverified", n))
	}
	return fmt.Sprintf("%s in %.1fs: %s.", checked, r.Elapsed.Seconds(), strings.Join(found, ", "))
}

// coverage gives "61 of 69 releases, 12 kustomizations". Whole means that all were checked.
func (r *Report) coverage() (text string, whole bool) {
	var parts []string
	whole = true
	for _, noun := range []string{"release", "application", "kustomization", "resource set"} {
		switch count := r.Units[noun]; {
		case count.Checked < count.Total:
			parts, whole = append(parts, fmt.Sprintf("%d of %s", count.Checked, suggest.Count(count.Total, noun))), false
		case count.Total > 0:
			parts = append(parts, suggest.Count(count.Total, noun))
		}
	}
	return strings.Join(parts, ", "), whole
}

// summary is the headline and the notes, safe to print.
func (r *Report) summary() []string {
	lines := append([]string{r.headline()}, r.notes()...)
	for i, line := range lines {
		lines[i] = escape.Line(line)
	}
	return lines
}

// notes say what the run as a whole left out.
func (r *Report) notes() []string {
	notes := slices.Clone(r.Notes)
	if r.Change != nil {
		notes = slices.Insert(notes, 0, r.Change.note())
	}
	if r.Fixing {
		notes = slices.Insert(notes, 0, r.fixedNote())
	}
	if len(r.Environments) > 1 {
		notes = append(notes, fmt.Sprintf("Environments: %s.", suggest.List(r.Environments, 8)))
	}
	for _, g := range r.gaps() {
		if g.WholeRun {
			notes = append(notes, g.note())
		}
	}
	if n := r.Checked.Suppressed; n > 0 {
		notes = append(notes, fmt.Sprintf("Suppressed %s.", suggest.Count(n, "finding")))
	}
	if n := r.Checked.Known; n > 0 {
		notes = append(notes, fmt.Sprintf("The baseline hides %s.", suggest.Count(n, "known finding")))
	}
	if n := r.Checked.Skipped; n > 0 {
		notes = append(notes, fmt.Sprintf("Skipped %s of other tools.", suggest.Count(n, "document")))
	}
	return notes
}

// Consequence says what the user would have seen, as in
// `Deployment shop/web, container "app", would stay in ImagePullBackOff`.
// It is empty for a finding without an object.
func Consequence(f *check.Finding) string {
	if f.Object == nil {
		return ""
	}
	subject := f.Ref().String()
	if f.Fails != nil {
		subject = f.Fails.String()
	}
	if f.Container != "" {
		subject += fmt.Sprintf(", container %q,", f.Container)
	}
	if f.Observed != nil {
		return happened(subject, f)
	}
	verb := "may"
	if f.Severity == check.Error {
		verb = "would"
	}
	if f.Predicts == check.Deleted || f.Predicts == check.Nothing {
		return "" // The message says all, and no pod shows a status.
	}
	outcome, ok := outcomes[f.Predicts]
	if !ok {
		outcome = "stay in " + string(f.Predicts)
	}
	return subject + " " + verb + " " + outcome
}

var outcomes = map[check.Status]string{
	check.Rejected:               "be rejected by the API server",
	check.FailedCreate:           "fail to create its pods (FailedCreate)",
	check.FailedScheduling:       "stay Pending (FailedScheduling)",
	check.ProvisioningFailed:     "stay Pending (ProvisioningFailed)",
	check.FailedMount:            "stay in ContainerCreating (FailedMount)",
	check.FailedCreatePodSandBox: "stay in ContainerCreating (FailedCreatePodSandBox)",
	check.FailedPreStopHook:      "stop without its hook (FailedPreStopHook)",
	check.PodInitializing:        "keep its pod in Init",
	check.PodOSNotSupported:      "be refused by its node (PodOSNotSupported)",
	check.SysctlForbidden:        "be refused by its node (SysctlForbidden)",
	check.RefusedByNode:          "be refused by the node that nodeName binds it to",
	check.OOMKilled:              "be OOMKilled",
	check.Unhealthy:              "fail its probe (Unhealthy)",
	check.Evicted:                "be Evicted",
	check.NodeNotReady:           "be lost with its node (NodeNotReady)",
	check.Unreachable:            "have its traffic dropped (Unreachable)",
	check.RolloutStuck:           "hang when updated (RolloutStuck)",
}
