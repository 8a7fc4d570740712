package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var probeAnswers = []wording{
	{
		pattern: `strconv\.Atoi: parsing "([^"]*)"|port "?([\w-]+)"? not found`, message: `no port of the container is named "${1}${2}"`,
		help: "give a containerPort that name, or use the number", giveUpAfter: atOnce,
	},
	{
		pattern: "exec: \"([^\"]+)\": (?:executable file not found|stat )|executable file `([^`]+)` not found",
		message: `its command "${1}${2}" is not in the image`,
		help:    "use an httpGet or tcpSocket probe, or a command that the image has", giveUpAfter: atOnce,
	},
	{pattern: `HTTP response to HTTPS client`, message: "the port speaks plain HTTP", help: "remove scheme: HTTPS", giveUpAfter: atOnce},
	{
		pattern: `(?:127\.0\.0\.1|\[::1\]):(\d+): connect: connection refused`, message: "nothing listens on port ${1} of localhost",
		help: "check the port",
	},
	{
		pattern: `:(\d+): connect: connection refused`, message: "nothing listens on port ${1}",
		help: "check the port, and that the program listens on 0.0.0.0 and not only on localhost",
	},
	{pattern: `statuscode: (404)`, message: "the answer is ${1}", help: "check the probe's path", notTraffic: true},
	{pattern: `statuscode: (40[13])`, message: "the answer is ${1}", help: "the probe has no login: use a path that needs none", notTraffic: true},
	{pattern: `statuscode: (\d+)`, message: "the answer is ${1}", help: "the program reports that it is unwell: read its log"},
	{
		pattern: `deadline exceeded|timeout|timed out`, message: "it gets no answer in time", byPressure: true,
		help: "raise timeoutSeconds, which is 1 by default, and check for a CPU limit that throttles the program",
	},
}

// probe is one of a container's probes.
type probe struct {
	*corev1.Probe
	// kind is liveness, readiness or startup.
	kind string
}

func (pr probe) String() string {
	switch {
	case pr.HTTPGet != nil:
		return fmt.Sprintf("the %s probe (GET %s on port %s)", pr.kind, cmp.Or(pr.HTTPGet.Path, "/"), pr.HTTPGet.Port.String())
	case pr.TCPSocket != nil:
		return fmt.Sprintf("the %s probe (port %s)", pr.kind, pr.TCPSocket.Port.String())
	}
	return "the " + pr.kind + " probe"
}

func seconds[T int32 | int64](n T) time.Duration { return time.Duration(n) * time.Second }

// allowance is about how long a container lives if the probe never passes.
func (pr probe) allowance() time.Duration {
	return seconds(pr.InitialDelaySeconds) + seconds(pr.PeriodSeconds)*time.Duration(pr.FailureThreshold)
}

func (pr probe) failures(history events) events {
	return history.because(string(check.Unhealthy)).where(func(event *corev1.Event) bool {
		return strings.HasPrefix(strings.ToLower(said(event)), pr.kind+" probe")
	})
}

// symptom words the probe's latest answer, after the lead.
func (pr probe) symptom(lead string, failures events) *symptom {
	sym := &symptom{
		stage: stageProbe, status: check.Unhealthy, cause: probeFails, field: object.Path(pr.kind + "Probe"),
		message: lead, evidence: failures.evidence(), firsthand: true,
	}
	if w, ok := read(probeAnswers, said(failures.last())); ok && (pr.Exec == nil || w.giveUpAfter != 0 || w.byPressure) {
		sym.message, sym.help, sym.giveUpAfter, sym.byPressure = lead+": "+w.message, w.help, w.giveUpAfter, w.byPressure
		sym.firsthand, sym.notTraffic = w.giveUpAfter == 0, w.notTraffic
	}
	return sym
}

func killers(c *corev1.Container) []probe {
	return slices.DeleteFunc([]probe{{c.StartupProbe, "startup"}, {c.LivenessProbe, "liveness"}}, func(pr probe) bool { return pr.Probe == nil })
}

func (pr probe) kills(history events) events {
	return history.because("Killing").saying("failed " + pr.kind + " probe")
}

// probeKill is nil unless a probe ended the run. The exit code alone does not
// tell: a program may answer the kubelet's signal with any.
func probeKill(p *corev1.Pod, c *corev1.Container, end *corev1.ContainerStateTerminated, history events) *symptom {
	for _, pr := range killers(c) {
		if len(pr.kills(history).notBefore(end.StartedAt.Time)) > 0 {
			return killed(c, pr, history, "kills")
		}
	}
	// The kubelet drops events that repeat, and all of them expire.
	signalled := end.ExitCode == 137 || end.ExitCode == 143
	for _, pr := range killers(c) {
		lasted := end.FinishedAt.Sub(end.StartedAt.Time)
		if end.ExitCode == 137 {
			lasted -= seconds(ptr.Deref(cmp.Or(pr.TerminationGracePeriodSeconds, p.Spec.TerminationGracePeriodSeconds), 30))
		}
		onCue := (lasted - pr.allowance()).Abs() <= seconds(pr.PeriodSeconds+pr.TimeoutSeconds)+2*time.Second
		switch seen := len(pr.kills(history)) > 0; {
		case seen && (signalled || onCue):
			return killed(c, pr, history, "kills")
		case signalled && onCue:
			sym := killed(c, pr, history, "probably kills")
			sym.help = lines(sym.help, "No event says so, but the container lives just as long as the probe allows.")
			return sym
		}
	}
	return nil
}

// beingKilled reports a first kill, which shows in the status only after the grace period.
func (e *exam) beingKilled(p *corev1.Pod, c *corev1.Container, started time.Time) *symptom {
	if e.Now.Sub(started) > recent {
		return nil
	}
	for _, pr := range killers(c) {
		if history := e.eventsOf(p).about(c.Name); len(pr.kills(history).notBefore(started.Add(time.Second))) > 0 {
			sym := killed(c, pr, history, "kills")
			sym.severity, sym.run, sym.next = check.Error, &run{}, e.logsCommand(p, c.Name, false)
			return sym
		}
	}
	return nil
}

func killed(c *corev1.Container, pr probe, history events, verb string) *symptom {
	sym := pr.symptom(fmt.Sprintf("%s %s the container", pr, verb), pr.failures(history))
	sym.cause, sym.also, sym.firsthand = killedByProbe, []check.Status{check.CrashLoopBackOff}, true
	sym.evidence = append(sym.evidence, pr.kills(history).evidence()...)
	switch {
	case pr.kind == "startup":
		sym.help = lines(sym.help, fmt.Sprintf("if the program needs more than %s to start, raise failureThreshold.", pr.allowance()))
	case c.StartupProbe == nil:
		sym.help = lines(sym.help, fmt.Sprintf("if the program needs more than %s to start, add a startupProbe, which holds the liveness probe off.",
			pr.allowance()))
	}
	if pr.kind == "liveness" && c.ReadinessProbe != nil && equality.Semantic.DeepEqual(pr.ProbeHandler, c.ReadinessProbe.ProbeHandler) {
		sym.help = lines(sym.help, "it is identical to the readiness probe, so a pod that is only busy, or waits for a dependency, is killed too.")
	}
	return sym
}

// probed gives a symptom for each running container that a probe holds back.
func (e *exam) probed(p *corev1.Pod, statuses []corev1.ContainerStatus) []*symptom {
	var found []*symptom
	for _, status := range statuses {
		c := containerNamed(p, status.Name)
		pr := probe{c.ReadinessProbe, "readiness"}
		if c.StartupProbe != nil && !ptr.Deref(status.Started, false) {
			pr = probe{c.StartupProbe, "startup"}
		}
		if status.Ready || status.State.Running == nil || pr.Probe == nil {
			continue
		}
		started := status.State.Running.StartedAt.Time
		sym := pr.symptom(pr.String()+" fails", pr.failures(e.eventsOf(p).about(c.Name)))
		sym.container, sym.run, sym.next = c.Name, &run{}, e.logsCommand(p, c.Name, false)
		sym.since = started.Add(seconds(pr.InitialDelaySeconds))
		if lost := workload.Condition(p, corev1.PodReady).LastTransitionTime; lost.After(sym.since) {
			sym.since = lost.Time
		}
		switch {
		case sym.giveUpAfter != 0:
			sym.severity = check.Error
		case pr.kind == "startup":
			// Its author has said how long a start may take.
			sym.patience = patience{warning: brief.warning}
			sym.help = lines(sym.help, fmt.Sprintf("it may yet pass: it allows %s.", pr.allowance()))
		case len(sym.evidence) == 0:
			sym.patience = patience{error: brief.warning + seconds(pr.PeriodSeconds)}
		default:
			sym.patience = patience{error: brief.warning}
		}
		found = append(found, sym)
	}
	return found
}

// unready explains a running pod that is not ready, though no container has failed.
func (e *exam) unready(p *corev1.Pod) []*symptom {
	if found := e.probed(p, slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)); len(found) > 0 {
		return found
	}
	if slices.ContainsFunc(p.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.State.Waiting != nil }) {
		return []*symptom{e.preparing(p)}
	}
	// One container of a Job's pod may end long before the others.
	if slices.ContainsFunc(p.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.State.Terminated != nil }) {
		return nil
	}
	ready := workload.Condition(p, corev1.PodReady)
	sym := &symptom{
		stage: stageProbe, status: check.Unhealthy, cause: probeFails, patience: brief, since: ready.LastTransitionTime.Time, firsthand: true,
		message:  "the pod is not ready, though its containers run",
		evidence: []check.Evidence{fact(p, ready.LastTransitionTime.Time, cmp.Or(ready.Reason, "NotReady"), ready.Message)},
	}
	for _, gate := range p.Spec.ReadinessGates {
		if workload.Condition(p, gate.ConditionType).Status != corev1.ConditionTrue {
			sym.message, sym.field = fmt.Sprintf("the readiness gate %q is not met", gate.ConditionType), "readinessGates"
			sym.help, sym.patience = "the controller that owns it, such as a load balancer's, has not passed the pod", lengthy
			return []*symptom{sym}
		}
	}
	if lost := e.eventsOf(p).because(string(check.NodeNotReady)); len(lost) > 0 {
		sym.stage, sym.status, sym.cause, sym.evidence = stageNode, check.NodeNotReady, nodeUnhealthy, lost.evidence()
		sym.message, sym.patience = "the pod lost its readiness when node "+p.Spec.NodeName+" stopped being ready", patience{error: atOnce}
	}
	return []*symptom{sym}
}
