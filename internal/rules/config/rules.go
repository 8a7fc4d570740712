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
	return []*check.Rule{secretNotFound, configMapNotFound, keyNotFound, appliedTooLate, subPathVariableUnset, containerNotFound}
}

var statuses = []check.Status{check.CreateContainerConfigError, check.FailedMount}

var verdicts = check.NewAnalysis(func(facts *check.Facts) check.Verdicts {
	j := &judge{Facts: facts, verdicts: check.Verdicts{}, reported: map[subject]bool{}, writes: map[write]*workload.Workload{}}
	for _, w := range facts.Workloads {
		clear(j.reported)
		for ref := range references(w) {
			j.reference(ref)
		}
		j.lateAdmission(w)
	}
	return j.verdicts
})

func reportVerdicts(pass *check.Pass) { verdicts.Of(pass.Facts).Report(pass) }

type subject struct{ kind, name, key string }

type judge struct {
	*check.Facts
	verdicts check.Verdicts
	// reported are the objects and keys that the current workload is told of.
	reported map[subject]bool
	writes   map[write]*workload.Workload
}

func (j *judge) reference(ref reference) {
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
	case j.orphanedToken(ref, found), j.removedByHelm(ref):
	case expected.Unfulfilled(j.Cluster, found):
		j.notProduced(ref, found.Producer)
	default:
		if finding, late := ref.TooLate(j.Facts); late {
			j.add(nameAppliedTooLate, ref, "", finding)
		}
		for _, key := range ref.keys {
			j.key(ref, key, found, unknown)
		}
	}
}

// add files the first finding about each object or key of a workload.
func (j *judge) add(rule string, ref reference, key string, finding check.Finding) {
	about := subject{ref.Kind.Kind, ref.Name, key}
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
	j.verdicts.Add(rule, finding)
}
