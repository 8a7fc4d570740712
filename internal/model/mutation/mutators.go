// Package mutation says what may change a pod, or another object, after kcheck has seen it.
package mutation

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/request"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

// Mutator is a webhook or a policy that may change an object as it is admitted.
type Mutator struct {
	// What is such as "mutating webhook". Configuration is set only for a webhook.
	What, Configuration, Name string
}

// injectors are parts of the names of widespread webhooks that add sidecars,
// tokens or variables, and leave a container's resources and rights alone.
var injectors = []string{
	"pod-identity", "vpc-resource", "vpc.k8s.aws", "elbv2.k8s.aws", "istio", "linkerd", "vault.hashicorp.com", "azure-workload-identity",
	"datadog", "opentelemetry", "dapr", "consul", "cloudwatch", "gcp-auth",
}

func (m Mutator) onlyInjects() bool {
	return m.Configuration != "" && slices.ContainsFunc(injectors, func(part string) bool { return strings.Contains(m.Configuration+" "+m.Name, part) })
}

// Reaching lists the mutators that see a pod with these labels when it is created.
func Reaching(view *cluster.View, namespace string, podLabels labels.Set) ([]Mutator, *cluster.Unknown) {
	return reaching(view, podRequest(namespace, podLabels))
}

func podRequest(namespace string, podLabels labels.Set) *request.Request {
	return request.For(object.KindOf[*corev1.Pod](), &metav1.ObjectMeta{Namespace: namespace, Labels: podLabels}, false)
}

// MayMend says, in a sentence, what may add to the request's object before it is validated.
func MayMend(view *cluster.View, r *request.Request) string {
	mutators, unknown := reaching(view, r)
	for _, m := range mutators {
		if !m.onlyInjects() || r.Kind.Kind != "Pod" {
			return fmt.Sprintf("The %s %q may add what is missing.", m.What, m.Name)
		}
	}
	// With no cluster there is no sign. With one whose webhooks cannot be read, there may be any.
	if unknown != nil && !unknown.WholeRun {
		return "A mutating webhook may add what is missing."
	}
	return ""
}

// mayMendPods also asks what changes the workload itself, and so its template.
func mayMendPods(view *cluster.View, w *workload.Workload) string {
	sentence := MayMend(view, podRequest(w.Namespace(), w.Pod.Labels))
	if kind, builtin := object.Builtin(w.Object.GVK); sentence == "" && builtin && !w.IsPod() && !w.Object.Validated {
		return MayMend(view, request.For(kind, w.Object.Value, w.Before != nil))
	}
	return sentence
}

func reaching(view *cluster.View, r *request.Request) (mutators []Mutator, _ *cluster.Unknown) {
	configurations := cluster.List[*admissionv1.MutatingWebhookConfiguration](view, "")
	for _, configuration := range configurations.Items {
		for i := range configuration.Webhooks {
			hook := &configuration.Webhooks[i]
			criteria := request.Hook{
				Rules: hook.Rules, MatchPolicy: hook.MatchPolicy, NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector,
			}
			if r.MayReach(view, criteria) {
				mutators = append(mutators, Mutator{"mutating webhook", configuration.Name, hook.Name})
			}
		}
	}
	for _, bound := range boundPolicies(view) {
		if r.Matches(view, bound.constraints).Selected && r.Matches(view, bound.resources).Selected {
			mutators = append(mutators, Mutator{What: "MutatingAdmissionPolicy", Name: bound.name})
		}
	}
	for _, policy := range enginePolicies(view) {
		if policy.MayChange(view, r) {
			mutators = append(mutators, Mutator{What: policy.Engine + " policy", Name: policy.Object.Name()})
		}
	}
	return mutators, configurations.Unknown
}

type boundPolicy struct {
	name                   string
	constraints, resources *admissionv1.MatchResources
}

// boundPolicies lists the MutatingAdmissionPolicies that have a binding. They are rare, so
// that those which cannot be read are no sign of anything.
func boundPolicies(view *cluster.View) []boundPolicy {
	policies, bindings := object.MutatingPolicies, object.MutatingPolicyBindings
	if apis.MutatingPolicies.NotIn(view.Target.Minor) {
		policies.Version, bindings.Version = "v1beta1", "v1beta1"
	}
	type key struct{}
	return cluster.Derive(view, key{}, []object.Kind{policies, bindings}, func() (all []boundPolicy, _ bool) {
		listed := cluster.ListKind[*unstructured.Unstructured](view, bindings, "")
		for _, binding := range listed.Items {
			var bound boundPolicy
			workload.Decode(binding, "spec.policyName", &bound.name)
			workload.Decode(binding, "spec.matchResources", &bound.resources)
			for _, policy := range cluster.ListKind[*unstructured.Unstructured](view, policies, "").Items {
				if policy.GetName() == bound.name && workload.Decode(policy, "spec.matchConstraints", &bound.constraints) {
					all = append(all, bound)
				}
			}
		}
		return all, listed.Unknown == nil
	})
}

var engineKinds = []string{
	"ClusterPolicy.kyverno.io", "Policy.kyverno.io", "MutatingPolicy.policies.kyverno.io", "Assign.mutations.gatekeeper.sh",
	"AssignMetadata.mutations.gatekeeper.sh", "AssignImage.mutations.gatekeeper.sh", "ModifySet.mutations.gatekeeper.sh",
}

// enginePolicies lists those of the deploy. Those in a cluster show as their engine's webhook.
func enginePolicies(view *cluster.View) []*request.EnginePolicy {
	var kinds []object.Kind
	for _, name := range engineKinds {
		kinds = append(kinds, object.Kind{GroupVersionKind: schema.ParseGroupKind(name).WithVersion("v1")})
	}
	type key struct{}
	return cluster.Derive(view, key{}, kinds, func() (all []*request.EnginePolicy, _ bool) {
		for _, kind := range kinds {
			for _, o := range view.AllPlanned(kind, "") {
				all = append(all, request.ReadEnginePolicy(o))
			}
		}
		return all, true
	})
}
