package create

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/platform"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var sccViolation = &check.Rule{
	Name:     "scc-violation",
	Stage:    check.StageCreate,
	Predicts: statuses,
	Summary:  "On OpenShift, a pod asks for a user or a right that the restricted SCC does not allow.",
	Doc: "OpenShift gives each namespace a range of user IDs. Unless the pod's account may use another security context constraint (SCC), " +
		"it refuses a `runAsUser` or `fsGroup` outside that range, a privileged container, the host's namespaces and ports, and `hostPath` volumes. " +
		"The event says `unable to validate against any security context constraint`. Most charts from elsewhere set a fixed user.\n\n" +
		"It is a warning, since an SCC can be granted in ways that kcheck does not read. " +
		"There is none if the deploy or the namespace binds the account to a role for SCCs, or if the deploy has an SCC of its own.",
	YieldsTo: []string{"pod-security-violation"},
	Check: func(pass *check.Pass) {
		// The webhook may not read who is bound to which SCC.
		if pass.Cluster.Target.Confidential {
			return
		}
		for w := range creators(pass.Facts) {
			// Whoever deploys a bare Pod lends it their own SCCs.
			if w.IsPod() || w.ImagesOnly || exemptFromSCCs(w.Namespace()) {
				continue
			}
			namespace := cluster.Get[*corev1.Namespace](pass.Cluster, "", w.Namespace())
			if !namespace.Present() || namespace.Value.Labels["openshift.io/run-level"] != "" || !platform.OpenShift(pass.Cluster, w) {
				continue
			}
			if finding, found := beyondRestricted(w, namespace.Value.Annotations); found && !mayUseOtherSCC(pass.Cluster, w) {
				finding.Doubts = check.DependsOnCluster
				finding.Help += fmt.Sprintf(", or grant the account an SCC that allows it:\n  oc -n %s adm policy add-scc-to-user SCC -z %s",
					w.Namespace(), w.Pod.Spec.ServiceAccountName)
				pass.Report(onPods(w, finding))
			}
		}
	},
}

func exemptFromSCCs(namespace string) bool {
	return namespace == metav1.NamespaceDefault || strings.HasPrefix(namespace, "kube-") || strings.HasPrefix(namespace, "openshift")
}

// beyondRestricted gives the first thing in the pod that the SCC restricted-v2 refuses.
func beyondRestricted(w *workload.Workload, ranges map[string]string) (check.Finding, bool) {
	var found []check.Finding
	right := func(asked bool, field object.Path, what string) {
		if asked {
			found = append(found, check.Finding{Field: field, Message: "OpenShift's restricted SCC does not allow " + what, Help: "do without it"})
		}
	}
	spec := &w.Pod.Spec
	id := func(value *int64, parent object.Path, name, allowed string) {
		// A pod with a user namespace has IDs of its own.
		if value != nil && ptr.Deref(spec.HostUsers, true) && !inRanges(*value, allowed) {
			found = append(found, check.Finding{
				Field: parent.Child("securityContext." + name), Help: "remove it, so that OpenShift picks one",
				Message: fmt.Sprintf("%s %d is outside the range that OpenShift gives the namespace %s", name, *value, w.Namespace()),
			})
		}
	}
	if security := spec.SecurityContext; security != nil {
		id(security.RunAsUser, w.Path, "runAsUser", ranges[platform.UserRange])
		id(security.FSGroup, w.Path, "fsGroup", cmp.Or(ranges["openshift.io/sa.scc.supplemental-groups"], ranges[platform.UserRange]))
	}
	right(spec.HostNetwork, w.Path.Child("hostNetwork"), "hostNetwork")
	right(spec.HostPID, w.Path.Child("hostPID"), "hostPID")
	right(spec.HostIPC, w.Path.Child("hostIPC"), "hostIPC")
	for _, c := range w.Containers {
		if security := c.SecurityContext; security != nil {
			id(security.RunAsUser, c.Path, "runAsUser", ranges[platform.UserRange])
			right(ptr.Deref(security.Privileged, false), c.Path.Child("securityContext.privileged"), "a privileged container")
		}
		for i, port := range c.Ports {
			right(port.HostPort != 0, c.Path.Child("ports").Index(i).Child("hostPort"), "a hostPort")
		}
	}
	for i := range spec.Volumes {
		right(spec.Volumes[i].HostPath != nil, w.Path.Child("volumes").Index(i).Child("hostPath"), "a hostPath volume")
	}
	if len(found) == 0 {
		return check.Finding{}, false
	}
	return found[0], true
}

// inRanges reads blocks such as "1000680000/10000" or "1000-1999". A namespace that is yet to be
// made has none, and will get one far above any ID that people choose.
func inRanges(id int64, blocks string) bool {
	const firstAllocated = 1_000_000_000
	if blocks == "" {
		return id >= firstAllocated
	}
	for block := range strings.SplitSeq(blocks, ",") {
		var first, second int64
		var mark rune
		if _, err := fmt.Sscanf(block, "%d%c%d", &first, &mark, &second); err != nil {
			return true // OpenShift refuses every pod there, which is no fault of this one.
		}
		if id >= first && (mark == '/' && id < first+second || mark == '-' && id <= second) {
			return true
		}
	}
	return false
}

var constraints = object.Kind{GroupVersionKind: schema.GroupVersionKind{Group: "security.openshift.io", Version: "v1", Kind: "SecurityContextConstraints"}}

func mayUseOtherSCC(view *cluster.View, w *workload.Workload) bool {
	grants := func(role rbacv1.RoleRef, subjects []rbacv1.Subject) bool {
		holds := func(s rbacv1.Subject) bool {
			account := s.Kind == rbacv1.ServiceAccountKind && s.Name == w.Pod.Spec.ServiceAccountName && cmp.Or(s.Namespace, w.Namespace()) == w.Namespace()
			return account || strings.HasPrefix(s.Name, "system:serviceaccount") && strings.Contains(s.Name, w.Namespace())
		}
		// A snapshot leaves out the subjects.
		return (len(subjects) == 0 || slices.ContainsFunc(subjects, holds)) && isAboutSCCs(view, w.Namespace(), role)
	}
	for _, binding := range cluster.List[*rbacv1.RoleBinding](view, w.Namespace()).Items {
		if grants(binding.RoleRef, binding.Subjects) {
			return true
		}
	}
	for _, binding := range cluster.List[*rbacv1.ClusterRoleBinding](view, "").Items {
		if len(binding.Subjects) > 0 && grants(binding.RoleRef, binding.Subjects) {
			return true
		}
	}
	return len(view.AllPlanned(constraints, "")) > 0
}

func isAboutSCCs(view *cluster.View, namespace string, ref rbacv1.RoleRef) bool {
	if strings.Contains(ref.Name, "scc") || ref.Name == "cluster-admin" {
		return true
	}
	role := view.Planned(object.KindOf[*rbacv1.ClusterRole](), "", ref.Name)
	if ref.Kind == "Role" {
		role = view.Planned(object.KindOf[*rbacv1.Role](), namespace, ref.Name)
	}
	return role != nil && bytes.Contains(role.JSON, []byte(`"securitycontextconstraints"`))
}
