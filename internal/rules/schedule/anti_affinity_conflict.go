package schedule

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
)

var antiAffinityConflict = &check.Rule{
	Name:     antiAffinityConflictName,
	Stage:    check.StageSchedule,
	Predicts: failedScheduling,
	Summary:  "Required pod anti-affinity leaves too few nodes for the replicas.",
	Doc: "Replicas that must be kept apart need one node, or one zone, each. Anti-affinity also works both ways: " +
		"a pod cannot join the node or zone of another pod whose anti-affinity matches it. " +
		"`preferredDuringSchedulingIgnoredDuringExecution` keeps pods apart where it can and never blocks." + whenWarning,
	Check: report,
}

func (m miss) tellRepelled() account {
	miss := m.Nearest
	holder, where := miss.Holder.SeenFrom(m.Namespace()), "node "+miss.Node.Name
	if miss.Key != corev1.LabelHostname {
		where = miss.Key + "=" + miss.Node.Labels[miss.Key]
	}
	if miss.Reason == scheduler.Unwelcome {
		return account{
			field: m.MetadataPath().Child("labels"), cause: fmt.Sprintf("the anti-affinity of %s keeps pods with these labels off %s", holder, where),
			help: m.fewerReplicas() + "change these labels or that anti-affinity, or add a node",
		}
	}
	return account{
		field: m.Path.Child(scheduler.AntiAffinityField).Index(miss.Term).Child("topologyKey"),
		cause: fmt.Sprintf("anti-affinity keeps the pod off %s, which has %s", where, holder),
		help:  m.fewerReplicas() + "add nodes, or use preferredDuringSchedulingIgnoredDuringExecution",
	}
}
