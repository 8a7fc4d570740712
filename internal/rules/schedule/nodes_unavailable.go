package schedule

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
)

var nodesUnavailable = &check.Rule{
	Name:     nodesUnavailableName,
	Stage:    check.StageSchedule,
	Traits:   check.BlocksReplacement,
	Predicts: failedOrRefused,
	Summary:  "Every node that the pod could use is cordoned, not ready or under pressure.",
	Doc: `The manifest is sound, but its pods stay Pending until a node recovers or is uncordoned. DaemonSets tolerate cordons and pressure.` +
		whenWarning,
	Check: report,
}

func (m miss) tellUnavailable() account {
	node := m.Nearest.Node.Name
	told := account{
		field: m.tolerationsField(), cause: fmt.Sprintf("node %s would take the pod, but is %s", node, m.Nearest.Condition()),
		help: "see what ails the node:\n  kubectl describe node " + node,
	}
	if m.Nearest.Taint.Key == corev1.TaintNodeUnschedulable {
		told.help = "once its maintenance is over:\n  kubectl uncordon " + node
	}
	return told
}
