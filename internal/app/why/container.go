package why

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

// none is the time of evidence that is the present state.
var none time.Time

// startFailures are those of the kubelet and the runtime, before the program runs.
var startFailures = []wording{
	{
		pattern: `\b(secret|configmap) "([^"]+)" not found`, message: `the environment needs the ${1} "${2}", which does not exist`, missing: "${1}/${2}",
		help: "create it in the pod's namespace, or mark the reference optional", giveUpAfter: unlessItArrives,
	},
	{
		pattern: `couldn't find key (\S+) in (Secret|ConfigMap) [^/]+/(\S+)`, message: `${2} "${3}" has no key "${1}"`, missing: "${2}/${3}/${1}",
		help: "add the key, or correct the reference", giveUpAfter: unlessItArrives,
	},
	{pattern: `failed to sync \w+ cache`, message: "the kubelet has not yet read an object that the environment needs", transient: true},
	{
		pattern: `runAsNonRoot and image will run as root`, message: "runAsNonRoot is set, but the image runs as root",
		help: "set runAsUser to a non-zero number, or give the image a numeric USER", giveUpAfter: atOnce,
	},
	{
		pattern: `non-numeric user \((.*?)\)`, message: `runAsNonRoot is set, but the image's user "${1}" is a name, which the kubelet cannot verify`,
		help: "set runAsUser to that user's number", giveUpAfter: atOnce,
	},
	{pattern: `runAsUser breaks non-root`, message: "runAsNonRoot is set, but runAsUser is 0", help: "use another user", giveUpAfter: atOnce},
	{
		pattern: `no command specified`, message: "there is no command: the image has no ENTRYPOINT or CMD, and the pod gives none",
		help: "set command, and check that the name is that of an image", giveUpAfter: atOnce,
	},
	{
		pattern: `no users found|unable to find user`, message: "the image's USER is not in its /etc/passwd",
		help: "set runAsUser to a number, or add the user to the image", giveUpAfter: atOnce,
	},
	{
		pattern: `exec: \\*"(-[^"\\]*)\\*": executable file not found`, message: `"${1}" is run as the program: args replaces the image's whole CMD`,
		help: "put the program first in args, or set command", giveUpAfter: atOnce,
	},
	{
		pattern: `exec: \\*"([^"\\]* [^"\\]*)\\*": (executable file not found|stat )`, message: `the command "${1}" is one word, so no such program is found`,
		help: "give each argument a list item of its own, or run it with sh -c", giveUpAfter: atOnce,
	},
	{
		pattern: "exec: \\\\*\"([^\"\\\\]+)\\\\*\": (?:executable file not found|stat .*no such file)|executable file `([^`]+)` not found",
		message: `the command "${1}${2}" is not in the image`, help: "check its spelling and the image's PATH. Minimal images have no shell",
		giveUpAfter: atOnce,
	},
	{
		pattern: `exec: \\*"([^"\\]+)\\*": (permission denied|is a directory)`, message: `the command "${1}" is not executable (${2})`,
		help: "set its mode: chmod +x in the image, or defaultMode: 0755 on a ConfigMap volume", giveUpAfter: atOnce,
	},
	{
		pattern: `to rootfs at \\*"([^"\\]+)\\*".*not a directory`, message: "the mount at ${1} puts a folder on a file, or a file on a folder",
		help: "a subPath that is no key becomes an empty folder, and no single file can be mounted inside a ConfigMap or Secret volume", giveUpAfter: atOnce,
	},
	{
		pattern: `to rootfs at \\*"([^"\\]+)\\*".*read-only file system`, message: "the mount point ${1} cannot be made, as it lies in a read-only volume",
		help: "mount the two side by side, or join them in a projected volume", giveUpAfter: atOnce,
	},
	{pattern: `OOM-killed|memory limit`, message: "the memory limit is too small for the container to start", help: "raise it", giveUpAfter: atOnce},
	{pattern: `no space left on device`, message: "the node has no space left for the container", help: "free disk space on the node", byPressure: true},
}

func containerNamed(p *corev1.Pod, name string) *corev1.Container {
	for _, containers := range [][]corev1.Container{p.Spec.InitContainers, p.Spec.Containers} {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return &containers[i]
		}
	}
	return &corev1.Container{Name: name}
}

// containers gives a symptom for each container that cannot start or stay up.
func (e *exam) containers(p *corev1.Pod) []*symptom {
	var found []*symptom
	for i, statuses := range [][]corev1.ContainerStatus{p.Status.InitContainerStatuses, p.Status.ContainerStatuses} {
		for j := range statuses {
			c := containerNamed(p, statuses[j].Name)
			mayEnd := i == 0 && c.RestartPolicy == nil || p.Spec.RestartPolicy != corev1.RestartPolicyAlways || !workload.Alive(p)
			if sym := e.container(p, c, &statuses[j], mayEnd); sym != nil {
				sym.container, found = c.Name, append(found, sym)
			}
		}
	}
	return found
}

func (e *exam) container(p *corev1.Pod, c *corev1.Container, status *corev1.ContainerStatus, mayEnd bool) *symptom {
	state, last := status.State, status.LastTerminationState.Terminated
	switch {
	case state.Terminated != nil:
		// The kubelet stops sidecars when the rest has ended.
		if mayEnd && state.Terminated.ExitCode == 0 || c.RestartPolicy != nil && p.Status.Phase == corev1.PodFailed {
			return nil
		}
		return e.ended(p, c, status, state.Terminated)
	case state.Running != nil:
		return e.running(p, c, status)
	case state.Waiting == nil:
		return nil
	}
	if sym := e.unpulled(p, c, state.Waiting); sym != nil {
		return sym
	}
	switch reason := state.Waiting.Reason; {
	case reason == string(check.CreateContainerConfigError) || reason == string(check.CreateContainerError):
		return e.notStarted(p, c, check.Status(reason), fact(p, none, reason, state.Waiting.Message))
	case reason == "RunContainerError":
		return e.notStarted(p, c, check.CrashLoopBackOff, fact(p, none, reason, state.Waiting.Message))
	case reason == "PostStartHookError":
		return e.hookFailed(p, c, []check.Evidence{fact(p, none, reason, state.Waiting.Message)})
	case reason == "" || reason == "ContainerCreating" || reason == "PodInitializing":
		return nil
	// The kubelet gives a pull secret's decoding error as the reason.
	case mentions(reason, "illegal base64", "unable to parse auth field", "cannot unmarshal"):
		sym := e.notStarted(p, c, check.ImagePullBackOff, fact(p, none, "Failed", cmp.Or(state.Waiting.Message, reason)))
		sym.stage, sym.cause, sym.message = stageImage, pullFailed, "a pull secret does not decode: "+gist(reason)
		sym.help = "make it again with `kubectl create secret docker-registry`"
		return sym
	case last != nil:
		return e.ended(p, c, status, last)
	default:
		return e.notStarted(p, c, check.Status(reason), fact(p, none, reason, state.Waiting.Message))
	}
}

func (e *exam) notStarted(p *corev1.Pod, c *corev1.Container, status check.Status, state check.Evidence) *symptom {
	sym := &symptom{
		stage: stageContainer, status: status, cause: containerNotStarted, severity: check.Error,
		evidence: e.eventsOf(p).about(c.Name).because("Failed").saying(suggest.Shortened(gist(state.Message), 1000)).orFact(state),
	}
	// CRI-O finds out at creation what containerd does at the start.
	if status == check.CreateContainerError && mentions(state.Message, "executable file", "exec: ") {
		sym.also = []check.Status{check.CrashLoopBackOff}
	}
	sym.tell(startFailures, state.Message, "the container cannot be started")
	if mentions(state.Message, "OOM-killed", "memory limit", "cgroup") {
		sym.blameTinyLimit(p)
	}
	return sym
}

func (e *exam) hookFailed(p *corev1.Pod, c *corev1.Container, evidence []check.Evidence) *symptom {
	return &symptom{
		stage: stageContainer, status: check.CrashLoopBackOff, cause: containerNotStarted, severity: check.Error, field: "lifecycle.postStart", firsthand: true,
		message: "the postStart hook fails, so the kubelet kills the container", evidence: evidence, next: e.logsCommand(p, c.Name, true),
		help: "the hook starts together with the program, which may not be up yet: make it retry. The kubelet's log has its output",
	}
}

// recent is how long the kubelet itself remembers a crash.
const recent = 10 * time.Minute

// running reports a container that is up only between failures.
func (e *exam) running(p *corev1.Pod, c *corev1.Container, status *corev1.ContainerStatus) *symptom {
	last, started := status.LastTerminationState.Terminated, status.State.Running.StartedAt.Time
	// A node's reboot ends every container with no reason known.
	if last == nil || e.Now.Sub(started) > recent || last.Reason == "Unknown" || last.Reason == "ContainerStatusUnknown" {
		return e.beingKilled(p, c, started)
	}
	sym := e.ended(p, c, status, last)
	lasted := time.Duration(0)
	if last.StartedAt.Unix() > 0 {
		lasted = last.FinishedAt.Sub(last.StartedAt.Time)
	}
	outlived := e.Now.Sub(started) > lasted+lasted/2+10*time.Second
	once := status.RestartCount < 2 && sym.cause == containerExits
	if outlived || once || lasted > recent {
		if !status.Ready && outlived {
			return nil
		}
		sym.severity, sym.giveUpAfter = check.Warning, 0
		sym.help = lines(sym.help, "It has been restarted, and runs now.")
	}
	return sym
}

// run is one run of a container.
type run struct {
	// previous is set if the container has been started again since.
	previous bool
	// end is nil while it runs.
	end *corev1.ContainerStateTerminated
}

// restartsBeforeGivingUp take over a minute, in which a dependency may come up.
const restartsBeforeGivingUp = 4

// ended tells why a run of a container came to an end.
func (e *exam) ended(p *corev1.Pod, c *corev1.Container, status *corev1.ContainerStatus, end *corev1.ContainerStateTerminated) *symptom {
	if end.Reason == "StartError" || end.Reason == "ContainerCannotRun" {
		return e.notStarted(p, c, check.CrashLoopBackOff, fact(p, end.FinishedAt.Time, end.Reason, end.Message))
	}
	history := e.eventsOf(p).about(c.Name)
	hooks := history.because("FailedPostStartHook")
	var sym *symptom
	switch {
	case end.Reason == string(check.OOMKilled):
		sym = outOfMemory(c)
	case len(hooks.notBefore(end.StartedAt.Time)) > 0:
		sym = e.hookFailed(p, c, hooks.evidence())
	default:
		if sym = probeKill(p, c, end, history); sym == nil {
			sym = exited(c, end)
		}
	}
	account := fmt.Sprintf("exit code %d", end.ExitCode)
	if end.StartedAt.Unix() > 0 {
		account += fmt.Sprintf(" after %s", end.FinishedAt.Sub(end.StartedAt.Time))
	}
	if status.RestartCount > 0 {
		account += fmt.Sprintf("; restarts: %d", status.RestartCount)
	}
	sym.evidence = slices.Concat(sym.evidence, []check.Evidence{fact(p, end.FinishedAt.Time, cmp.Or(end.Reason, "Terminated"), account)},
		history.because("BackOff").saying("restarting").evidence())
	sym.severity, sym.run = check.Error, &run{previous: status.State.Running != nil, end: end}
	sym.next = e.logsCommand(p, c.Name, sym.run.previous)
	if workload.Alive(p) {
		sym.seen = end.FinishedAt.Time
	}
	if status.RestartCount >= restartsBeforeGivingUp {
		sym.giveUpAfter = atOnce
	}
	return sym
}

func (e *exam) logsCommand(p *corev1.Pod, container string, previous bool) string {
	if previous {
		return e.kubectl(p.Namespace, "logs", p.Name, "-c", container, "--previous")
	}
	return e.kubectl(p.Namespace, "logs", p.Name, "-c", container)
}
