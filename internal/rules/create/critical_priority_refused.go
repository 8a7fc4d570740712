package create

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/platform"
)

var criticalPriorityRefused = &check.Rule{
	Name:     "critical-priority-refused",
	Stage:    check.StageCreate,
	Predicts: statuses,
	Summary:  "On GKE, a pod has a system priority class in a namespace with no quota for it.",
	Doc: "GKE admits a pod of the class `system-node-critical` or `system-cluster-critical` only where a ResourceQuota is scoped to that class. " +
		"Elsewhere the event says `insufficient quota to match these scopes`. " +
		"This often happens with the charts of monitoring agents and network plug-ins.\n\n" +
		"It is a warning, since the setting is Google's, and kcheck cannot read it.",
	Check: func(pass *check.Pass) {
		for w := range creators(pass.Facts) {
			class := w.Pod.Spec.PriorityClassName
			critical := class == "system-node-critical" || class == "system-cluster-critical"
			if !critical || w.Namespace() == metav1.NamespaceSystem || !platform.GKE(pass.Cluster) {
				continue
			}
			quotas := cluster.List[*corev1.ResourceQuota](pass.Cluster, w.Namespace())
			if quotas.Unknown != nil || slices.ContainsFunc(quotas.Items, func(quota *corev1.ResourceQuota) bool { return scopedTo(quota, class) }) {
				continue
			}
			pass.Report(onPods(w, check.Finding{
				Field: w.Path.Child("priorityClassName"), Doubts: check.DependsOnCluster,
				Message: fmt.Sprintf("GKE refuses pods of the class %s in the namespace %s, which has no ResourceQuota for that class", class, w.Namespace()),
				Help: "use a PriorityClass of your own, or add a ResourceQuota with this spec:\n  hard: {pods: \"1000\"}\n" +
					"  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [" + class + "]}]}",
			}))
		}
	},
}

func scopedTo(quota *corev1.ResourceQuota, class string) bool {
	if quota.Spec.ScopeSelector == nil {
		return slices.Contains(quota.Spec.Scopes, corev1.ResourceQuotaScopePriorityClass)
	}
	return slices.ContainsFunc(quota.Spec.ScopeSelector.MatchExpressions, func(scope corev1.ScopedResourceSelectorRequirement) bool {
		listed := slices.Contains(scope.Values, class)
		return scope.ScopeName == corev1.ResourceQuotaScopePriorityClass && scope.Operator != corev1.ScopeSelectorOpDoesNotExist &&
			listed == (scope.Operator == corev1.ScopeSelectorOpIn)
	})
}
