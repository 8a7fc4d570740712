package why

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

var sandboxFailures = []wording{
	{
		pattern: `no runtime for "([^"]+)" is configured|failed to find runtime handler (\S+)`, message: `the node's runtime has no handler "${1}${2}"`,
		help: "install it on the node, or give the RuntimeClass a node selector", giveUpAfter: atOnce,
	},
	{
		pattern: `failed to assign an IP address|no IP addresses available|failed to allocate for range|range is full`,
		message: "the network plugin has no IP address left for the pod", help: "enlarge the subnet or the node's pod range, or add a node",
	},
	{
		pattern: `cni plugin not initialized|NetworkPluginNotReady|no CNI configuration|cni config uninitialized`,
		message: "the node's network plugin is not ready", help: "look at the plugin's pods, usually in kube-system",
	},
	{
		pattern: `failed to get sandbox image "([^"]+)"`, message: "the node cannot pull its sandbox image ${1}",
		help: "check the node's route to that registry; pull secrets do not apply to this image",
	},
	{pattern: `no space left on device`, message: "the node has no space left for the pod", help: "free disk space on the node", byPressure: true},
}

// preparing explains a pod that has a node, and no container that has failed or is ready.
func (e *exam) preparing(p *corev1.Pod) *symptom {
	history := e.eventsOf(p)
	for _, status := range p.Status.InitContainerStatuses {
		if c := containerNamed(p, status.Name); status.State.Running != nil && c.RestartPolicy == nil {
			return &symptom{
				stage: stageContainer, status: creating, cause: slowStart, patience: openEnded, since: status.State.Running.StartedAt.Time,
				container: c.Name, message: "the init container has not finished", help: "its log may say what it waits for",
				run: &run{}, next: e.logsCommand(p, c.Name, false), also: []check.Status{check.PodInitializing},
			}
		}
	}
	if sidecars := e.probed(p, p.Status.InitContainerStatuses); len(sidecars) > 0 {
		return sidecars[0]
	}
	// Each step begins only when the one before is done, so the latest event counts.
	mounts := history.because(string(check.FailedMount), "FailedAttachVolume", "FailedMapVolume")
	sandbox := history.because(string(failedSandbox), "NetworkNotReady", "FailedCreatePodContainer")
	pulls := history.because("Pulling", "Pulled", "Created", "Started")
	switch {
	case len(pulls) > 0 && len(sandbox.notBefore(lastSeen(pulls.last()).Add(1))) == 0:
		if last := pulls.last(); last.Reason == "Pulling" {
			return e.pulling(p, last)
		}
	case len(sandbox) > 0:
		return noSandbox(p, sandbox)
	case len(mounts) > 0:
		if attached := history.because("SuccessfulAttachVolume").last(); attached != nil {
			mounts = mounts.where(func(event *corev1.Event) bool {
				return event.Reason != "FailedAttachVolume" || lastSeen(event).After(lastSeen(attached))
			})
		}
		if len(mounts) > 0 {
			return unmounted(p, mounts)
		}
	}
	sym := &symptom{
		stage: stageContainer, status: creating, cause: slowStart, patience: lengthy, byPressure: true, evidence: history.evidence(),
		since:   workload.Condition(p, corev1.PodScheduled).LastTransitionTime.Time,
		message: "the containers are still being created, and no event says why", help: "the kubelet's log on the node has the rest",
		also: []check.Status{check.FailedMount},
	}
	if len(p.Status.ContainerStatuses) == 0 {
		sym.stage, sym.patience, sym.also = stageNode, brief, []check.Status{check.FailedScheduling}
		sym.message = fmt.Sprintf("node %s has not taken up the pod", p.Spec.NodeName)
		sym.help = "check that its kubelet runs"
		if cluster.Get[*corev1.Node](e.view, "", p.Spec.NodeName).Absent() {
			sym.status, sym.cause, sym.severity, sym.field = check.FailedScheduling, unschedulable, check.Error, "nodeName"
			sym.message, sym.help = fmt.Sprintf("the pod is bound to node %s, which does not exist", p.Spec.NodeName),
				"if the template sets nodeName, correct or remove it"
		}
	}
	return sym
}

func noSandbox(p *corev1.Pod, history events) *symptom {
	sym := &symptom{stage: stageNetwork, status: failedSandbox, cause: sandboxFailed, severity: check.Error, evidence: history.evidence()}
	text := said(history.last())
	sym.tell(sandboxFailures, text, "the node cannot set up the pod's sandbox")
	if !mentions(text, "network", "CNI", "cni") {
		sym.stage = stageContainer
	}
	if sym.stage == stageContainer && sym.giveUpAfter == 0 {
		sym.blameTinyLimit(p)
	}
	// Network plugins often fail once while a node starts.
	if sym.giveUpAfter == 0 && len(history) == 1 && cmp.Or(history[0].Count, 1) == 1 {
		sym.severity, sym.patience = 0, brief
	}
	return sym
}
