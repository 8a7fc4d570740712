package policy

import (
	"cmp"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/request"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// parameters gives the values of params with which the policy is evaluated, or else the
// objection to a binding that cannot be used.
func (b *Bound) parameters(facts *check.Facts, namespace string) ([]any, *Objection) {
	paramKind, ref := b.Policy.Spec.ParamKind, b.Binding.Spec.ParamRef
	if paramKind == nil || ref == nil {
		return []any{nil}, nil
	}
	kind, definition, unknown := kindOf(facts.Cluster, schema.FromAPIVersionAndKind(paramKind.APIVersion, paramKind.Kind))
	if unknown != nil {
		return []any{unknown}, nil
	}
	misconfigured := &Objection{Bound: b, Denies: true}
	namespace = cmp.Or(ref.Namespace, namespace)
	switch {
	case kind.Resource == "":
		misconfigured.Error = fmt.Sprintf("the cluster has no kind %s for its parameters", paramKind.Kind)
		return nil, misconfigured
	case kind.Namespaced && namespace == "", !kind.Namespaced && ref.Namespace != "":
		misconfigured.Error = "the namespace of its paramRef does not suit the kind " + paramKind.Kind
		return nil, misconfigured
	case !kind.Namespaced:
		namespace = ""
	}
	found, unknown := findParameters(facts.Cluster, kind, namespace, ref)
	var parameters []any
	for _, o := range found {
		parameters = append(parameters, stored(o, definition, facts.Cluster.Target.Minor))
	}
	if unknown != nil && len(parameters) == 0 {
		return []any{unknown}, nil
	}
	if len(parameters) == 0 && ref.ParameterNotFoundAction != nil && *ref.ParameterNotFoundAction == admissionv1.DenyAction {
		misconfigured.Error = fmt.Sprintf("no %s fits the selector of its parameters", kind.Kind)
		if ref.Name != "" {
			misconfigured.Absent = &object.Ref{Kind: kind.Kind, Namespace: namespace, Name: ref.Name}
			misconfigured.Error = fmt.Sprintf("its parameter, %s, does not exist", misconfigured.Absent)
		}
		return nil, misconfigured
	}
	return parameters, nil
}

var secretsUnlisted = &cluster.Unknown{Cause: "a policy selects Secrets as its parameters, and kcheck lists none", Remedy: askServer}

func findParameters(view *cluster.View, kind object.Kind, namespace string, ref *admissionv1.ParamRef) ([]*object.Object, *cluster.Unknown) {
	var names []string
	var unknown *cluster.Unknown
	switch {
	case ref.Name != "":
		names = []string{ref.Name}
	case kind.Kind == "Secret":
		return nil, secretsUnlisted
	default:
		listing := cluster.ListKind[object.Value](view, kind, namespace)
		unknown = listing.Unknown
		for _, item := range listing.Items {
			if request.Selects(ref.Selector, item.GetLabels()) {
				names = append(names, item.GetName())
			}
		}
	}
	var found []*object.Object
	for _, name := range names {
		o, unread := view.Get(kind, namespace, name)
		if unknown = cmp.Or(unknown, unread); o == nil && !kind.Namespaced && kind.Type == nil {
			o = plannedAnywhere(view, kind, name)
		}
		if o != nil {
			found = append(found, o)
		}
	}
	return found, unknown
}

// plannedAnywhere finds a resource without namespaces, to which the reader may have given one.
func plannedAnywhere(view *cluster.View, kind object.Kind, name string) *object.Object {
	for _, o := range view.AllPlanned(kind, "") {
		if o.Name() == name {
			return o
		}
	}
	return nil
}
