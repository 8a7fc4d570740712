package needs

import (
	"cmp"
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
)

// WorksWithoutWait explains the doubt about what a hook makes after an install.
const WorksWithoutWait = "It works unless Helm runs with --wait or --atomic, which hold the hook back until the pods are ready."

// TooLate reports an object that the deploy applies only once the workload has
// finished or is healthy, which it never is without it.
func (n Need) TooLate(facts *check.Facts) (check.Finding, bool) {
	written := facts.Cluster.WrittenAs(n.Kind, n.Namespace(), n.Name)
	if written == nil {
		return n.inLaterUnit(facts)
	}
	if written.Declared {
		return check.Finding{}, false
	}
	unit := facts.Cluster.Unit()
	applied, kind := cmp.Or(written.Producer, written), n.Workload.Object.GVK.Kind
	user, needed := unit.StepOf(n.Workload.Object), unit.StepOf(applied)
	byName := user.ByName(needed) && n.Workload.Object.Name() < applied.Name()
	// Nothing waits for the pods of a CronJob, and of hooks only Jobs and Pods count.
	if !user.Precedes(needed) && !byName && !user.PrecedesIfTold(needed) || kind == "CronJob" || user.Hook() && kind != "Job" && kind != "Pod" {
		return check.Finding{}, false
	}
	finding := check.Finding{
		Message: fmt.Sprintf("%s comes too late for a first install: it is applied %s, and this %s %s", n, needed, kind, user),
		Help:    fmt.Sprintf("apply it earlier, with these annotations on the %s:\n%s", applied.GVK.Kind, user.Earlier()),
	}
	if !user.Hook() && needed.Hook() {
		finding.Help = fmt.Sprintf("make the %s an ordinary object, by removing its hook annotations", applied.GVK.Kind)
	}
	finding, late := n.unlessLive(facts, finding)
	if user.PrecedesIfTold(needed) {
		finding.Doubt(check.DependsOnOrder, WorksWithoutWait)
	}
	if byName {
		finding.Doubts |= check.DependsOnOrder // Argo CD, given the same chart, goes by kind.
		finding.Message += ", and Helm runs hooks of one weight in the order of their names"
	}
	return finding, late
}

// inLaterUnit reports an object of a unit that waits for the workload's own.
func (n Need) inLaterUnit(facts *check.Facts) (check.Finding, bool) {
	environment, workload := facts.Scope.Environment, n.Workload.Object
	early, late := environment.UnitOf(workload.AsWritten()), environment.UnitOf(facts.Cluster.Planned(n.Kind, n.Namespace(), n.Name))
	if workload.GVK.Kind == "CronJob" || !environment.HoldsBack(early, late) {
		return check.Finding{}, false
	}
	return n.unlessLive(facts, check.Finding{
		Message: fmt.Sprintf("%s comes too late for a first install: %s applies it, but only once this %s is ready", n, late.Name, workload.GVK.Kind),
		Help:    fmt.Sprintf("move the %s to a unit that comes earlier, or turn the order of the two units round", n.Kind.Kind),
	})
}

// AfterPod reports an object that kubectl applies after the bare Pod that
// cannot be created without it. No controller tries that Pod again.
func (n Need) AfterPod(facts *check.Facts) (check.Finding, bool) {
	if !n.Workload.IsPod() || !apply.WrittenAfter(facts.Cluster.WrittenAs(n.Kind, n.Namespace(), n.Name), n.Workload.Object) {
		return check.Finding{}, false
	}
	return n.unlessLive(facts, check.Finding{
		Message: fmt.Sprintf("%s stands after this Pod in the file, so the first apply refuses the Pod", n),
		Help:    fmt.Sprintf("move the %s above the Pod", n.Kind.Kind),
	})
}

func (n Need) unlessLive(facts *check.Facts, finding check.Finding) (check.Finding, bool) {
	live, unknown := facts.Cluster.Before(n.Kind, n.Namespace(), n.Name)
	finding.Object, finding.Field = n.Workload.Object, n.Field
	if unknown != nil {
		finding.Doubts |= check.MayBeSupplied
		finding.Help = "this works only where an earlier install has left it. To be safe, " + finding.Help
	}
	return finding, live == nil
}
