package validate

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const templateLabels object.Path = "spec.template.metadata.labels"

// selector reports whether a label selector is well formed.
func (v *validator) selector(field object.Path, selector *metav1.LabelSelector) bool {
	if selector == nil {
		return true
	}
	valid := v.labels(field.Child("matchLabels"), selector.MatchLabels)
	for i, e := range selector.MatchExpressions {
		valid = v.requirement(field.Child("matchExpressions").Index(i), e.Key, string(e.Operator), e.Values, "In", "NotIn", "Exists", "DoesNotExist") && valid
		valid = v.values(field.Child("matchExpressions").Index(i), e.Values) && valid
	}
	return valid
}

func (v *validator) values(requirement object.Path, values []string) bool {
	valid := true
	for i, value := range values {
		valid = v.spelt(InvalidLabel, requirement.Child("values").Index(i), "label value", value, &labelValue) && valid
	}
	return valid
}

func (v *validator) requirement(at object.Path, key, operator string, values []string, operators ...string) bool {
	if !v.require(at, "key", key) || !v.spelt(InvalidLabel, at.Child("key"), "label key", key, &labelKey) ||
		!v.require(at, "operator", operator) || !oneOf(v, at.Child("operator"), operator, operators...) {
		return false
	}
	switch exists := operator == "Exists" || operator == "DoesNotExist"; {
	case exists && len(values) > 0:
		v.conflict(at.Child("values"), "the operator "+operator+" takes no values", "remove them, or use In or NotIn")
	case !exists && len(values) == 0:
		v.missing(at.Child("values"), "the operator "+operator+" needs one. To ask only for the key, use Exists")
	case (operator == "Gt" || operator == "Lt") && len(values) > 1:
		v.conflict(at.Child("values"), "the operator "+operator+" takes one value", "remove the others")
	default:
		return true
	}
	return false
}

// selects checks that a controller would find the pods that it makes.
func (v *validator) selects(field object.Path, wanted map[string]string, expressions []metav1.LabelSelectorRequirement, has map[string]string) {
	const help = "give the selector and " + string(templateLabels) + " the same label"
	var unmet []string
	for key, value := range wanted {
		if actual, ok := has[key]; !ok || actual != value {
			unmet = append(unmet, key)
		}
	}
	if len(unmet)+len(expressions) == 0 ||
		v.pending(slices.Concat(slices.Collect(maps.Keys(has)), slices.Collect(maps.Values(has)))...) && !settled(unmet, has) {
		return
	}
	if len(unmet) > 0 {
		key := slices.Min(unmet)
		found := "has no such label"
		if actual, ok := has[key]; ok {
			found = fmt.Sprintf("has %s=%s", key, actual)
		} else if near := suggest.Nearest(key, slices.Collect(maps.Keys(has))); near != "" {
			found = fmt.Sprintf("has %s=%s", near, has[near])
		} else if len(has) == 0 {
			found = "has no labels"
		}
		v.fail(SelectorMismatch, field.Key(key), fmt.Sprintf("the selector asks for %s=%s, but the pod template %s", key, wanted[key], found), help)
		return
	}
	for i := range expressions {
		one, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: expressions[i : i+1]})
		if err == nil && !one.Matches(labels.Set(has)) {
			v.fail(SelectorMismatch, object.Path("spec.selector.matchExpressions").Index(i),
				fmt.Sprintf("the selector asks for %q, which the pod template's labels do not meet", one), "change the expression, or "+string(templateLabels))
			return
		}
	}
}

// settled reports whether labels are unmet whatever their placeholders become.
func settled(unmet []string, has map[string]string) bool {
	return len(unmet) > 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(has)), Placeholder) &&
		!slices.ContainsFunc(unmet, func(key string) bool { return Placeholder(has[key]) })
}
