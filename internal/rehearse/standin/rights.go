package standin

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Account is a pod's ServiceAccount.
type Account struct{ Namespace, Name string }

func (a Account) user() string { return "system:serviceaccount:" + a.Namespace + ":" + a.Name }

func (a Account) among(subjects []rbacv1.Subject, namespace string) bool {
	groups := []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + a.Namespace}
	return slices.ContainsFunc(subjects, func(s rbacv1.Subject) bool {
		return s.Kind == rbacv1.ServiceAccountKind && s.Name == a.Name && cmp.Or(s.Namespace, namespace) == a.Namespace ||
			s.Kind == rbacv1.UserKind && s.Name == a.user() || s.Kind == rbacv1.GroupKind && slices.Contains(groups, s.Name)
	})
}

// mayDo answers as RBAC would, and yes wherever a role or binding that kcheck cannot see may allow it.
func (a Account) mayDo(view *cluster.View, call *Call) bool {
	wanted := rbacv1.PolicyRule{Verbs: []string{call.Verb}, APIGroups: []string{call.Version.Group}, Resources: []string{call.resourcePath()}}
	if call.Name != "" {
		wanted.ResourceNames = []string{call.Name}
	}
	grants := func(namespace string, role rbacv1.RoleRef) bool {
		rules, known := rulesOf(view, namespace, role)
		covered, _ := validation.Covers(rules, []rbacv1.PolicyRule{wanted})
		return covered || !known
	}
	wide := cluster.List[*rbacv1.ClusterRoleBinding](view, "")
	if slices.ContainsFunc(wide.Items, func(b *rbacv1.ClusterRoleBinding) bool { return a.among(b.Subjects, "") && grants("", b.RoleRef) }) {
		return true
	}
	unknown := wide.Unknown
	if call.Namespace != "" {
		local := cluster.List[*rbacv1.RoleBinding](view, call.Namespace)
		if slices.ContainsFunc(local.Items, func(b *rbacv1.RoleBinding) bool {
			return a.among(b.Subjects, b.Namespace) && grants(b.Namespace, b.RoleRef)
		}) {
			return true
		}
		unknown = cmp.Or(unknown, local.Unknown)
	}
	// A deploy that makes an account nearly always holds its bindings too.
	return unknown != nil && view.Planned(object.KindOf[*corev1.ServiceAccount](), a.Namespace, a.Name) == nil
}

func rulesOf(view *cluster.View, namespace string, ref rbacv1.RoleRef) (rules []rbacv1.PolicyRule, known bool) {
	if ref.Kind == "Role" {
		role := cluster.Get[*rbacv1.Role](view, namespace, ref.Name)
		if role.Present() {
			return role.Value.Rules, true
		}
		return nil, role.Absent()
	}
	role := cluster.Get[*rbacv1.ClusterRole](view, "", ref.Name)
	if !role.Present() {
		return nil, role.Absent()
	}
	if role.Value.AggregationRule == nil {
		return role.Value.Rules, true
	}
	all := cluster.List[*rbacv1.ClusterRole](view, "")
	rules = slices.Clone(role.Value.Rules)
	for _, written := range role.Value.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&written)
		for _, part := range all.Items {
			if err == nil && selector.Matches(labels.Set(part.Labels)) {
				rules = append(rules, part.Rules...)
			}
		}
	}
	return rules, all.Unknown == nil
}
