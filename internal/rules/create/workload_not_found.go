package create

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var workloadNotFound = &check.Rule{
	Name:     "workload-not-found",
	Stage:    check.StageCreate,
	Topic:    "custom resources",
	Predicts: []check.Status{check.FailedCreate},
	Summary:  "A Rollout takes its pod template from a Deployment that does not exist.",
	Doc: "Argo Rollouts marks such a Rollout as `InvalidSpec`, and makes no pods.\n\n" +
		"If the Deployment exists and has no replicas of its own, kcheck checks its template with the replicas of the Rollout.",
	Check: func(pass *check.Pass) {
		for o, resource := range check.Each[*unstructured.Unstructured](pass.Facts) {
			if o.GVK.GroupKind() == workload.Rollouts.GroupKind() {
				need := needs.Need{
					Workload: &workload.Workload{Object: o}, Kind: object.KindOf[*appsv1.Deployment](),
					Name: workload.Borrowed(resource), Field: "spec.workloadRef.name",
				}
				require(pass, need, "add it to the deploy, or give the Rollout a template of its own")
			}
		}
	},
}
