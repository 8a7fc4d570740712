package create

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const topicQuotas = "quotas"

var quotaExceeded = &check.Rule{
	Name:     "quota-exceeded",
	Stage:    check.StageCreate,
	Traits:   check.BrokenByNeighbours,
	Topic:    topicQuotas,
	Predicts: []check.Status{check.FailedCreate, check.Rejected, check.FailedScheduling, check.RolloutStuck},
	Summary:  "The deploy needs more than a ResourceQuota has left.",
	Doc: "kcheck adds up all replicas, claims and objects of the deploy on top of the quota's current use, less what they replace. " +
		"Pods of Jobs finish, so only one of them has to fit. It is a warning if running Jobs, or pods that are being deleted, hold the room.\n\n" +
		"A Deployment that may take no pod away during an update also needs room for one more. " +
		"Without that room the update hangs. It is an error if this deploy is such an update, and a warning if only a later update would hang.\n\n" +
		"Sidecars that a webhook injects are not counted.",
	YieldsTo: []string{"quota-needs-resources", "limit-range-violation"},
	Check: func(pass *check.Pass) {
		var namespaces []string
		objects, quotas := map[string][]*object.Object{}, map[string]cluster.Listing[*corev1.ResourceQuota]{}
		for _, o := range pass.Scope.Objects {
			listing, listed := quotas[o.Namespace()]
			if !listed && o.Namespace() != "" {
				listing = cluster.List[*corev1.ResourceQuota](pass.Cluster, o.Namespace())
				namespaces, quotas[o.Namespace()] = append(namespaces, o.Namespace()), listing
			}
			if len(listing.Items) > 0 && !o.Partial {
				objects[o.Namespace()] = append(objects[o.Namespace()], o)
			}
		}
		told, workloads := map[string]bool{}, map[*object.Object]*workload.Workload{}
		for w := range creators(pass.Facts) {
			workloads[w.Object] = w
			unread(pass, told, w, "quotas", quotas[w.Namespace()].Unknown)
		}
		blamed := map[*object.Object]check.Severity{}
		for _, namespace := range namespaces {
			asked := demands(pass.Facts, distinct(pass.Cluster, objects[namespace]), workloads)
			pods := sync.OnceValue(func() *livePods { return readPods(pass.Cluster, namespace) })
			for _, quota := range quotas[namespace].Items {
				for _, name := range names(quota.Spec.Hard) {
					l := ledger{pass: pass, quota: quota, name: name, hard: quota.Spec.Hard[name], pods: pods, blamed: blamed}
					l.charge(asked)
				}
			}
		}
	},
}

// distinct drops an object that a later one of the same name replaces.
func distinct(view *cluster.View, objects []*object.Object) []*object.Object {
	return slices.DeleteFunc(objects, func(o *object.Object) bool {
		return o.Value.GetName() != "" && view.WrittenAs(object.Kind{GroupVersionKind: o.GVK}, o.Namespace(), o.Name()) != o.AsWritten()
	})
}
