// Package mutation says what may change a pod after kcheck has seen it.
package mutation

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/cluster"
)

// Webhook names a mutating webhook.
type Webhook struct{ Configuration, Name string }

// Reaching lists the webhooks that see a pod with these labels when it is created.
func Reaching(view *cluster.View, namespace string, podLabels labels.Set) ([]Webhook, *cluster.Unknown) {
	namespaceLabels := labels.Set{corev1.LabelMetadataName: namespace}
	if found := cluster.Get[*corev1.Namespace](view, "", namespace); found.Present() {
		namespaceLabels = labels.Merge(found.Value.Labels, namespaceLabels)
	}
	var hooks []Webhook
	configurations := cluster.List[*admissionv1.MutatingWebhookConfiguration](view, "")
	for _, configuration := range configurations.Items {
		for i := range configuration.Webhooks {
			hook := &configuration.Webhooks[i]
			if slices.ContainsFunc(hook.Rules, createsPods) && selects(hook.NamespaceSelector, namespaceLabels) && selects(hook.ObjectSelector, podLabels) {
				hooks = append(hooks, Webhook{configuration.Name, hook.Name})
			}
		}
	}
	return hooks, configurations.Unknown
}

func createsPods(rule admissionv1.RuleWithOperations) bool {
	return hasAny(rule.Operations, admissionv1.Create, admissionv1.OperationAll) && hasAny(rule.APIGroups, "", "*") && hasAny(rule.Resources, "pods", "*", "*/*")
}

func hasAny[T comparable](items []T, wanted ...T) bool {
	return slices.ContainsFunc(items, func(item T) bool { return slices.Contains(wanted, item) })
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}
