// Package policy evaluates ValidatingAdmissionPolicies: on an object as the API server will
// see it, and on the objects that controllers will make from it.
package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	plugin "k8s.io/apiserver/pkg/admission/plugin/cel"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/request"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Bound is a policy with one of its bindings.
type Bound struct {
	Policy  *admissionv1.ValidatingAdmissionPolicy
	Binding *admissionv1.ValidatingAdmissionPolicyBinding

	program func() *program
}

// Set is the policies that will be in force.
type Set struct {
	Bound []*Bound
	// Unknown is set if those of the cluster could not be read.
	Unknown *cluster.Unknown
}

// The kinds of a policy and a binding.
var (
	PolicyKind  = object.KindOf[*admissionv1.ValidatingAdmissionPolicy]
	BindingKind = object.KindOf[*admissionv1.ValidatingAdmissionPolicyBinding]
)

// InForce pairs the policies and bindings of the deploy and the cluster. A policy is compiled when it first matches.
func InForce(view *cluster.View) Set {
	type key struct{}
	return cluster.Derive(view, key{}, []object.Kind{PolicyKind(), BindingKind()}, func() (Set, bool) {
		bindings := cluster.List[*admissionv1.ValidatingAdmissionPolicyBinding](view, "")
		set := Set{Unknown: bindings.Unknown}
		if len(bindings.Items) == 0 {
			// An older snapshot holds no policies, and may still tell that its cluster has none.
			if set.Unknown != nil && view.Target.Origin == cluster.Snapshot {
				_, served, unknown := expected.Served(view, BindingKind().GroupVersionKind)
				if !served && unknown == nil {
					set.Unknown = nil
				}
			}
			return set, set.Unknown == nil
		}
		policies := cluster.List[*admissionv1.ValidatingAdmissionPolicy](view, "")
		set.Unknown = cmp.Or(set.Unknown, policies.Unknown)
		byPolicy := map[string][]*admissionv1.ValidatingAdmissionPolicyBinding{}
		for _, binding := range bindings.Items {
			byPolicy[binding.Spec.PolicyName] = append(byPolicy[binding.Spec.PolicyName], binding)
		}
		for _, policy := range policies.Items {
			compiled := sync.OnceValue(func() *program { return compile(policy) })
			for _, binding := range byPolicy[policy.Name] {
				if policy.Spec.MatchConstraints != nil {
					set.Bound = append(set.Bound, &Bound{policy, binding, compiled})
				}
			}
		}
		slices.SortFunc(set.Bound, func(a, b *Bound) int { return strings.Compare(a.Binding.Name, b.Binding.Name) })
		return set, set.Unknown == nil
	})
}

// Objection is a policy's word against a request.
type Objection struct {
	*Bound
	// Denies is false if the binding only warns.
	Denies bool
	// Message is the policy's own, if it has one, and Expression is what does not hold.
	Message, Expression string
	// Error is why the expression has no result, if so.
	Error string
	// Field is the field of the request's object that settled it.
	Field object.Path
	// Absent is a parameter that is missing.
	Absent *object.Ref
	// Unknown is set if kcheck cannot tell whether the policy objects.
	Unknown *cluster.Unknown
}

// Judge lists the objections to an attempt.
func (s Set) Judge(facts *check.Facts, attempt *Attempt) (objections []Objection) {
	// No policy can lock its owner out of policies.
	if attempt.Kind.Group == admissionv1.GroupName && strings.Contains(attempt.Kind.Kind, "AdmissionPolicy") {
		return nil
	}
	for _, bound := range s.Bound {
		match := attempt.Matches(facts.Cluster, bound.Policy.Spec.MatchConstraints)
		if match.Selected {
			match = match.And(attempt.Matches(facts.Cluster, bound.Binding.Spec.MatchResources))
		}
		if !match.Selected {
			continue
		}
		for _, objection := range bound.judge(facts, attempt) {
			objection.Unknown = cmp.Or(objection.Unknown, match.Unknown)
			objections = append(objections, objection)
		}
	}
	return objections
}

func (b *Bound) judge(facts *check.Facts, attempt *Attempt) (objections []Objection) {
	denies := slices.Contains(b.Binding.Spec.ValidationActions, admissionv1.Deny)
	parameters, misconfigured := b.parameters(facts, attempt.Namespace)
	switch {
	// A binding that cannot be used refuses, whatever its actions are.
	case misconfigured != nil && b.Policy.Spec.FailurePolicy != nil && *b.Policy.Spec.FailurePolicy == admissionv1.Ignore:
		return nil
	case misconfigured != nil:
		return []Objection{*misconfigured}
	case !denies && !slices.Contains(b.Binding.Spec.ValidationActions, admissionv1.Warn):
		return nil
	case b.program().unusable != nil:
		return []Objection{{Bound: b, Denies: denies, Unknown: b.program().unusable}}
	}
	confidential := attempt.Kind.Kind == "Secret" || b.Policy.Spec.ParamKind != nil && b.Policy.Spec.ParamKind.Kind == "Secret"
	for _, parameter := range parameters {
		for _, f := range b.failures(facts, attempt, attempt.input().with(plugin.ParamsVarName, parameter), confidential) {
			objection := Objection{Bound: b, Denies: denies, Message: f.message, Expression: f.expression, Field: f.field, Unknown: f.unknown}
			if f.err != nil && confidential {
				objection.Error = "the reason may quote a Secret"
			} else if f.err != nil {
				objection.Error = f.err.Error()
			}
			objections = append(objections, objection)
		}
	}
	return objections
}

// failures tries each user under whom a controller may act, if a policy asks who does.
func (b *Bound) failures(facts *check.Facts, attempt *Attempt, in input, confidential bool) []failure {
	failures := b.program().validate(facts.Context, in, confidential)
	if !attempt.Made() || attempt.controller == operator || !slices.ContainsFunc(failures, func(f failure) bool { return f.unknown == whoDeploys }) {
		return failures
	}
	as := func(name string, groups ...any) []failure {
		user := document{"username": name, "groups": append(groups, "system:authenticated"), "uid": setLater, "extra": setLater}
		return b.program().validate(facts.Context, in.with(plugin.RequestVarName, requestDocument(attempt.Request, user)), confidential)
	}
	own := as("system:serviceaccount:kube-system:"+attempt.controller, "system:serviceaccounts", "system:serviceaccounts:kube-system")
	if slices.EqualFunc(own, as("system:kube-controller-manager"), func(a, b failure) bool { return a.expression == b.expression && a.unknown == b.unknown }) {
		return own
	}
	return failures
}

// Describe gives `the policy "replicas"`.
func (b *Bound) Describe() string { return fmt.Sprintf("the policy %q", b.Policy.Name) }

func requestDocument(r *request.Request, user any) document {
	kind := document{"group": r.Kind.Group, "version": r.Kind.Version, "kind": r.Kind.Kind}
	resource := document{"group": r.Kind.Group, "version": r.Kind.Version, "resource": r.Kind.Resource}
	fields := document{
		"kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
		"name": r.Name, "operation": string(r.Operation), "userInfo": user, "dryRun": false, "options": whoDeploys,
	}
	if r.Kind.Namespaced {
		fields["namespace"] = r.Namespace
	} else if r.Kind.Kind == "Namespace" {
		fields["namespace"] = r.Name
	}
	if r.EitherOperation != nil {
		fields["operation"] = r.EitherOperation
	}
	return fields
}
