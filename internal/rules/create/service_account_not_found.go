package create

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
)

var serviceAccountNotFound = &check.Rule{
	Name:     "service-account-not-found",
	Stage:    check.StageCreate,
	Traits:   check.BrokenByNeighbours,
	Topic:    "ServiceAccounts",
	Predicts: statuses,
	Summary:  "A pod names a ServiceAccount that does not exist in its namespace.",
	Doc: "The workload is accepted, but no pod appears. Only `kubectl get events` says why. The account `default` appears in every namespace by itself.\n\n" +
		"With no cluster to ask, an account that is not among the manifests is unverified.",
	YieldsTo: []string{"invalid-name"},
	Check: func(pass *check.Pass) {
		for w := range creators(pass.Facts) {
			if !w.Account.Present() && w.Pod.Spec.ServiceAccountName != "default" && !expected.Homeless(pass.Cluster, w.Object) {
				need := needs.Account(w)
				require(pass, need, fmt.Sprintf("add it to the deploy, or create it:\n  kubectl -n %s create serviceaccount %s", w.Namespace(), need.Name))
			}
		}
	},
}

// require reports a needed object that is not there.
func require(pass *check.Pass, need needs.Need, remedy string) {
	if need.Name == "" {
		return
	}
	found, unknown := need.Find(pass.Facts)
	if found != nil {
		return
	}
	finding := need.Missing(pass.Facts, unknown, remedy)
	if unknown == nil && finding.Fix == nil {
		if maker := need.LikelyMaker(pass.Facts); maker != nil {
			finding.Doubt(check.MayBeSupplied, fmt.Sprintf("It works if the operator of %s makes it.", maker.Ref()))
		}
	}
	pass.Report(onPods(need.Workload, finding))
}
