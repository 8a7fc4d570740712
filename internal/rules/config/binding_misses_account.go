package config

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var bindingMissesAccount = &check.Rule{
	Name:     "binding-misses-account",
	Stage:    check.StageConfig,
	Predicts: []check.Status{check.CrashLoopBackOff},
	Summary:  "A role binding names another ServiceAccount than the one that its pod uses.",
	Doc: "Kubernetes accepts a binding for an account that does not exist. The pod starts, and the API server then refuses its requests.\n\n" +
		"kcheck reports a binding for an account that does not exist, if a pod of the deploy uses an account of that name in another namespace, " +
		"or one with nearly that name. " +
		"It also reports a pod that names no account, although the deploy gives rights to an unused account that is named after the workload. " +
		"Both are warnings, since the program may not need the rights.",
	Check: func(pass *check.Pass) {
		bindings := bindingsIn(pass.Scope.Objects)
		if len(bindings) == 0 || len(pass.Workloads) == 0 {
			return
		}
		a := newAccounts(pass.Workloads, bindings)
		for _, b := range bindings {
			for i := range b.subjects {
				a.checkSubject(pass, b, i)
			}
		}
		for _, w := range pass.Workloads {
			a.checkUnused(pass, w)
		}
	},
}

type account struct{ namespace, name string }

type roleBinding struct {
	object   *object.Object
	role     rbacv1.RoleRef
	subjects []rbacv1.Subject
}

func bindingsIn(objects []*object.Object) (bindings []roleBinding) {
	for _, o := range objects {
		switch value := o.Value.(type) {
		case *rbacv1.RoleBinding:
			bindings = append(bindings, roleBinding{o, value.RoleRef, value.Subjects})
		case *rbacv1.ClusterRoleBinding:
			bindings = append(bindings, roleBinding{o, value.RoleRef, value.Subjects})
		}
	}
	return bindings
}

// account has no name for a subject that is a user or a group.
func (b roleBinding) account(i int) account {
	if subject := b.subjects[i]; subject.Kind == rbacv1.ServiceAccountKind {
		return account{cmp.Or(subject.Namespace, b.object.Namespace()), subject.Name}
	}
	return account{}
}

// accounts indexes those that the deploy's pods use, and those that it binds.
type accounts struct {
	users               map[account]*workload.Workload
	byName, byNamespace map[string][]account
	roles               map[account][]rbacv1.RoleRef
}

func newAccounts(workloads []*workload.Workload, bindings []roleBinding) *accounts {
	a := &accounts{map[account]*workload.Workload{}, map[string][]account{}, map[string][]account{}, map[account][]rbacv1.RoleRef{}}
	for _, w := range workloads {
		if used := (account{w.Namespace(), w.Pod.Spec.ServiceAccountName}); a.users[used] == nil && used.name != "default" {
			a.users[used], a.byName[used.name] = w, append(a.byName[used.name], used)
			a.byNamespace[used.namespace] = append(a.byNamespace[used.namespace], used)
		}
	}
	for _, b := range bindings {
		for i := range b.subjects {
			a.roles[b.account(i)] = append(a.roles[b.account(i)], b.role)
		}
	}
	return a
}

// Near misses are sought among this many accounts, so that time stays linear.
const maxAccounts = 200

func (a *accounts) checkSubject(pass *check.Pass, b roleBinding, i int) {
	subject := b.account(i)
	if subject.name == "" || subject.namespace == "" || a.users[subject] != nil || needs.Placeholder(pass.Facts, subject.namespace+" "+subject.name) {
		return
	}
	neighbours := a.byNamespace[subject.namespace]
	for _, meant := range slices.Concat(a.byName[subject.name], neighbours[:min(len(neighbours), maxAccounts)]) {
		field, value := "namespace", meant.namespace
		if meant.name != subject.name {
			field, value = "name", meant.name
		}
		if field == "name" && suggest.Distance(subject.name, meant.name) > 1 || slices.Contains(a.roles[meant], b.role) {
			continue
		}
		if field == "namespace" && !placed(pass.Facts, a.users[meant]) {
			continue
		}
		if cluster.Get[*corev1.ServiceAccount](pass.Cluster, subject.namespace, subject.name).Present() {
			return
		}
		at := object.Path("subjects").Index(i).Child(field)
		pass.Report(check.Finding{
			Object: b.object, Field: at, Doubts: check.Inferred, Help: fmt.Sprintf("did you mean %q?", value), Fix: check.Guess(at, value),
			Message: fmt.Sprintf("it grants %s to the ServiceAccount %s/%s, but %s runs as %s/%s",
				b.role.Name, subject.namespace, subject.name, a.users[meant].Object.Ref(), meant.namespace, meant.name),
		})
		return
	}
}

// placed reports that the workload's namespace is known. A manifest that names none may be applied with any.
func placed(facts *check.Facts, w *workload.Workload) bool {
	origin := facts.Cluster.Target.Origin
	return w.Namespace() != metav1.NamespaceDefault || origin == cluster.Live || origin == cluster.Snapshot
}

func (a *accounts) checkUnused(pass *check.Pass, w *workload.Workload) {
	spec, own := &w.Template.Spec, account{w.Namespace(), w.Object.Name()}
	if w.Custom || spec.ServiceAccountName != "" || spec.DeprecatedServiceAccount != "" || !ptr.Deref(spec.AutomountServiceAccountToken, true) {
		return
	}
	if len(a.roles[own]) == 0 || a.users[own] != nil || len(a.roles[account{w.Namespace(), "default"}]) > 0 || own.name == "default" ||
		pass.Cluster.WrittenAs(object.KindOf[*corev1.ServiceAccount](), own.namespace, own.name) == nil {
		return
	}
	field := w.Path.Child("serviceAccountName")
	pass.Report(check.Finding{
		Object: w.Object, Field: field, Doubts: check.Inferred,
		Message: fmt.Sprintf("the pod runs as the ServiceAccount default, and no pod uses %q, to which the deploy grants %s", own.name, a.roles[own][0].Name),
		Help:    fmt.Sprintf(`add "serviceAccountName: %s" to the pod's spec`, own.name),
		Fix:     &check.Fix{Title: "set serviceAccountName to " + own.name, Edits: []check.Edit{{Field: field, Value: own.name}}},
	})
}
