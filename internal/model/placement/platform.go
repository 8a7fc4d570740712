package placement

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

// PlatformOf says which images a node runs. Its architecture is empty if the
// node does not tell.
func PlatformOf(node *corev1.Node) registry.Node {
	info := &node.Status.NodeInfo
	platform := registry.Node{
		OS:           cmp.Or(info.OperatingSystem, node.Labels[corev1.LabelOSStable], "linux"),
		Architecture: cmp.Or(info.Architecture, node.Labels[corev1.LabelArchStable]),
		Strict:       strings.HasPrefix(info.ContainerRuntimeVersion, "cri-o:"),
	}
	platform.OS = strings.ToLower(platform.OS)
	if platform.OS == "windows" {
		platform.OSVersion = node.Labels[corev1.LabelWindowsBuild]
	}
	return platform
}

// Permits reports whether the pod's selector and affinity allow some node with
// these labels, whatever its other labels are. The pod's spec.os plays no part,
// as the scheduler ignores it.
func Permits(pod *corev1.Pod, labels map[string]string) bool {
	for key, value := range pod.Spec.NodeSelector {
		if actual, known := labels[key]; known && actual != value {
			return false
		}
	}
	terms := RequiredTerms(&pod.Spec)
	return len(terms) == 0 || slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return excludes(r, labels) })
	})
}

func excludes(requirement corev1.NodeSelectorRequirement, labels map[string]string) bool {
	value, known := labels[requirement.Key]
	if !known {
		return false
	}
	switch requirement.Operator {
	case corev1.NodeSelectorOpIn:
		return !slices.Contains(requirement.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return slices.Contains(requirement.Values, value)
	default:
		return requirement.Operator == corev1.NodeSelectorOpDoesNotExist
	}
}

// TermsField is where RequiredTerms stand in a pod's spec.
const TermsField = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"

// RequiredTerms are the alternatives of a pod's required node affinity.
func RequiredTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

// Constraint is one place where a pod restricts a node label.
type Constraint struct {
	Field object.Path
	// Text reads "kubernetes.io/arch=arm64" or "kubernetes.io/arch In arm64".
	Text string
}

// ConstraintOn finds where the workload restricts a label or its beta twin.
func ConstraintOn(w *workload.Workload, label string) (Constraint, bool) {
	for _, key := range []string{label, "beta." + label} {
		if value, ok := w.Pod.Spec.NodeSelector[key]; ok {
			return Constraint{w.Path.Child("nodeSelector").Key(key), key + "=" + value}, true
		}
		for i, term := range RequiredTerms(&w.Pod.Spec) {
			for j, r := range term.MatchExpressions {
				if r.Key == key {
					text := strings.TrimSpace(key + " " + string(r.Operator) + " " + strings.Join(r.Values, ", "))
					return Constraint{w.Path.Child(TermsField).Index(i).Child("matchExpressions").Index(j).Child("key"), text}, true
				}
			}
		}
	}
	return Constraint{}, false
}
