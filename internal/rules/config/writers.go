package config

import (
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var writers = check.NewAnalysis(func(facts *check.Facts) *expected.Writers {
	bindings := slices.Concat(facts.Cluster.Written(object.KindOf[*rbacv1.RoleBinding](), ""),
		facts.Cluster.Written(object.KindOf[*rbacv1.ClusterRoleBinding](), ""))
	return expected.NewWriters(facts.Cluster, facts.Workloads, bindings)
})

// jobsAround holds the Jobs of other units with rights in one namespace. Most clusters have some
// controller that may write anything, which says nothing about one object.
func jobsAround(facts *check.Facts) *expected.Writers {
	type key struct{ target *cluster.Target }
	return object.Shared(facts.Scope.Environment, key{facts.Cluster.Target}, func(objects []*object.Object) *expected.Writers {
		jobs := slices.DeleteFunc(slices.Clone(facts.WorkloadsAround()), func(w *workload.Workload) bool { return w.Object.GVK.Group != "batch" })
		bindings := slices.DeleteFunc(slices.Clone(objects), func(o *object.Object) bool { return o.GVK.Kind != "RoleBinding" })
		return expected.NewWriters(facts.Cluster, jobs, bindings)
	})
}

// write is the making or changing of one object.
type write struct {
	object.Ref
	create bool
}

// writer finds a pod of the deploy that may create or change the object in time.
func (j *referenceWalk) writer(ref reference, create bool) *workload.Workload {
	about := write{object.Ref{Kind: ref.Kind.Kind, Namespace: ref.Namespace(), Name: ref.Name}, create}
	found, known := j.writes[about]
	if !known {
		verbs := []string{"update", "patch"}
		if create {
			verbs = []string{"create"}
		}
		runs := func(w *workload.Workload) bool { return !j.waits(w, about) }
		if found = writers.Of(j.Facts).Find(ref.Kind, about.Namespace, ref.Name, verbs, runs); found == nil {
			found = jobsAround(j.Facts).Find(ref.Kind, about.Namespace, ref.Name, verbs, runs)
		}
		j.writes[about] = found
	}
	return found
}

// waits reports whether no container of the pod can start before the write.
// Volumes hold up the whole pod, and variables only their own container.
func (j *referenceWalk) waits(w *workload.Workload, about write) bool {
	if w.Namespace() != about.Namespace {
		return false
	}
	for ref := range references(w) {
		if ref.optional || ref.Kind.Kind != about.Kind || ref.Name != about.Name ||
			ref.container != nil && ref.container.Container != w.Containers[0].Container {
			continue
		}
		if about.create {
			return true
		}
		found, _ := ref.Find(j.Facts)
		for _, k := range ref.keys {
			if found == nil || k.subPath {
				continue
			}
			if has, _ := hasKey(found, k.name); !has {
				return true
			}
		}
	}
	return false
}

// mayBeWritten lowers an error whose cause the maker may remove at run time.
// A near miss still looks like a mistake.
func (j *referenceWalk) mayBeWritten(finding *check.Finding, maker *object.Object) {
	switch {
	case maker == nil:
	case finding.Fix != nil:
		finding.Doubts |= check.MayBeSupplied
		finding.Help += fmt.Sprintf(" It works only if %s writes it at run time.", maker.Ref())
	default:
		finding.Help = ""
		finding.Message += fmt.Sprintf(" yet, but %s may write it", maker.Ref())
		finding.Absent = nil
		finding.Unknown = &cluster.Unknown{
			Cause:  "the deploy may write it at run time",
			Remedy: "if the deploy does write this object, list it under " + j.Settings.Name(check.SettingExisting),
		}
	}
}
