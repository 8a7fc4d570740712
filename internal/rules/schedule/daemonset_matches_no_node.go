package schedule

import "github.com/kcheck-dev/kcheck/internal/check"

var daemonSetMatchesNoNode = &check.Rule{
	Name:     daemonSetMatchesNoNodeName,
	Stage:    check.StageSchedule,
	Predicts: failedScheduling,
	Summary:  "A DaemonSet's selector, affinity and tolerations leave it no node.",
	Doc: `Kubernetes makes no pod and reports the DaemonSet as ready, with 0 of 0 pods, so nothing shows that it does not run.

It is always a warning, since a DaemonSet may be meant for nodes that come later, such as those with a GPU.`,
	YieldsTo: []string{"no-node-for-platform"},
	Check:    report,
}
