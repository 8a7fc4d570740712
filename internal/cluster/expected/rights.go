package expected

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Writers knows which pods of a deploy may write Secrets and ConfigMaps, going
// by the bindings in that deploy.
type Writers struct {
	// grants are by the namespace in which they hold, "" standing for all.
	grants map[string][]grant
}

type grant struct {
	rule    rbacv1.PolicyRule
	holders []*workload.Workload
}

// NewWriters reads what some bindings grant to some workloads.
func NewWriters(view *cluster.View, workloads []*workload.Workload, bindings []*object.Object) *Writers {
	byAccount := map[[2]string][]*workload.Workload{}
	for _, w := range workloads {
		account := [2]string{w.Namespace(), w.Pod.Spec.ServiceAccountName}
		byAccount[account] = append(byAccount[account], w)
	}
	writers := &Writers{grants: map[string][]grant{}}
	bind := func(namespace string, role rbacv1.RoleRef, subjects []rbacv1.Subject) {
		var holders []*workload.Workload
		for _, subject := range subjects {
			if subject.Namespace == "" {
				subject.Namespace = namespace
			}
			if subject.Kind == rbacv1.ServiceAccountKind {
				holders = append(holders, byAccount[[2]string{subject.Namespace, subject.Name}]...)
			}
		}
		if len(holders) == 0 {
			return
		}
		for _, rule := range rulesOf(view, namespace, role) {
			if lists(rule.APIGroups, "") {
				writers.grants[namespace] = append(writers.grants[namespace], grant{rule, holders})
			}
		}
	}
	for _, o := range bindings {
		switch binding := o.Value.(type) {
		case *rbacv1.RoleBinding:
			bind(binding.Namespace, binding.RoleRef, binding.Subjects)
		case *rbacv1.ClusterRoleBinding:
			bind("", binding.RoleRef, binding.Subjects)
		}
	}
	return writers
}

// rulesOf assumes the most of a role that the deploy does not hold, unless its
// name shows that it only reads.
func rulesOf(view *cluster.View, namespace string, ref rbacv1.RoleRef) []rbacv1.PolicyRule {
	if ref.Kind == "Role" {
		if written := view.Planned(object.KindOf[*rbacv1.Role](), namespace, ref.Name); written != nil {
			if role, ok := written.Value.(*rbacv1.Role); ok {
				return role.Rules
			}
		}
	} else if written := view.Planned(object.KindOf[*rbacv1.ClusterRole](), "", ref.Name); written != nil {
		if role, ok := written.Value.(*rbacv1.ClusterRole); ok && role.AggregationRule == nil {
			return role.Rules
		}
	}
	if ref.Name == "view" || strings.HasPrefix(ref.Name, "system:") || strings.HasSuffix(ref.Name, "-reader") {
		return nil
	}
	all := []string{rbacv1.VerbAll}
	return []rbacv1.PolicyRule{{APIGroups: all, Resources: all, Verbs: all}}
}

// Find gives a workload that may use one of the verbs on the named object and
// that is able to run, or nil.
func (w *Writers) Find(kind object.Kind, namespace, name string, verbs []string, runs func(*workload.Workload) bool) *workload.Workload {
	for _, grants := range [][]grant{w.grants[namespace], w.grants[""]} {
		for _, g := range grants {
			if lists(g.rule.Resources, kind.Resource) && (len(g.rule.ResourceNames) == 0 || slices.Contains(g.rule.ResourceNames, name)) &&
				slices.ContainsFunc(verbs, func(verb string) bool { return lists(g.rule.Verbs, verb) }) {
				if i := slices.IndexFunc(g.holders, runs); i >= 0 {
					return g.holders[i]
				}
			}
		}
	}
	return nil
}

func lists(items []string, item string) bool {
	return slices.Contains(items, item) || slices.Contains(items, "*")
}
