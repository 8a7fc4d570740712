package schedule

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
)

var notEnoughRoom = &check.Rule{
	Name:     notEnoughRoomName,
	Stage:    check.StageSchedule,
	Predicts: failedOrRefused,
	Summary:  "The nodes have too little free capacity for all replicas.",
	Doc: "The scheduler goes by what pods request, not by what they use. kcheck places all replicas of all workloads in the deploy beside the running " +
		"pods, leaving out those that the deploy replaces. It knows what a Helm upgrade deletes, but not what Argo CD, " +
		"Flux's Kustomizations or kubectl prune.\n\n" +
		"It is an error only if the pods cannot all fit, in whatever order they are placed. If room comes free when pods of lower priority are evicted, " +
		"or when running Jobs end, it is a warning. A Job needs room for one pod, since its pods can take turns." + whenWarning,
	Check: report,
}

func (m miss) tellNoRoom() account {
	miss := m.Nearest
	if miss.Resource == corev1.ResourcePods {
		return account{
			field: m.Path, cause: "node " + miss.Node.Name + " holds as many pods as it can",
			help: m.fewerReplicas() + "remove other pods, or add a node",
		}
	}
	told := account{
		cause: fmt.Sprintf("the pod requests %s %s, and the nearest miss, node %s, has %s left",
			scheduler.Format(miss.Resource, miss.Requested), miss.Resource, miss.Node.Name, scheduler.Format(miss.Resource, miss.Left)),
		help: m.fewerReplicas() + "lower the request, or free or add capacity",
	}
	told.field, told.container = requestField(m.Workload, miss.Resource)
	return told
}
