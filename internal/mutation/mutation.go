// Package mutation looks for webhooks that change pods after kcheck has seen them.
package mutation

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/workload"
)

// injectors are parts of the names of widespread webhooks that add sidecars,
// tokens or variables, and leave a container's resources and rights alone.
var injectors = []string{
	"pod-identity", "vpc-resource", "vpc.k8s.aws", "elbv2.k8s.aws", "istio", "linkerd", "vault.hashicorp.com", "azure-workload-identity",
	"datadog", "opentelemetry", "dapr", "consul", "cloudwatch", "gcp-auth",
}

// MayAdd says, in a sentence, which webhook may add to the pod's resources or
// rights. It is empty if there is no sign of one.
func MayAdd(facts *check.Facts, w *workload.Workload) string {
	namespaceLabels := labels.Set{corev1.LabelMetadataName: w.Namespace()}
	if namespace := cluster.Get[*corev1.Namespace](facts.Cluster, "", w.Namespace()); namespace.Present() {
		namespaceLabels = labels.Merge(namespace.Value.Labels, namespaceLabels)
	}
	configurations := cluster.List[*admissionv1.MutatingWebhookConfiguration](facts.Cluster, "")
	for _, configuration := range configurations.Items {
		for i := range configuration.Webhooks {
			hook := &configuration.Webhooks[i]
			names := configuration.Name + " " + hook.Name
			if slices.ContainsFunc(hook.Rules, createsPods) && selects(hook.NamespaceSelector, namespaceLabels) && selects(hook.ObjectSelector, w.Pod.Labels) &&
				!slices.ContainsFunc(injectors, func(part string) bool { return strings.Contains(names, part) }) {
				return fmt.Sprintf("The mutating webhook %q may add what is missing.", hook.Name)
			}
		}
	}
	// A refusal by kcheck would keep such a webhook from ever seeing the pod.
	if facts.Settings.Final && configurations.Unknown != nil {
		return "A mutating webhook may add what is missing."
	}
	return ""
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
