package why

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

var schedulerReasons = []wording{
	{pattern: `no nodes available`, help: "the cluster has no node: add one"},
	{
		pattern: `Insufficient (cpu|memory|ephemeral-storage)`,
		help:    "lower the ${1} request, free some, or add a node. Requests count, not use, and a lone limit is the request too",
	},
	{pattern: `Insufficient ([^\s,]*[^\s,.])`, help: "add a node that offers ${1}, and check that its device plugin runs"},
	{pattern: `Too many pods`, help: "the nodes hold as many pods as they may: add a node"},
	{pattern: `free ports`, help: "only one pod on a node can have a hostPort: use a Service, or fewer replicas"},
	{pattern: `anti-affinity`, help: "lower replicas, add nodes, or make the anti-affinity preferred"},
	{pattern: `pod affinity`, help: "start the pods that it must run beside, or correct podAffinity"},
	{pattern: `topology spread`, help: "add nodes in the other domains, or use whenUnsatisfiable: ScheduleAnyway"},
	{
		pattern: `volume node affinity|PersistentVolume's node affinity|volume zone`,
		help:    "its volume can be reached only from other nodes: run a node there, or move the data",
	},
	{pattern: `persistent volumes to bind`, help: "its class provisions nothing: create a PersistentVolume that matches the claim"},
	{pattern: `max volume count`, help: "the nodes hold as many volumes as they may: add a node"},
	{pattern: `ReadWriteOncePod`, help: "another pod holds the claim: use one replica and the Recreate strategy"},
	{pattern: `node affinity/selector`, help: "compare nodeSelector and nodeAffinity with the nodes' labels"},
	{pattern: `were unschedulable`, help: "nodes are cordoned: uncordon one when its maintenance is over"},
	{pattern: `taint`, help: "add a toleration, or use nodes without the taint"},
}

// unscheduled explains a pod that has no node.
func (e *exam) unscheduled(p *corev1.Pod) *symptom {
	sym := &symptom{stage: stageSchedule, status: check.FailedScheduling, cause: unschedulable}
	if gates := p.Spec.SchedulingGates; len(gates) > 0 {
		sym.message, sym.help = fmt.Sprintf("the scheduling gate %q holds the pod back", gates[0].Name), "the controller that owns the gate must remove it"
		sym.patience, sym.field, sym.firsthand = patience{warning: brief.warning}, "schedulingGates", true
		return sym
	}
	history, condition := e.eventsOf(p), workload.Condition(p, corev1.PodScheduled)
	verdict := cmp.Or(condition.Message, said(history.because(string(check.FailedScheduling)).last()))
	if verdict != "" {
		sym.evidence = history.because(string(check.FailedScheduling), "TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp", "Nominated").
			orFact(fact(p, condition.LastTransitionTime.Time, condition.Reason, condition.Message))
	}
	if verdict == "" || mentions(verdict, "PersistentVolumeClaims", "persistentvolumeclaim ", "VolumeBinding", "ephemeral volume") {
		if waiting := e.waitsForClaim(p, verdict); waiting != nil {
			waiting.evidence = append(waiting.evidence, sym.evidence...)
			return waiting
		}
	}
	if verdict == "" {
		sym.patience, sym.firsthand = brief, true
		sym.message = fmt.Sprintf("the scheduler %q has not looked at the pod", cmp.Or(p.Spec.SchedulerName, corev1.DefaultSchedulerName))
		sym.help, sym.field = "check that a scheduler of that name runs", "schedulerName"
		return sym
	}
	sym.severity, sym.message = check.Error, "no node can take the pod: "+firstVerdict(verdict)
	if w, ok := read(schedulerReasons, firstVerdict(verdict)); ok {
		sym.help = w.help
	}
	if mentions(firstVerdict(verdict), "olume") {
		sym.stage, sym.also = stageVolume, []check.Status{check.ProvisioningFailed}
	}
	scaling := history.because("TriggeredScaleUp", "Nominated", "NotTriggerScaleUp", "FailedScaleUp").last()
	switch {
	case p.Status.NominatedNodeName != "":
		sym.severity, sym.patience, sym.firsthand = 0, lengthy, true
		sym.message = "the pod waits for pods of lower priority to leave node " + p.Status.NominatedNodeName
	case scaling != nil && (scaling.Reason == "TriggeredScaleUp" || scaling.Reason == "Nominated"):
		sym.severity, sym.patience, sym.firsthand = 0, lengthy, true
		sym.message, sym.help = "the pod waits for a node that the autoscaler is adding", "if none comes, look at the autoscaler's log and the cloud's quotas"
	}
	return sym
}

// firstVerdict leaves out what the scheduler adds on preemption.
func firstVerdict(message string) string {
	for _, tail := range []string{" no new claims to deallocate", " preemption:", ". not found"} {
		message, _, _ = strings.Cut(message, tail)
	}
	return strings.TrimRight(message, "., ")
}
