package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

var evictions = []wording{
	{
		pattern: `low on resource: ([\w-]+)`, message: "the pod was evicted, as its node ran low on ${1}", byPressure: true,
		help: "pods that use more ${1} than they request go first: request what it uses",
	},
	{pattern: `had condition: \[(.*?)\]`, message: "the pod was evicted, as its node had ${1}", help: "look at what fills the node", byPressure: true},
	{
		pattern: `EmptyDir volume "([^"]+)" exceeds the limit "([^"]+)"`, message: `the pod was evicted for putting more than ${2} in the emptyDir "${1}"`,
		help: "raise its sizeLimit, or write less",
	},
	{
		pattern: `ephemeral (local )?storage`, message: "the pod was evicted for using more than its ephemeral-storage limit",
		help: "logs, emptyDirs and files written in the container all count: raise the limit, or use a volume",
	},
}

var providerFailures = []wording{
	{
		pattern: `InaccessibleImage`, message: "the virtual node's provider cannot pull the image (InaccessibleImage)",
		help: "check the name, and add a pull secret: the cluster's own identity does not reach a virtual node",
	},
	{
		pattern: `InvalidImageRegistryServer`, message: "the virtual node's provider refuses the registry name in a pull secret (InvalidImageRegistryServer)",
		help: "write the secret's server with neither scheme nor port", giveUpAfter: atOnce,
	},
}

func providerFailed(p *corev1.Pod) *symptom {
	sym := &symptom{
		stage: stageNode, status: check.ProviderFailed, cause: providerRefused, severity: check.Error,
		evidence: []check.Evidence{fact(p, none, p.Status.Reason, p.Status.Message)},
	}
	if mentions(p.Status.Message, "InaccessibleImage") {
		sym.also = []check.Status{check.ImagePullBackOff}
	}
	return sym.tell(providerFailures, p.Status.Message, "the virtual node's provider refuses the pod")
}

// failed explains a pod that is over. Where others have taken its place it is
// history: a warning for an hour, and then nothing.
func (e *exam) failed(s *subject, p *corev1.Pod) []*symptom {
	ended := p.CreationTimestamp.Time
	for _, condition := range p.Status.Conditions {
		if condition.LastTransitionTime.After(ended) {
			ended = condition.LastTransitionTime.Time
		}
	}
	alone := s.Value == p
	replaced := !alone && s.progress.unfinished == "" || slices.ContainsFunc(s.pods, func(other *corev1.Pod) bool {
		return other.Status.Phase != corev1.PodFailed && other.CreationTimestamp.After(p.CreationTimestamp.Time) && (s.job == nil || workload.Ready(other))
	})
	if replaced && s.job == nil && e.Now.Sub(ended) > time.Hour {
		return nil
	}
	var found []*symptom
	if disruption := workload.Condition(p, corev1.DisruptionTarget); p.Status.Reason == "" && disruption.Status == corev1.ConditionTrue {
		found = []*symptom{{
			stage: stageNode, status: check.Evicted, cause: podEvicted, severity: check.Error, firsthand: true,
			message:  "the cluster stopped the pod (" + disruption.Reason + ")",
			evidence: []check.Evidence{fact(p, ended, disruption.Reason, disruption.Message)},
		}}
	} else if p.Status.Reason == "" {
		found = e.containers(p)
	}
	if len(found) == 0 {
		found = []*symptom{stopped(p, ended)}
	}
	for _, sym := range found {
		switch {
		case alone:
			sym.giveUpAfter = atOnce
		case replaced:
			sym.severity = check.Warning
		}
	}
	return found
}

// stopped explains a pod that the kubelet ended or never let in.
func stopped(p *corev1.Pod, when time.Time) *symptom {
	reason, text := cmp.Or(p.Status.Reason, "Failed"), strings.TrimPrefix(p.Status.Message, "Pod was rejected: ")
	sym := &symptom{
		stage: stageNode, status: check.Status(reason), cause: podRejected, severity: check.Error, firsthand: true,
		evidence: []check.Evidence{fact(p, when, reason, p.Status.Message)},
	}
	switch {
	case reason == string(check.Evicted):
		sym.cause = podEvicted
		sym.tell(evictions, text, "the pod was evicted")
	case reason == string(deadlineExceeded):
		sym.stage, sym.cause, sym.field = stageContainer, jobFailed, "activeDeadlineSeconds"
		sym.message, sym.help = "the pod ran for longer than its activeDeadlineSeconds", "raise the deadline, or find what slows it"
	case reason == "Terminated" || reason == "NodeShutdown" || reason == "Shutdown" || reason == "Preempting":
		sym.status, sym.cause = check.Evicted, podEvicted
		sym.tell(nil, text, "the node stopped the pod")
	case strings.HasPrefix(reason, "OutOf") || reason == "NodeAffinity" || reason == "NodePorts":
		sym.status, sym.help = check.RefusedByNode, "nodeName bypasses the scheduler: without it, the pod goes to a node that fits"
		fallthrough
	default:
		sym.tell(nil, text, fmt.Sprintf("node %s refuses the pod (%s)", p.Spec.NodeName, reason))
	}
	return sym
}

// terminating reports a pod that outstays its grace period.
func (e *exam) terminating(p *corev1.Pod) []*symptom {
	// The timestamp is when the grace period ends.
	if e.Now.Before(p.DeletionTimestamp.Time) {
		return nil
	}
	sym := &symptom{
		stage: stageNode, status: terminating, cause: podTerminating, patience: openEnded, since: p.DeletionTimestamp.Time,
		message:  "the pod is deleted, but node " + p.Spec.NodeName + " has not stopped it",
		help:     "a volume that cannot be unmounted or a hung runtime does this: read the kubelet's log",
		evidence: e.eventsOf(p).because("Killing", "FailedKillPod", "FailedPreStopHook").evidence(),
	}
	if len(p.Finalizers) > 0 {
		sym.message, sym.help = fmt.Sprintf("the pod is deleted, but the finalizer %q holds it", p.Finalizers[0]),
			"check that the controller that owns the finalizer runs"
	}
	return []*symptom{sym}
}
