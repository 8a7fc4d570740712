package create

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
)

var quotaNeedsResources = &check.Rule{
	Name:     "quota-needs-resources",
	Stage:    check.StageCreate,
	Traits:   check.BrokenByNeighbours,
	Topic:    topicQuotas,
	Predicts: statuses,
	Summary:  "A container lacks a request or limit that a ResourceQuota makes mandatory.",
	Doc: "With a quota on CPU or memory, each container of the pods that the quota covers must say how much it takes. That includes init containers. " +
		"It is enough if a LimitRange supplies a default, if a limit is set in place of the request, " +
		"or if the pod sets `resources` for all its containers together.\n\n" +
		"It is a warning where a mutating webhook, an operator or a LimitRange that kcheck cannot see may add them.",
	Check: func(pass *check.Pass) {
		for w := range creators(pass.Facts) {
			for _, quota := range cluster.List[*corev1.ResourceQuota](pass.Cluster, w.Namespace()).Items {
				if !w.ImagesOnly && !resourcehelper.IsPodLevelResourcesSet(w.Pod) && covers(pass.Cluster, quota, w.Pod) {
					mandatory(pass, w, quota)
				}
			}
		}
	},
}

func mandatory(pass *check.Pass, w *workload.Workload, quota *corev1.ResourceQuota) {
	for _, c := range w.Containers {
		missing := unstated(c, quota)
		if len(missing) == 0 || c.Role == workload.Ephemeral {
			continue
		}
		finding := onPods(w, check.Finding{
			Container: c.Name, Field: c.Path.Child("resources"),
			Message: fmt.Sprintf("the container does not set %s, which ResourceQuota %q makes mandatory", strings.Join(missing, " or "), quota.Name),
			Help:    "set it under this container's resources, or add a LimitRange with defaults to the namespace",
		})
		if unknown := cluster.List[*corev1.LimitRange](pass.Cluster, w.Namespace()).Unknown; unknown != nil {
			finding.Doubt(check.MayBeSupplied, "The cluster may have such a LimitRange, but "+unknown.Cause+".")
		}
		mutation.Allow(pass.Cluster, w, mutation.AddResourcesOrRights, &finding)
		raced(pass.Facts, &finding, quota)
		pass.Report(finding)
	}
}

func unstated(c workload.Container, quota *corev1.ResourceQuota) []string {
	var missing []string
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		_, bare := quota.Spec.Hard[name]
		_, requests := quota.Spec.Hard["requests."+name]
		if _, set := c.Resources.Requests[name]; (bare || requests) && !set {
			missing = append(missing, "requests."+string(name))
		}
		_, limits := quota.Spec.Hard["limits."+name]
		if _, set := c.Resources.Limits[name]; limits && !set {
			missing = append(missing, "limits."+string(name))
		}
	}
	slices.Sort(missing)
	return missing
}
