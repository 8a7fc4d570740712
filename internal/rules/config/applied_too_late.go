package config

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
)

const nameAppliedTooLate = "applied-too-late"

var appliedTooLate = &check.Rule{
	Name:     nameAppliedTooLate,
	Stage:    check.StageConfig,
	Topic:    topic,
	Predicts: []check.Status{check.CreateContainerConfigError, check.FailedMount, check.FailedCreate, check.Rejected},
	Summary:  "A hook, an early sync wave or a bare Pod needs an object that is only applied after it.",
	Doc: "Helm waits for its `pre-install` hooks before it applies anything else, and Argo CD waits for each phase and wave. " +
		"So the first install hangs, although an upgrade works. " +
		"The same holds for a Flux Kustomization or HelmRelease whose `dependsOn` leads to the one that needs its object. " +
		"kubectl keeps the order of a file, and a bare Pod is refused if its account or class stands below it.\n\n" +
		"This is an error where the cluster does not hold the object yet, and a warning with no cluster to ask. " +
		"Make the object a hook too, with a lower weight, or move it to an earlier wave.",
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
