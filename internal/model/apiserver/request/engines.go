package request

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// EnginePolicy is a policy of Kyverno or Gatekeeper. kcheck reads what it selects, and not what it does.
type EnginePolicy struct {
	Object *object.Object
	Engine string

	spec engineSpec
}

// engineSpec has the fields of all these kinds, since no two clash.
type engineSpec struct {
	// Kyverno's ClusterPolicy and Policy.
	ValidationFailureAction string
	Rules                   []struct {
		Match    kyvernoMatch
		Mutate   json.RawMessage
		Validate *struct{ FailureAction string }
		// VerifyImages refuses what is not signed.
		VerifyImages json.RawMessage
	}
	// Kyverno's kinds that are modelled on Kubernetes' own.
	MatchConstraints  *admissionv1.MatchResources
	ValidationActions []string
	// Gatekeeper's constraints and mutators.
	EnforcementAction string
	ApplyTo           []struct{ Kinds []string }
	Match             struct {
		Kinds                            []struct{ Kinds []string }
		Namespaces, ExcludedNamespaces   []string
		LabelSelector, NamespaceSelector *metav1.LabelSelector
	}
}

type kyvernoMatch struct {
	Any, All  []kyvernoMatch
	Resources *struct {
		Kinds, Namespaces           []string
		Selector, NamespaceSelector *metav1.LabelSelector
	}
}

// ReadEnginePolicy gives nil for any other object.
func ReadEnginePolicy(o *object.Object) *EnginePolicy {
	p := &EnginePolicy{Object: o}
	switch o.GVK.Group {
	case "kyverno.io", "policies.kyverno.io":
		p.Engine = "Kyverno"
	case "constraints.gatekeeper.sh", "mutations.gatekeeper.sh":
		p.Engine = "Gatekeeper"
	default:
		return nil
	}
	if resource, ok := o.Value.(*unstructured.Unstructured); ok {
		spec, _ := json.Marshal(resource.Object["spec"]) // It was decoded from JSON.
		_ = json.Unmarshal(spec, &p.spec)                // Its own definition tells what is malformed.
	}
	return p
}

// MayChange reports whether the policy may mutate the request's object.
func (p *EnginePolicy) MayChange(view *cluster.View, r *Request) bool {
	switch kind := p.Object.GVK; {
	case kind.Group == "mutations.gatekeeper.sh":
		return p.gatekeeperSelects(view, r)
	case kind.Kind == "MutatingPolicy":
		return r.Matches(view, p.spec.MatchConstraints).Selected
	}
	for _, rule := range p.spec.Rules {
		if rule.Mutate != nil && p.covers(r) && rule.Match.selects(view, r) {
			return true
		}
	}
	return false
}

// MayRefuse reports whether the policy is enforced on the request.
func (p *EnginePolicy) MayRefuse(view *cluster.View, r *Request) bool {
	switch kind := p.Object.GVK; {
	case kind.Group == "constraints.gatekeeper.sh":
		return p.spec.EnforcementAction != "dryrun" && p.spec.EnforcementAction != "warn" && p.gatekeeperSelects(view, r)
	case kind.Kind == "ValidatingPolicy" || kind.Kind == "ImageValidatingPolicy":
		return slices.Contains(p.spec.ValidationActions, "Deny") && r.Matches(view, p.spec.MatchConstraints).Selected
	}
	for _, rule := range p.spec.Rules {
		action := p.spec.ValidationFailureAction
		if rule.Validate != nil && rule.Validate.FailureAction != "" {
			action = rule.Validate.FailureAction
		}
		if (rule.Validate != nil || rule.VerifyImages != nil) && strings.EqualFold(action, "Enforce") && p.covers(r) && rule.Match.selects(view, r) {
			return true
		}
	}
	return false
}

// covers is false outside the namespace of a namespaced Policy.
func (p *EnginePolicy) covers(r *Request) bool {
	return p.Object.GVK.Kind != "Policy" || p.Object.Namespace() == r.Namespace
}

func (m *kyvernoMatch) selects(view *cluster.View, r *Request) bool {
	selects := func(part kyvernoMatch) bool { return part.selects(view, r) }
	if len(m.Any) > 0 && !slices.ContainsFunc(m.Any, selects) || slices.ContainsFunc(m.All, func(part kyvernoMatch) bool { return !selects(part) }) {
		return false
	}
	if m.Resources == nil {
		return true
	}
	// A kind may have its group and version before it.
	ofKind := slices.ContainsFunc(m.Resources.Kinds, func(kind string) bool { return fits([]string{path.Base(kind)}, r.Kind.Kind) })
	return (ofKind || len(m.Resources.Kinds) == 0) && (len(m.Resources.Namespaces) == 0 || fits(m.Resources.Namespaces, r.Namespace)) &&
		Selects(m.Resources.Selector, r.Labels) && r.InNamespaces(view, m.Resources.NamespaceSelector).Selected
}

func (p *EnginePolicy) gatekeeperSelects(view *cluster.View, r *Request) bool {
	match := &p.spec.Match
	for _, list := range [][]struct{ Kinds []string }{match.Kinds, p.spec.ApplyTo} {
		if len(list) > 0 && !slices.ContainsFunc(list, func(entry struct{ Kinds []string }) bool { return fits(entry.Kinds, r.Kind.Kind) }) {
			return false
		}
	}
	return (len(match.Namespaces) == 0 || fits(match.Namespaces, r.Namespace)) && !fits(match.ExcludedNamespaces, r.Namespace) &&
		Selects(match.LabelSelector, r.Labels) && r.InNamespaces(view, match.NamespaceSelector).Selected
}

func fits(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}
