// Package request says which webhooks and policies see a request to the API server.
package request

import (
	"cmp"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Request is the making or changing of one object.
type Request struct {
	Kind            object.Kind
	Namespace, Name string
	Operation       admissionv1.OperationType
	// Labels are the object's, and OldLabels those that it has before an update.
	Labels, OldLabels labels.Set
	// EitherOperation, if set, is why the object may exist already although Operation is Create.
	EitherOperation *cluster.Unknown
}

// For describes the request that creates or updates an object.
func For(kind object.Kind, value metav1.Object, update bool) *Request {
	r := &Request{Kind: kind, Name: value.GetName(), Operation: admissionv1.Create, Labels: value.GetLabels()}
	if kind.Namespaced {
		r.Namespace = value.GetNamespace()
	}
	if update {
		r.Operation, r.OldLabels = admissionv1.Update, r.Labels
	}
	return r
}

// Match says whether a request is selected. It may be, if Selected and Unknown are both set.
type Match struct {
	Selected bool
	Unknown  *cluster.Unknown
}

// And is selected if both are.
func (m Match) And(other Match) Match {
	if !m.Selected || !other.Selected {
		return Match{}
	}
	return Match{true, cmp.Or(m.Unknown, other.Unknown)}
}

// Matches applies the criteria of a policy or a binding. With none, all is selected.
func (r *Request) Matches(view *cluster.View, criteria *admissionv1.MatchResources) Match {
	match := Match{Selected: true}
	if criteria == nil {
		return match
	}
	exact := criteria.MatchPolicy != nil && *criteria.MatchPolicy == admissionv1.Exact
	if len(criteria.ResourceRules) > 0 {
		match = r.amongRules(criteria.ResourceRules, exact)
	}
	if excluded := r.amongRules(criteria.ExcludeResourceRules, exact); excluded.Selected {
		// What is excluded in an equivalent version is excluded for certain.
		match = match.And(Match{excluded.Unknown != nil && excluded.Unknown != otherVersion, excluded.Unknown})
	}
	if !match.Selected || !Selects(criteria.ObjectSelector, r.Labels) && (r.Operation != admissionv1.Update || !Selects(criteria.ObjectSelector, r.OldLabels)) {
		return Match{}
	}
	return match.And(r.InNamespaces(view, criteria.NamespaceSelector))
}

// Hook is what mutating and validating webhooks have in common.
type Hook struct {
	Rules                             []admissionv1.RuleWithOperations
	MatchPolicy                       *admissionv1.MatchPolicyType
	NamespaceSelector, ObjectSelector *metav1.LabelSelector
}

// MayReach reports whether a webhook may be called. Its match conditions are not evaluated.
func (r *Request) MayReach(view *cluster.View, hook Hook) bool {
	criteria := &admissionv1.MatchResources{MatchPolicy: hook.MatchPolicy, NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector}
	for _, rule := range hook.Rules {
		criteria.ResourceRules = append(criteria.ResourceRules, admissionv1.NamedRuleWithOperations{RuleWithOperations: rule})
	}
	return len(hook.Rules) > 0 && r.Matches(view, criteria).Selected
}

var otherVersion = &cluster.Unknown{Cause: "a policy sees the object converted to another API version", Remedy: "add --cluster --server-dry-run"}

func (r *Request) amongRules(rules []admissionv1.NamedRuleWithOperations, exact bool) (best Match) {
	creates, updates := false, false
	for i := range rules {
		rule := &rules[i]
		switch {
		case !r.concerns(rule):
		case among(rule.APIVersions, r.Kind.Version):
			creates, updates = creates || among(rule.Operations, admissionv1.Create), updates || among(rule.Operations, admissionv1.Update)
		// Most built-in kinds have no second version to be converted to.
		case !exact && among(rule.Operations, r.Operation) && (r.Kind.Type == nil || r.Kind.Group == "autoscaling"):
			best = Match{true, otherVersion}
		}
	}
	switch {
	case r.EitherOperation != nil && creates != updates:
		return Match{true, r.EitherOperation}
	case creates && r.Operation == admissionv1.Create, updates && r.Operation == admissionv1.Update:
		return Match{Selected: true}
	}
	return best
}

func (r *Request) concerns(rule *admissionv1.NamedRuleWithOperations) bool {
	if scope := rule.Scope; scope != nil && *scope != admissionv1.AllScopes && (*scope == admissionv1.NamespacedScope) != r.Kind.Namespaced {
		return false
	}
	resource := among(rule.Resources, r.Kind.Resource) || slices.Contains(rule.Resources, "*/*") || slices.Contains(rule.Resources, r.Kind.Resource+"/*")
	return resource && among(rule.APIGroups, r.Kind.Group) && (len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, r.Name))
}

func among[T ~string](listed []T, wanted T) bool {
	return slices.Contains(listed, wanted) || slices.Contains(listed, "*")
}

// Selects reports whether labels fit a selector. A missing selector takes all.
func Selects(selector *metav1.LabelSelector, set labels.Set) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}

// InNamespaces applies a namespace selector. Of a namespace that cannot be read, only the name is known.
func (r *Request) InNamespaces(view *cluster.View, selector *metav1.LabelSelector) Match {
	named := func(name string) labels.Set { return labels.Set{corev1.LabelMetadataName: name} }
	switch {
	case selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0:
		return Match{Selected: true}
	case r.Kind.Resource == "namespaces" && r.Kind.Group == "":
		return Match{Selected: Selects(selector, labels.Merge(r.Labels, named(r.Name)))}
	case !r.Kind.Namespaced:
		return Match{Selected: true}
	}
	namespace, unknown := Namespace(view, r.Namespace)
	if unknown == nil {
		return Match{Selected: Selects(selector, labels.Merge(namespace.Labels, named(r.Namespace)))}
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return Match{}
	}
	requirements, _ := parsed.Requirements()
	match := Match{Selected: true}
	for _, requirement := range requirements {
		if requirement.Key() != corev1.LabelMetadataName {
			match.Unknown = unknown
		} else if !requirement.Matches(named(r.Namespace)) {
			return Match{}
		}
	}
	return match
}

var onlyDeclared = &cluster.Unknown{Cause: "the labels of a namespace that is only declared are unknown", Remedy: "add its manifest"}

// Namespace gives a namespace as it will be. One that is absent is taken to be made bare, by the tool.
func Namespace(view *cluster.View, name string) (*corev1.Namespace, *cluster.Unknown) {
	switch found := cluster.Get[*corev1.Namespace](view, "", name); {
	case found.Present() && found.Object.Declared:
		return nil, onlyDeclared
	case found.Present():
		return found.Value, nil
	case found.Unknown != nil:
		return nil, found.Unknown
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
}
