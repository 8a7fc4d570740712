package schedule

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
)

var hostPortTaken = &check.Rule{
	Name:     hostPortTakenName,
	Stage:    check.StageSchedule,
	Predicts: failedOrRefused,
	Summary:  "Too few nodes have the pod's host port free.",
	Doc: "One pod on each node can hold a host port, for each protocol and address. With `hostNetwork`, every container port is a host port. kcheck, " +
		"like the scheduler, does not see ports that the node's own processes hold." + whenWarning,
	Check: report,
}

func (m miss) tellPortTaken() account {
	miss := m.Nearest
	told := account{
		cause: fmt.Sprintf("host port %d/%s of node %s is held by %s", miss.Port.Port, miss.Port.Protocol, miss.Node.Name, miss.Holder.SeenFrom(m.Namespace())),
		help:  m.fewerReplicas() + "use another port, or expose the pod through a Service instead of a host port",
	}
	if miss.Holder.Own {
		told.help = m.fewerReplicas() + "or expose the pod through a Service instead of a host port"
	}
	told.field, told.container = scheduler.PortField(m.Workload, miss.Port)
	return told
}
