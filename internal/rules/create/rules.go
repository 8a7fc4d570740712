// Package create predicts pods and claims that admission refuses, although
// the workload that asks for them is accepted.
package create

import (
	"fmt"
	"iter"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Rules lists the rules of this stage.
func Rules() []*check.Rule {
	return []*check.Rule{
		serviceAccountNotFound, secretNotMountable, priorityClassNotFound, runtimeClassNotFound, classConflict,
		podSecurityViolation, limitRangeViolation, quotaNeedsResources, quotaExceeded,
		policyViolation, sccViolation, criticalPriorityRefused, workloadNotFound, serverRefusesPod,
	}
}

// An object that is applied directly is refused directly.
var statuses = []check.Status{check.FailedCreate, check.Rejected}

// creators yields the workloads whose pods have admission before them. A Pod
// that exists has passed it, and so has one that the API server has validated.
func creators(facts *check.Facts) iter.Seq[*workload.Workload] {
	return func(yield func(*workload.Workload) bool) {
		for _, w := range facts.Workloads {
			if w.IsPod() && (w.Object.Validated || w.Before != nil && !w.Recreated) {
				continue
			}
			if !yield(w) {
				return
			}
		}
	}
}

// onPods addresses a finding about a workload's pods.
func onPods(w *workload.Workload, finding check.Finding) check.Finding {
	finding.Object = w.Object
	if w.IsPod() {
		finding.Predicts = check.Rejected
	}
	return finding
}

// raced lowers a finding whose object is applied before the new policy that
// refuses it, and so may slip through once.
func raced(facts *check.Facts, finding *check.Finding, policy object.Value) {
	kind, _ := object.Builtin(object.Of(policy).GVK)
	written := facts.Cluster.WrittenAs(kind, policy.GetNamespace(), policy.GetName())
	if finding.Object.GVK.Kind == "CronJob" || !apply.WrittenAfter(written, finding.Object) {
		return
	}
	if live, _ := facts.Cluster.Before(kind, policy.GetNamespace(), policy.GetName()); live == nil {
		finding.Doubt(check.DependsOnOrder,
			fmt.Sprintf("The %s stands later in the file, so the first apply may get past it. What is created later does not.", kind.Kind))
	}
}
