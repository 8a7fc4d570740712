package config

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
)

// removedByHelm reports an object or key that is there now, and that the upgrade
// takes away. It is a warning, since a chart may look it up and write it again.
func (j *referenceWalk) removedByHelm(ref reference) bool {
	if j.Scope.Release == nil {
		return false
	}
	live, _ := j.Cluster.Before(ref.Kind, ref.Workload.Namespace(), ref.Name)
	if live == nil || !expected.OfRelease(j.Scope, live.Value) {
		return false
	}
	if expected.Deleted(j.Cluster, j.Scope, ref.Kind, live.Value) {
		rule := nameSecretNotFound
		if ref.Kind.Kind == "ConfigMap" {
			rule = nameConfigMapNotFound
		}
		j.add(rule, ref, "", check.Finding{
			Doubts: check.MayBeSupplied, Field: ref.Field, Message: fmt.Sprintf("the chart no longer has %s, so the upgrade deletes it", ref.Need),
			Help: "put it back, or use another",
		})
		return true
	}
	written := j.Cluster.WrittenAs(ref.Kind, ref.Workload.Namespace(), ref.Name)
	if written == nil || written.Partial || written.Producer != nil {
		return false
	}
	for _, k := range ref.keys {
		if has, binary := hasKey(written, k.name); !has && !binary && expected.HelmWrote(live, k.name) {
			j.add(nameKeyNotFound, ref, k.name, check.Finding{
				Doubts: check.MayBeSupplied, Field: k.field, Message: fmt.Sprintf("the chart no longer has the key %q in %s, so the upgrade removes it", k.name, ref.Need),
				Help: "put it back, or use another key",
			})
		}
	}
	return false
}
