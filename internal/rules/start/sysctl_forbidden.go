package start

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/node/util/sysctl"
	"k8s.io/pod-security-admission/policy"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var sysctlForbidden = &check.Rule{
	Name:     "sysctl-forbidden",
	Stage:    check.StageStart,
	Predicts: []check.Status{check.SysctlForbidden},
	Summary:  "A pod sets a sysctl that the kubelet refuses.",
	Doc: "A sysctl of the whole node, such as `vm.max_map_count`, cannot be set by any pod: that is an error. A Deployment then keeps making new pods, " +
		"which all fail.\n\n" +
		"An unsafe one, such as `net.core.somaxconn`, needs the kubelet's `allowedUnsafeSysctls`, which the API does not show. " +
		"That is a warning, unless a pod with it runs on a node that this one may use.",
	NeverHeals:    true,
	YieldsTo:      []string{"pod-security-violation"},
	YieldsAtField: []string{"invalid-name", "conflicting-fields", "duplicate-entry"},
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			for i, setting := range sysctlsOf(w.Pod) {
				if setting.Name != "" && !needs.Placeholder(pass.Facts, setting.Name) {
					checkSysctl(pass, w, setting, w.Path.Child("securityContext.sysctls").Index(i).Child("name"))
				}
			}
		}
	},
}

func sysctlsOf(pod *corev1.Pod) []corev1.Sysctl {
	if pod.Spec.SecurityContext == nil {
		return nil
	}
	return pod.Spec.SecurityContext.Sysctls
}

func checkSysctl(pass *check.Pass, w *workload.Workload, setting corev1.Sysctl, field object.Path) {
	namespace, name, _ := sysctl.GetNamespace(setting.Name)
	nodes := placement.Of(pass.Cluster, w.Pod).Likely()
	if safeSysctl(name, pass.Cluster.Target.Minor) || slices.ContainsFunc(nodesAllowing(pass.Cluster, name), nodes.Has) {
		return
	}
	finding := check.Finding{
		Doubts: check.DependsOnCluster, Object: w.Object, Field: field,
		Message: fmt.Sprintf("the sysctl %s is unsafe, and kubelets refuse it by default", name),
		Help:    "add it to allowedUnsafeSysctls in the kubelet's configuration on the pod's nodes, or remove it",
	}
	if namespace == sysctl.UnknownNamespace {
		finding.Doubts, finding.Message = check.NoDoubt, fmt.Sprintf("the sysctl %s is not one that a pod can have for itself", name)
		finding.Help = "check its spelling. If it belongs to the whole node, set it there, or from a privileged init container:\n  sysctl -w " + name + "=VALUE"
		if pass.Cluster.Target.Minor > object.KnownMinor {
			finding.Doubt(check.DependsOnCluster, "The cluster is newer than kcheck, and may know it.")
		}
	}
	pass.Report(finding)
}

// safeSysctl goes by the baseline Pod Security level, whose list is the kubelet's.
func safeSysctl(name string, minor int) bool {
	spec := &corev1.PodSpec{SecurityContext: &corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{{Name: name}}}}
	return slices.ContainsFunc(policy.CheckSysctls().Versions, func(list policy.VersionedCheck) bool {
		return (minor == 0 || minor >= list.MinimumVersion.Minor()) && list.CheckPod(nil, spec).Allowed
	})
}

type sysctlKey string

// nodesAllowing finds the nodes on which a pod runs with the sysctl.
func nodesAllowing(view *cluster.View, name string) []*corev1.Node {
	now := view.Unapplied()
	from := []object.Kind{object.KindOf[*corev1.Pod](), object.KindOf[*corev1.Node]()}
	return cluster.Derive(now, sysctlKey(name), from, func() ([]*corev1.Node, bool) {
		var nodes []*corev1.Node
		pods, table := cluster.List[*corev1.Pod](now, ""), nodeset.Of(now)
		for _, pod := range pods.Items {
			sets := slices.ContainsFunc(sysctlsOf(pod), func(s corev1.Sysctl) bool { return sysctl.NormalizeName(s.Name) == name })
			if node := table.Node(pod.Spec.NodeName); sets && node != nil && pod.Status.Phase == corev1.PodRunning {
				nodes = append(nodes, node)
			}
		}
		return nodes, pods.Unknown == nil && now.Nodes().Unknown == nil
	})
}
