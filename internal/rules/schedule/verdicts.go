package schedule

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const (
	noMatchingNodeName         = "no-matching-node"
	daemonSetMatchesNoNodeName = "daemonset-matches-no-node"
	untoleratedTaintName       = "untolerated-taint"
	nodesUnavailableName       = "nodes-unavailable"
	resourceNotOfferedName     = "resource-not-offered"
	podTooLargeName            = "pod-too-large"
	notEnoughRoomName          = "not-enough-room"
	hostPortTakenName          = "host-port-taken"
	podAffinityUnmetName       = "pod-affinity-unmet"
	antiAffinityConflictName   = "anti-affinity-conflict"
	topologySpreadUnmetName    = "topology-spread-unmet"
)

// whenWarning ends the documentation of each rule that the scheduler model decides.
const whenWarning = "\n\nIt is only a warning where a node may be added (a Karpenter NodePool or declared pool that suits the pod, cluster-autoscaler, " +
	"GKE Autopilot, Fargate), where the pod has another scheduler or a scheduling gate, and with `--profile`."

var (
	failedScheduling = []check.Status{check.FailedScheduling}
	// The kubelet repeats some of the scheduler's tests.
	failedOrRefused = []check.Status{check.FailedScheduling, check.RefusedByNode}
)

func report(pass *check.Pass) { verdicts.Of(pass.Facts).Report(pass) }

// verdicts gives each workload at most one finding, under the rule of its nearest miss.
var verdicts = check.NewAnalysis(func(facts *check.Facts) check.Verdicts {
	plan, found := scheduler.Of(facts), check.Verdicts{}
	for _, w := range facts.Workloads {
		if outcome := plan.Outcomes[w]; outcome.Shortfall != nil {
			miss{facts, w, outcome.Shortfall}.file(found)
		} else if scheduler.Starts(w) && !outcome.Settled {
			fileUnverified(found, facts, plan, w)
		}
	}
	return found
})

// miss is a workload of which some pods find no node.
type miss struct {
	facts *check.Facts
	*workload.Workload
	*scheduler.Shortfall
}

// account is a rule's telling of a miss.
type account struct {
	field     object.Path
	container string
	// cause is a clause on what the nodes lack.
	cause, help string
	// doubt is the rule's own reason why the pods may be placed after all.
	doubt string
	fix   *check.Fix
}

func (m miss) file(found check.Verdicts) {
	rule, told := m.tell()
	if rule == "" {
		return
	}
	finding := check.Finding{
		Object: m.Object, Field: told.field, Container: told.container,
		Message: fmt.Sprintf("%s (%s)", told.cause, m.Tally), Help: told.help, Fix: told.fix,
	}
	if node := m.Pod.Spec.NodeName; node != "" { // The scheduler never sees it, and so counts no nodes.
		finding.Message = told.cause
		if !m.IsDaemonSet() && nodeset.Of(m.facts.Cluster).Node(node) != nil {
			finding.Predicts = check.RefusedByNode
		}
	}
	switch {
	case m.IsDaemonSet() && m.Wanted == 0:
		rule = daemonSetMatchesNoNodeName
		finding.Doubts |= check.NotFatal
		finding.Message = "it runs on no node: " + finding.Message
	case m.IsDaemonSet() && m.Placed > 0:
		finding.Doubts |= check.SomeNodes
		finding.Message = fmt.Sprintf("its pod fits only %d of its %d nodes: %s", m.Placed, m.Wanted, finding.Message)
	case m.Placed > 0:
		finding.Message = fmt.Sprintf("only %d of %d replicas can be placed: %s", m.Placed, m.Wanted, finding.Message)
	}
	for _, doubt := range []string{m.Doubt, told.doubt} {
		if doubt != "" {
			finding.Doubts |= check.MayBeSupplied
			finding.Message = finding.Message + ", but " + doubt
			break
		}
	}
	if finding.Certain() && m.Nearest.Reason <= scheduler.TooLarge && m.Pod.Spec.NodeName == "" && m.facts.Cluster.Local() == (cluster.Local{}) {
		finding.Help += "\nIf an autoscaler adds such nodes on demand, declare them as " + m.facts.Settings.Name(check.SettingPools) + "."
	}
	found.Add(rule, finding)
}

func (m miss) tell() (rule string, told account) {
	switch reason := m.Nearest.Reason; {
	case reason == scheduler.NotSelected:
		return noMatchingNodeName, m.tellNotSelected()
	case reason == scheduler.Tainted:
		return untoleratedTaintName, m.tellTainted()
	case reason == scheduler.Unavailable:
		return nodesUnavailableName, m.tellUnavailable()
	case reason == scheduler.NotOffered:
		return resourceNotOfferedName, m.tellNotOffered()
	case reason == scheduler.TooLarge:
		return podTooLargeName, m.tellTooLarge()
	case reason == scheduler.NoRoom:
		return notEnoughRoomName, m.tellNoRoom()
	case reason == scheduler.PortTaken:
		return hostPortTakenName, m.tellPortTaken()
	case reason == scheduler.AffinityUnmet:
		return podAffinityUnmetName, m.tellAffinityUnmet()
	case reason >= scheduler.Repelled:
		return antiAffinityConflictName, m.tellRepelled()
	case reason >= scheduler.SpreadKeyMissing:
		return topologySpreadUnmetName, m.tellSpreadUnmet()
	}
	// The storage rules report volumes that no selected node reaches.
	return "", account{}
}

// fewerReplicas offers a count that fits, where that is a way out.
func (m miss) fewerReplicas() string {
	if m.Placed == 0 || m.IsDaemonSet() {
		return ""
	}
	return fmt.Sprintf("lower replicas to %d, ", m.Placed)
}

// nodeLabelKeys lists the keys that any node has.
func (m miss) nodeLabelKeys() []string {
	return nodeLabels.Of(m.facts).keys
}
