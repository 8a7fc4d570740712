package validate

import (
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

func (v *validator) autoscaler(kind, name string, least *int32, most int32) {
	_ = v.require("spec.scaleTargetRef", "kind", kind) && v.require("spec.scaleTargetRef", "name", name)
	if most < 1 {
		v.fail(MissingField, "spec.maxReplicas", "the autoscaler needs a maxReplicas above 0", "set it to the most pods that may run")
	} else if least != nil && *least > most {
		v.conflict("spec.minReplicas", fmt.Sprintf("minReplicas is %d, which is more than maxReplicas, %d", *least, most), "lower it, or raise maxReplicas")
	}
	atLeast(v, "spec", "minReplicas", least, 0)
	if least == nil || *least != 0 {
		return
	}
	scalesFromOutside := func(m autoscalingv2.MetricSpec) bool {
		return m.Type == autoscalingv2.ObjectMetricSourceType || m.Type == autoscalingv2.ExternalMetricSourceType
	}
	const message = "minReplicas cannot be 0"
	scaler, _ := v.object.Value.(*autoscalingv2.HorizontalPodAutoscaler)
	if scaler == nil || !slices.ContainsFunc(scaler.Spec.Metrics, scalesFromOutside) {
		v.fail(InvalidValue, "spec.minReplicas", message+" without an Object or External metric", "use 1 or more: with no pods, nothing else could be measured")
		return
	}
	v.before(apis.ScaleToZero, func() {
		v.fail(InvalidValue, "spec.minReplicas", message, "use 1 or more").Doubt(check.DependsOnCluster, "The feature gate HPAScaleToZero allows it.")
	})
}

func (v *validator) disruptionBudget(spec *policyv1.PodDisruptionBudgetSpec) {
	if spec.MinAvailable != nil && spec.MaxUnavailable != nil {
		v.conflict("spec.maxUnavailable", "the budget has both minAvailable and maxUnavailable", "keep one of them")
	}
	v.share("spec", "minAvailable", spec.MinAvailable, 0, true)
	v.share("spec", "maxUnavailable", spec.MaxUnavailable, 0, true)
	v.selector("spec.selector", spec.Selector)
}

func (v *validator) policyRules(rules []rbacv1.PolicyRule) {
	for i, rule := range rules {
		switch at := object.Path("rules").Index(i); {
		case len(rule.Verbs) == 0:
			v.missing(at.Child("verbs"), "list what is allowed, such as [get, list]")
		case len(rule.NonResourceURLs) > 0:
			if v.object.GVK.Kind == "Role" {
				v.conflict(at.Child("nonResourceURLs"), "a Role cannot grant nonResourceURLs", "use a ClusterRole")
			}
		case len(rule.APIGroups) == 0:
			v.missing(at.Child("apiGroups"), `write apiGroups: [""] for pods, Services and the other core kinds`)
		case len(rule.Resources) == 0:
			v.missing(at.Child("resources"), "list them, such as [pods]")
		}
	}
}

func (v *validator) binding(role rbacv1.RoleRef, subjects []rbacv1.Subject, roleKinds ...string) {
	if v.require("roleRef", "kind", role.Kind) && v.require("roleRef", "name", role.Name) {
		oneOf(v, "roleRef.kind", role.Kind, roleKinds...)
		oneOf(v, "roleRef.apiGroup", role.APIGroup, rbacv1.GroupName)
	}
	for i, subject := range subjects {
		switch at := object.Path("subjects").Index(i); {
		case !v.require(at, "kind", subject.Kind), !v.require(at, "name", subject.Name),
			!oneOf(v, at.Child("kind"), subject.Kind, "ServiceAccount", "User", "Group"):
		case subject.Kind != rbacv1.ServiceAccountKind:
			oneOf(v, at.Child("apiGroup"), subject.APIGroup, rbacv1.GroupName)
		case subject.APIGroup != "":
			v.conflict(at.Child("apiGroup"), "a ServiceAccount has no apiGroup", "remove it")
		case subject.Namespace == "" && v.object.GVK.Kind == "ClusterRoleBinding":
			v.missing(at.Child("namespace"), "name the namespace of the ServiceAccount")
		default:
			v.name(at, "name", "ServiceAccount name", subject.Name, &dnsSubdomain)
		}
	}
}
