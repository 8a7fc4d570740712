package create

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// usage is what something counts for, under the names that quotas use.
type usage = corev1.ResourceList

func count(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

func podUsage(pod *corev1.Pod) usage {
	used := usage{corev1.ResourcePods: count(1), "count/pods": count(1)}
	options := resourcehelper.PodResourcesOptions{}
	for name, amount := range resourcehelper.PodRequests(pod, options) {
		used[corev1.DefaultResourceRequestsPrefix+name] = amount
		if !strings.Contains(string(name), "/") {
			used[name] = amount
		}
	}
	for name, amount := range resourcehelper.PodLimits(pod, options) {
		if name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
			used["limits."+name] = amount
		}
	}
	return used
}

func claimUsage(view *cluster.View, claim *corev1.PersistentVolumeClaim) usage {
	size := *claim.Spec.Resources.Requests.Storage()
	used := usage{corev1.ResourcePersistentVolumeClaims: count(1), "count/persistentvolumeclaims": count(1), corev1.ResourceRequestsStorage: size}
	class := volumehelper.GetPersistentVolumeClaimClass(claim)
	if !volumehelper.PersistentVolumeClaimHasClass(claim) {
		class = defaultClass(view)
	}
	if class != "" {
		prefix := corev1.ResourceName(class + ".storageclass.storage.k8s.io/")
		used[prefix+corev1.ResourcePersistentVolumeClaims], used[prefix+corev1.ResourceRequestsStorage] = count(1), size
	}
	return used
}

// objectUsage is what an object itself counts for, apart from any pods.
func objectUsage(view *cluster.View, kind object.Kind, value object.Value) usage {
	if claim, ok := value.(*corev1.PersistentVolumeClaim); ok {
		return claimUsage(view, claim)
	}
	used := usage{corev1.ResourceName("count/" + strings.TrimSuffix(kind.Resource+"."+kind.Group, ".")): count(1)}
	switch value := value.(type) {
	case *corev1.Secret, *corev1.ConfigMap, *corev1.ReplicationController:
		used[corev1.ResourceName(kind.Resource)] = count(1)
	case *corev1.Service:
		used[corev1.ResourceServices] = count(1)
		balanced := value.Spec.Type == corev1.ServiceTypeLoadBalancer
		if balanced {
			used[corev1.ResourceServicesLoadBalancers] = count(1)
		}
		if allocate := value.Spec.AllocateLoadBalancerNodePorts; value.Spec.Type == corev1.ServiceTypeNodePort || balanced && (allocate == nil || *allocate) {
			used[corev1.ResourceServicesNodePorts] = count(len(value.Spec.Ports))
		}
	}
	return used
}

// Claims past this many are taken to be like the rest.
const maxClaimLookups = 500

// newClaims counts the claims that a template still has to make. A
// StatefulSet's claims outlive its pods, and even the set.
func newClaims(facts *check.Facts, w *workload.Workload, template workload.ClaimTemplate) int {
	set, ok := w.Object.Value.(*appsv1.StatefulSet)
	if !ok || template.Ephemeral {
		if w.Before != nil || w.Custom {
			return 0
		}
		return int(w.Replicas)
	}
	first, missing := 0, 0
	if set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	for i := range min(int(w.Replicas), maxClaimLookups) {
		name := fmt.Sprintf("%s-%s-%d", template.Claim.Name, set.Name, first+i)
		claim := cluster.Get[*corev1.PersistentVolumeClaim](facts.Cluster, w.Namespace(), name)
		if claim.Absent() || !claim.Present() && claim.Unknown.WholeRun {
			missing++
		}
	}
	return missing
}

// claimStatus is what shows when a template's claim is refused.
func claimStatus(template workload.ClaimTemplate) check.Status {
	if template.Ephemeral {
		return check.FailedScheduling
	}
	return check.FailedCreate
}

// covers reports whether a pod is within all of a quota's scopes.
func covers(view *cluster.View, quota *corev1.ResourceQuota, pod *corev1.Pod) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	for _, scope := range quota.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if quota.Spec.ScopeSelector != nil {
		scopes = append(scopes, quota.Spec.ScopeSelector.MatchExpressions...)
	}
	return !slices.ContainsFunc(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return !inScope(view, scope, pod) })
}

func unscoped(quota *corev1.ResourceQuota) bool {
	return len(quota.Spec.Scopes) == 0 && (quota.Spec.ScopeSelector == nil || len(quota.Spec.ScopeSelector.MatchExpressions) == 0)
}

func inScope(view *cluster.View, scope corev1.ScopedResourceSelectorRequirement, pod *corev1.Pod) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (pod.Spec.ActiveDeadlineSeconds != nil) == (scope.ScopeName == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		return bestEffort(pod) == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		name := pod.Spec.PriorityClassName
		if name == "" {
			class, _ := priorityClassOf(view, "")
			name = class.Name
		}
		switch scope.Operator {
		case corev1.ScopeSelectorOpIn, corev1.ScopeSelectorOpNotIn:
			return slices.Contains(scope.Values, name) == (scope.Operator == corev1.ScopeSelectorOpIn)
		default:
			return (name != "") == (scope.Operator == corev1.ScopeSelectorOpExists)
		}
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return crossesNamespaces(pod.Spec.Affinity)
	default:
		return false
	}
}

func bestEffort(pod *corev1.Pod) bool {
	options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
	requests, limits := resourcehelper.PodRequests(pod, options), resourcehelper.PodLimits(pod, options)
	return requests.Cpu().IsZero() && requests.Memory().IsZero() && limits.Cpu().IsZero() && limits.Memory().IsZero()
}

func crossesNamespaces(affinity *corev1.Affinity) bool {
	if affinity == nil {
		return false
	}
	for _, rules := range []*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)} {
		if rules == nil {
			continue
		}
		terms := slices.Clone(rules.RequiredDuringSchedulingIgnoredDuringExecution)
		for _, weighted := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, weighted.PodAffinityTerm)
		}
		if slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool {
			return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
		}) {
			return true
		}
	}
	return false
}
