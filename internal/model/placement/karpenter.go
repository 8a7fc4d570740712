package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const nodePoolLabel = "karpenter.sh/nodepool"

type nodePool struct {
	requirements []corev1.NodeSelectorRequirement
	// taints leaves out startupTaints, which pods need not tolerate.
	taints []corev1.Taint
	limits corev1.ResourceList
}

func nodePools(view *cluster.View) ([]nodePool, *cluster.Unknown) {
	listing := cluster.ListKind[*unstructured.Unstructured](view, object.KarpenterNodePools, "")
	pools := make([]nodePool, len(listing.Items))
	for i, resource := range listing.Items {
		pool, labels := &pools[i], map[string]string{nodePoolLabel: resource.GetName()}
		workload.Decode(resource, "spec.template.spec.requirements", &pool.requirements)
		workload.Decode(resource, "spec.template.spec.taints", &pool.taints)
		workload.Decode(resource, "spec.limits", &pool.limits)
		workload.Decode(resource, "spec.template.metadata.labels", &labels)
		pool.requirements = append(pool.requirements, asRequirements(labels)...)
	}
	return pools, listing.Unknown
}

func asRequirements(labels map[string]string) []corev1.NodeSelectorRequirement {
	requirements := make([]corev1.NodeSelectorRequirement, 0, len(labels))
	for key, value := range labels {
		requirements = append(requirements, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	return requirements
}

func (p nodePool) serves(pod *corev1.Pod) bool {
	if _, repelled := untolerated(pod, p.taints); repelled || !within(pod, p.limits) {
		return false
	}
	terms := RequiredTerms(&pod.Spec)
	return !slices.ContainsFunc(asRequirements(pod.Spec.NodeSelector), p.rulesOut) &&
		(len(terms) == 0 || slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool {
			return !slices.ContainsFunc(term.MatchExpressions, p.rulesOut)
		}))
}

// rulesOut reports that no node of the pool meets a pod's requirement.
func (p nodePool) rulesOut(wanted corev1.NodeSelectorRequirement) bool {
	defined := providerLabel(wanted.Key)
	for _, own := range p.requirements {
		if own.Key != wanted.Key {
			continue
		}
		defined = true
		if allExcluded(own, wanted) || allExcluded(wanted, own) {
			return true
		}
	}
	return !defined && wanted.Operator != corev1.NodeSelectorOpNotIn && wanted.Operator != corev1.NodeSelectorOpDoesNotExist
}

func allExcluded(listing, by corev1.NodeSelectorRequirement) bool {
	return listing.Operator == corev1.NodeSelectorOpIn && !slices.ContainsFunc(listing.Values, func(value string) bool {
		return !excludes(by, map[string]string{listing.Key: value})
	})
}

// providerLabel reports whether nodes may get a label that their pool does not
// mention, from the kubelet or the cloud.
func providerLabel(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	return qualified && slices.ContainsFunc([]string{"kubernetes", "k8s", "karpenter", "aws", "azure", "google", "gke", "nvidia"},
		func(word string) bool { return strings.Contains(domain, word) })
}
