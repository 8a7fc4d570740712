package config

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const nameAppliedTooLate = "applied-too-late"

var appliedTooLate = &check.Rule{
	Name:     nameAppliedTooLate,
	Stage:    check.StageConfig,
	Topic:    topic,
	Predicts: []check.Status{check.CreateContainerConfigError, check.FailedMount, check.FailedCreate, check.Rejected},
	Summary:  "A hook, an early sync wave or a bare Pod needs an object that is only applied after it.",
	Doc: "Helm waits for its `pre-install` hooks before it applies anything else, and Argo CD waits for each phase and wave. So the first install hangs, " +
		"although an upgrade works. The same holds for a Flux Kustomization or HelmRelease whose `dependsOn` leads to the one that needs its object. " +
		"kubectl applies a file from top to bottom, so a Pod that is written directly is refused if its ServiceAccount or class comes later in the file.\n\n" +
		"This is an error where the cluster does not hold the object yet, and a warning with no cluster to ask. Make the object a hook too, " +
		"with a lower weight, or move it to an earlier wave.",
	Check: reportVerdicts,
}

// lateAdmission judges the objects without which the pod is not even created.
func (j *referenceWalk) lateAdmission(w *workload.Workload) {
	for _, need := range []needs.Need{needs.Account(w), needs.PriorityClass(w), needs.RuntimeClass(w)} {
		if need.Name == "" {
			continue
		}
		finding, late := need.TooLate(j.Facts)
		if !late {
			finding, late = need.AfterPod(j.Facts)
		}
		if finding.Predicts = check.FailedCreate; w.IsPod() {
			finding.Predicts = check.Rejected
		}
		if late {
			j.verdicts.Add(nameAppliedTooLate, finding)
		}
	}
}

// madeByLateHook rewords the finding for an absent object whose only likely maker runs after the workload is ready.
func (j *referenceWalk) madeByLateHook(ref reference, maker *workload.Workload, finding *check.Finding) bool {
	unit := j.Cluster.Unit()
	user, making := unit.StepOf(ref.Workload.Object), unit.StepOf(maker.Object)
	if !making.Hook() || !user.Precedes(making) && !user.PrecedesIfTold(making) || ref.Workload.Object.GVK.Kind == "CronJob" {
		return false
	}
	finding.Message = fmt.Sprintf("%s does not exist, and %s, which may make it, runs too late: %s", ref.Need, maker.Object.Ref(), making)
	finding.Help, finding.Fix, finding.Absent = "run that hook before the install, with its ServiceAccount and roles as earlier hooks", nil, nil
	finding.Doubts |= check.Inferred
	if user.PrecedesIfTold(making) {
		finding.Help += "\n" + needs.WorksWithoutWait
	}
	return true
}

// keyBeforeUpgrade reports a key that the upgrade adds only after the hook that reads it has run.
func (j *referenceWalk) keyBeforeUpgrade(ref reference, k key, found *object.Object) {
	unit, kind := j.Cluster.Unit(), ref.Workload.Object.GVK.Kind
	if kind != "Job" && kind != "Pod" || k.subPath || found.Written == nil || !unit.StepOf(ref.Workload.Object).BeforeUpgrade() || unit.StepOf(found).Hook() {
		return
	}
	before := j.Cluster.Change(found).Before
	had, binary := hasKey(before, k.name)
	ownUnit := j.Cluster.WrittenAs(ref.Kind, ref.Namespace(), ref.Name) != nil
	if had || binary || !ownUnit || unit.Tool == apply.AnyTool || before.Withheld == object.KeysWithheld || needs.Placeholder(j.Facts, k.name) {
		return
	}
	j.add(nameAppliedTooLate, ref, k.name, check.Finding{
		Field:   k.field,
		Message: fmt.Sprintf("this hook runs before the upgrade adds the key %q to %s", k.name, ref.Need),
		Help:    fmt.Sprintf("add the key in one deploy and use it in the next, or give the hook a %s of its own that is an earlier hook", ref.Kind.Kind),
	})
}
