// Package apply predicts what kubectl and the API server refuse.
package apply

import (
	"iter"
	"runtime"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Rules lists the rules of this stage.
func Rules() []*check.Rule {
	return []*check.Rule{
		invalidManifest, unknownField, wrongType, notRendered, apiNotServed, customResourceInvalid, namespaceNotFound,
		invalidName, invalidLabel, invalidPort, invalidSchedule, invalidValue, missingField, duplicateEntry, conflictingFields,
		selectorMismatch, mountWithoutVolume, requestOverLimit, nodePortUnavailable, immutableField,
		fieldConflict, patchFails, notInRelease, releasePending, definitionTooLate, serverRefuses,
	}
}

// sent gives the objects that are yet to meet the API server's checks.
func sent(facts *check.Facts) []*object.Object {
	return slices.DeleteFunc(slices.Clone(facts.Scope.Objects), func(o *object.Object) bool { return o.Validated })
}

// updates yields the changes to the objects that the cluster has already.
func updates(facts *check.Facts) iter.Seq[cluster.Change] {
	return func(yield func(cluster.Change) bool) {
		if !facts.Cluster.Target.ShowsDeployed() {
			return
		}
		for _, o := range sent(facts) {
			if change := facts.Cluster.Change(o); change.Action == apply.Update && !o.LocalConfig() && !yield(change) {
				return
			}
		}
	}
}

// eachObject runs work that may wait for the cluster.
func eachObject[T any](facts *check.Facts, objects []*object.Object, work func(*object.Object) T) []T {
	const waitingOnCluster = 16
	if facts.Cluster.Target.Origin == cluster.Live {
		return parallel.Map(objects, waitingOnCluster, work)
	}
	return parallel.Map(objects, runtime.GOMAXPROCS(0), work)
}
