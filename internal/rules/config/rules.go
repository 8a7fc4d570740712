// Package config predicts pods that wait for a Secret, a ConfigMap or one of
// their keys.
package config

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

const topic = "Secrets and ConfigMaps"

// Rules lists the rules of this stage.
func Rules() []*check.Rule {
	return []*check.Rule{
		secretNotFound, configMapNotFound, keyNotFound, appliedTooLate, subPathVariableUnset, containerNotFound,
		jsonFileMalformed, bindingMissesAccount, valueNotRead,
	}
}

var statuses = []check.Status{check.CreateContainerConfigError, check.FailedMount}

var verdicts = check.NewAnalysis(func(facts *check.Facts) check.Verdicts {
	j := &referenceWalk{Facts: facts, verdicts: check.Verdicts{}, reported: map[referent]bool{}, writes: map[write]*workload.Workload{}}
	steps := []check.Step[*workload.Workload]{
		{Rule: nameSecretNotFound, Judge: check.Always(j.references)},
		{Rule: nameAppliedTooLate, Judge: check.Always(j.lateAdmission)},
	}
	for _, w := range facts.Workloads {
		j.verdicts.AddAll(check.RunSteps(facts, steps, w))
	}
	return j.verdicts
})

func reportVerdicts(pass *check.Pass) { verdicts.Of(pass.Facts).Report(pass) }

type referent struct{ kind, name, key string }

type referenceWalk struct {
	*check.Facts
	verdicts check.Verdicts
	// reported are the objects and keys that the current workload is told of.
	reported map[referent]bool
	writes   map[write]*workload.Workload
}

func (j *referenceWalk) references(w *workload.Workload) {
	clear(j.reported)
	for ref := range references(w) {
		j.reference(ref)
	}
}

func (j *referenceWalk) reference(ref reference) {
	if ref.Name == "" || ref.optional {
		return
	}
	found, unknown := ref.Find(j.Facts)
	if found == nil && ref.Kind.Kind == "ConfigMap" {
		if found = expected.InEveryNamespace(ref.Name); found != nil {
			unknown = nil
		}
	}
	switch {
	case found == nil:
		j.notFound(ref, unknown)
	case j.orphanedToken(ref, found):
	case expected.Unfulfilled(j.Cluster, found):
		j.notProduced(ref, found.Producer)
	default:
		if finding, late := ref.TooLate(j.Facts); late {
			j.add(nameAppliedTooLate, ref, "", finding)
		}
		for _, key := range ref.keys {
			j.key(ref, key, found, unknown)
			j.keyBeforeUpgrade(ref, key, found)
		}
	}
}

// add files the first finding about each object or key of a workload.
func (j *referenceWalk) add(rule string, ref reference, key string, finding check.Finding) {
	about := referent{ref.Kind.Kind, ref.Name, key}
	if j.reported[about] {
		return
	}
	j.reported[about] = true
	finding.Object = ref.Workload.Object
	if finding.Predicts == "" {
		finding.Predicts = check.FailedMount
	}
	if ref.container != nil {
		finding.Predicts, finding.Container = check.CreateContainerConfigError, ref.container.Name
	}
	if ref.byOperator {
		finding.Doubt(check.NotFatal, "Pods may run without it, while some work of the operator fails.")
	}
	j.verdicts.Add(rule, finding)
}
