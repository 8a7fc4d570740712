// Package rehearsal declares the rules whose findings come from running the
// containers. No checker runs them: internal/rehearse reports under their names.
package rehearsal

import "github.com/kcheck-dev/kcheck/internal/check"

// Rules lists them.
func Rules() []*check.Rule {
	return []*check.Rule{Crash, OutOfMemory, NotReady, SlowStart, APIRefused, NotRehearsed}
}

const (
	topic = "rehearsals"
	needs = "It needs `--rehearse`, which runs the containers: see [rehearsal](../rehearsal.md).\n\n"
)

// Crash is for a container that exits, or cannot be started.
var Crash = &check.Rule{
	Name: "rehearsal-crash", Stage: check.StageStart, Topic: topic,
	Predicts: []check.Status{check.CrashLoopBackOff},
	Summary:  "The program exited when kcheck ran it.",
	Doc: needs + "The container ended, its `postStart` hook failed, or a Job's container exited with a code other than 0. " +
		"kcheck then runs it again with one restriction lifted, such as `readOnlyRootFilesystem`. If that helps, the finding points at the setting. " +
		"If not, it points at the argument, variable or " +
		"ConfigMap line that the end of the program's log names.\n\n" +
		"It is an error if that second run proved the cause, or if the pod had everything that the real one will have. Otherwise it says what the pod lacked.",
}

// OutOfMemory is for a container that the kernel kills at its limit.
var OutOfMemory = &check.Rule{
	Name: "rehearsal-out-of-memory", Stage: check.StageStart, Topic: topic,
	Predicts: []check.Status{check.OOMKilled},
	Summary:  "The program needed more than its memory limit to start.",
	Doc: needs + "The kernel killed the program at `resources.limits.memory`. kcheck runs it again with more, gives the most that it then used, " +
		"and offers a limit with which it has seen the program start.\n\n" +
		"That is the memory for starting. Under load the program may need more.",
}

// NotReady is for a probe that never passes, and an init container that never ends.
var NotReady = &check.Rule{
	Name: "rehearsal-not-ready", Stage: check.StageStart, Topic: topic,
	Predicts: []check.Status{check.Unhealthy, check.PodInitializing},
	Summary:  "The program ran, but its pod never became ready.",
	Doc: needs + "A probe kept failing, or an init container kept waiting, while the pod had nothing left to do. The finding gives the probe's answer " +
		"and the ports on which the pod listens. Probes go to the pod's own address, as the kubelet's do, so a server on 127.0.0.1 fails them.\n\n" +
		"It is an error only if the pod had everything that the real one will have. A program that sleeps for more than a minute before it " +
		"serves should say so in `initialDelaySeconds` or a `startupProbe`.",
}

// SlowStart is for a probe that passes too late.
var SlowStart = &check.Rule{
	Name: "rehearsal-slow-start", Stage: check.StageStart, Topic: topic,
	Predicts: []check.Status{check.Unhealthy},
	Summary:  "The program answered its probe later than the kubelet allows.",
	Doc: needs + "The kubelet kills a container once its liveness or startup probe has failed `failureThreshold` times, and counts an answer after " +
		"`timeoutSeconds` as a failure. A rehearsal does not kill, and so learns how long the program takes.\n\n" +
		"Your machine is not the node, so only the time in which the program was waiting counts, unless it computed for three times as long as it " +
		"is allowed. A CPU limit stretches that time: at `100m`, a second of computing takes ten. It is a warning if the outcome is close.",
}

// APIRefused is for a program that the API server would turn away.
var APIRefused = &check.Rule{
	Name: "rehearsal-api-refused", Stage: check.StageStart, Topic: topic,
	Predicts: []check.Status{check.CrashLoopBackOff, check.Unhealthy},
	Summary:  "The program asked the API server for something that it will not get.",
	Doc: needs + "A stand-in for the API server answers the program by the roles of its ServiceAccount, and by the kinds that the cluster and the " +
		"deploy define. The finding names the call that was refused. Grant it in a Role, name the right `serviceAccountName`, or install the " +
		"CustomResourceDefinition.\n\n" +
		"It is always a warning, since the stand-in holds no objects, and a cluster may grant rights by other means than RBAC.",
}

// NotRehearsed is for a pod that was not run.
var NotRehearsed = &check.Rule{
	Name: "not-rehearsed", Stage: check.StageStart, Topic: topic,
	Predicts: []check.Status{check.CrashLoopBackOff},
	Summary:  "kcheck could not run the pod.",
	Doc: needs + "A rehearsal is kept apart from your machine and network. So it does not run a pod that needs its node's files, network, " +
		"processes or devices, or a privilege that " +
		"reaches beyond the container. Nor does it run an image of another architecture, or one that the engine cannot get.\n\n" +
		"The finding is always unverified, and says which of these it is.",
}
