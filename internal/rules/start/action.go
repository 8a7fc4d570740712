package start

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

// action is a probe or a lifecycle hook.
type action struct {
	// field is below the container, and label is how messages name it.
	field, label string
	exec         *corev1.ExecAction
	// port is set if it connects, and portField is below field. elsewhere means that it names a host.
	port      *intstr.IntOrString
	portField string
	elsewhere bool
	// probe is nil for a hook.
	probe *corev1.Probe
}

const (
	startup   = "startupProbe"
	readiness = "readinessProbe"
	liveness  = "livenessProbe"
	postStart = "lifecycle.postStart"
	preStop   = "lifecycle.preStop"
)

// actionsOf gives none for the containers on which the API server refuses them.
func actionsOf(c *workload.Container) []action {
	if c.Role == workload.Init || c.Role == workload.Ephemeral {
		return nil
	}
	var actions []action
	add := func(a action, handler corev1.ProbeHandler) {
		switch a.exec = handler.Exec; {
		case handler.HTTPGet != nil:
			a.port, a.portField, a.elsewhere = &handler.HTTPGet.Port, "httpGet.port", handler.HTTPGet.Host != ""
		case handler.TCPSocket != nil:
			a.port, a.portField, a.elsewhere = &handler.TCPSocket.Port, "tcpSocket.port", handler.TCPSocket.Host != ""
		case handler.GRPC != nil:
			a.port, a.portField = new(intstr.FromInt32(handler.GRPC.Port)), "grpc.port"
		}
		actions = append(actions, a)
	}
	probe := func(field, label string, probe *corev1.Probe) {
		if probe != nil {
			add(action{field: field, label: label, probe: probe}, probe.ProbeHandler)
		}
	}
	hook := func(field, label string, hook *corev1.LifecycleHandler) {
		if hook != nil {
			add(action{field: field, label: label}, corev1.ProbeHandler{Exec: hook.Exec, HTTPGet: hook.HTTPGet})
		}
	}
	probe(startup, "startup probe", c.StartupProbe)
	probe(readiness, "readiness probe", c.ReadinessProbe)
	probe(liveness, "liveness probe", c.LivenessProbe)
	if c.Lifecycle != nil {
		hook(postStart, "postStart hook", c.Lifecycle.PostStart)
		hook(preStop, "preStop hook", c.Lifecycle.PreStop)
	}
	return actions
}

// commandStatuses are those of a command, probe or hook that cannot run.
var commandStatuses = []check.Status{check.CrashLoopBackOff, check.Unhealthy, check.FailedPreStopHook}

// weigh sets what the action's failure means for the pod. One that is not even
// attempted gives the kubelet an error and no result, which kills nothing.
func (a action) weigh(finding *check.Finding, w *workload.Workload, c *workload.Container, attempted bool) {
	finding.Predicts = check.Unhealthy
	switch {
	case a.field == postStart:
		finding.Predicts = check.CrashLoopBackOff
	case a.field == preStop:
		finding.Predicts = check.FailedPreStopHook
		finding.Doubt(check.NotFatal, "The pod starts. This shows when it is stopped.")
	case a.field == liveness && !attempted:
		finding.Doubt(check.NotFatal, "The kubelet ignores a liveness probe that it cannot run, so the pod starts, unguarded.")
	case !restarts(w, c) || a.field == readiness && w.Pod.Spec.RestartPolicy != corev1.RestartPolicyAlways:
		finding.Doubt(check.NotFatal, "The pod may finish its work regardless.")
	}
}

// actions judges the commands of probes and hooks.
func (j *containerWalk) actions() {
	for _, a := range actionsOf(j.Container) {
		if a.exec == nil || len(a.exec.Command) == 0 {
			continue
		}
		f := j.follow(launch.Action(a.field+".exec.command", a.exec.Command), byRuntime)
		if f == nil || f.Grade() == check.Unverified || f.mendable != "" && !j.outlastsStart(f) {
			continue
		}
		f.Message = "the " + a.label + " cannot run: " + f.Message
		a.weigh(&f.Finding, j.Workload, j.Container, !f.refused)
		j.add(f.Finding)
	}
}

// outlastsStart reports whether a file is still at fault once the container
// runs, which may install or write it. It lowers the fault where that is open.
func (j *containerWalk) outlastsStart(f *fault) bool {
	own := j.Container.SecurityContext
	switch place := j.root.Stat(f.mendable); {
	case place.Mount != nil:
		i := j.VolumeIndex(place.Mount.Name)
		return i >= 0 && j.Workload.Pod.Spec.Volumes[i].EmptyDir == nil || !j.Container.Writes(place.Mount.Name)
	case own != nil && ptr.Deref(own.ReadOnlyRootFilesystem, false):
		return true
	}
	texts := j.Command.Texts()
	hook := j.Container.Lifecycle
	if hook != nil && hook.PostStart != nil && hook.PostStart.Exec != nil && !f.Field.Within(j.Container.Path.Child(postStart)) {
		texts = append(texts, hook.PostStart.Exec.Command...)
	}
	for _, text := range texts {
		if strings.Contains(text, " ") &&
			(strings.Contains(text, path.Base(f.mendable)) || strings.Contains(text, "install") || strings.Contains(text, "apk ")) {
			return false
		}
	}
	if j.mayWriteFiles(f.mendable) {
		f.Doubt(check.MayBeSupplied, "The container's own script may provide it after the start.")
	}
	return true
}

// mayWriteFiles reports whether the command is a script that kcheck cannot
// follow. An image's own script is not expected to install tools.
func (j *containerWalk) mayWriteFiles(name string) bool {
	if strings.HasPrefix(name, "/tmp/") || len(j.Command) == 0 {
		return true
	}
	command := j.Command
	if script, ok := command.Script(); ok {
		main, _, _ := script.Main()
		if !script.Complete || main != nil && !slices.Equal(main, script.Steps[len(script.Steps)-1].Command) {
			return true
		}
	}
	command = command.Effective()
	file := j.root.Find(command[0].Text)
	return launch.IsShell(command.Program()) || file.Mount != nil || file.Program.Format != imagefs.ELF && strings.Contains(name, "/")
}
