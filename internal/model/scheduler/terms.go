package scheduler

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/cluster"
)

// term is a required pod affinity or anti-affinity term.
type term struct {
	// index is its place in the manifest's list.
	index      int
	key        string
	selector   labels.Selector
	namespaces []string
	// namespaceSelector is nil if there is none.
	namespaceSelector labels.Selector
	// perRevision means that it passes over the pods of other rollouts.
	perRevision bool
}

// AffinityTerms are the pod's required pod affinity terms.
func AffinityTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		return a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// AntiAffinityTerms are the pod's required pod anti-affinity terms.
func AntiAffinityTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// compileTerms leaves out the terms that cannot be judged.
func compileTerms(written []corev1.PodAffinityTerm, namespace string, own labels.Set) []term {
	var terms []term
	for i, t := range written {
		selector, ok := compileSelector(t.LabelSelector, t.MatchLabelKeys, t.MismatchLabelKeys, own)
		if !ok || t.TopologyKey == "" {
			continue
		}
		compiled := term{
			index: i, key: t.TopologyKey, selector: selector, namespaces: t.Namespaces,
			perRevision: slices.Contains(t.MatchLabelKeys, appsv1.DefaultDeploymentUniqueLabelKey),
		}
		if t.NamespaceSelector != nil {
			var err error
			if compiled.namespaceSelector, err = metav1.LabelSelectorAsSelector(t.NamespaceSelector); err != nil {
				continue
			}
		} else if len(t.Namespaces) == 0 {
			compiled.namespaces = []string{namespace}
		}
		terms = append(terms, compiled)
	}
	return terms
}

// compileSelector gives false for an invalid selector, which the API server
// refuses, and for one that tells a workload's replicas apart.
func compileSelector(written *metav1.LabelSelector, match, mismatch []string, own labels.Set) (labels.Selector, bool) {
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil || slices.ContainsFunc(match, PerPodLabel) || slices.ContainsFunc(mismatch, PerPodLabel) {
		return nil, false
	}
	requirements, _ := selector.Requirements()
	if slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return PerPodLabel(r.Key()) }) {
		return nil, false
	}
	narrow := func(keys []string, operator selection.Operator) {
		for _, key := range keys {
			if requirement, err := labels.NewRequirement(key, operator, []string{own[key]}); err == nil && own.Has(key) {
				selector = selector.Add(*requirement)
			}
		}
	}
	narrow(match, selection.In)
	narrow(mismatch, selection.NotIn)
	return selector, true
}

// PerPodLabel reports whether a controller gives each pod its own value of the label.
func PerPodLabel(key string) bool {
	return key == appsv1.StatefulSetPodNameLabel || key == appsv1.PodIndexLabel || key == batchv1.JobCompletionIndexAnnotation
}

// covers reports whether the term looks at a namespace, or ifUnknown where the
// namespace's labels cannot be seen.
func (t term) covers(view *cluster.View, namespace string, ifUnknown bool) bool {
	switch {
	case slices.Contains(t.namespaces, namespace):
		return true
	case t.namespaceSelector == nil:
		return false
	case t.namespaceSelector.Empty():
		return true
	}
	found := cluster.Get[*corev1.Namespace](view, "", namespace)
	if !found.Present() || found.Object.Declared {
		return ifUnknown
	}
	return t.namespaceSelector.Matches(labels.Merge(found.Value.Labels, labels.Set{corev1.LabelMetadataName: namespace}))
}

// spread is a topology spread constraint that must hold.
type spread struct {
	index               int
	key                 string
	selector            labels.Selector
	maxSkew, minDomains int
	// byAffinity and byTaints say whether nodes that these rule out are left
	// out of the domains.
	byAffinity, byTaints bool
}

func compileSpreads(pod *corev1.Pod, own labels.Set) []spread {
	var spreads []spread
	for i, c := range pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable != corev1.DoNotSchedule || c.TopologyKey == "" || c.MaxSkew < 1 {
			continue
		}
		if selector, ok := compileSelector(c.LabelSelector, c.MatchLabelKeys, nil, own); ok {
			spreads = append(spreads, spread{
				index: i, key: c.TopologyKey, selector: selector, maxSkew: int(c.MaxSkew), minDomains: int(ptr.Deref(c.MinDomains, 1)),
				byAffinity: ptr.Deref(c.NodeAffinityPolicy, "") != corev1.NodeInclusionPolicyIgnore,
				byTaints:   ptr.Deref(c.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor,
			})
		}
	}
	return spreads
}
