package start

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

const nameExitsAtOnce = "exits-at-once"

var exitsAtOnce = &check.Rule{
	Name:     nameExitsAtOnce,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.CrashLoopBackOff},
	Summary:  "The container ends at once, and is restarted for ever.",
	Doc: "Base images such as `busybox`, `ubuntu` and `python` run a shell or a prompt, which ends when it has no input. " +
		"So does a command that only prints, or that is sent to the background. Under `restartPolicy: Always`, which every Deployment has, " +
		"even a success leads to CrashLoopBackOff.\n\n" +
		"Give the container a command that keeps running, or use a Job. With `stdin` or `tty` a shell waits, and is not reported.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// briefPause is the longest sleep that is surely not meant to keep a container up.
const briefPause = 10 * time.Second

func (j *containerWalk) exits() *fault {
	if !restarts(j.Workload, j.Container) {
		return nil
	}
	command, message := j.Command, ""
	if inner, ok := command.Wrapped(); ok {
		command = inner
	}
	script, _ := command.Script()
	switch pause, idle := onlyWaits(command); {
	case script.Detached && !j.Getenv("BASH_ENV").Set:
		f := failure(nameExitsAtOnce, "the shell sends its only command to the background and exits, which ends the container", `remove the "&"`)
		f.Field = j.Field(command[len(command)-len(script.Extra)-1])
		return f
	case j.prompts(command):
		message = fmt.Sprintf("the container runs only %s, which has no input and exits at once", brief(command[0].Text))
	case idle && pause <= briefPause && !j.mountedOnPath():
		message = brief(strings.Join(command.Texts(), " ")) + " is soon done, and the container is then restarted"
	default:
		return nil
	}
	f := failure(nameExitsAtOnce, message, "give it a command that keeps running, or use a Job for work that ends. "+
		"To keep it up for kubectl exec:\n  command: [\"sleep\", \"infinity\"]")
	f.Field = j.Field(command[0])
	return f
}

// mountedOnPath reports that a volume may put a program of its own ahead of the system's tools.
func (j *containerWalk) mountedOnPath() bool {
	folders := strings.Split(j.Getenv("PATH").Text, ":")
	return slices.ContainsFunc(j.Container.VolumeMounts, func(mount corev1.VolumeMount) bool {
		return slices.Contains(folders, path.Clean(mount.MountPath)) || slices.Contains(folders, path.Dir(mount.MountPath))
	})
}

// prompts reports whether the command only reads from an input that is closed.
func (j *containerWalk) prompts(command launch.Command) bool {
	if len(command) != 1 || j.Container.Stdin || j.Container.TTY {
		return false
	}
	// Interpreters are installed in many places, but always in a bin folder.
	if folder, _ := path.Split(command[0].Text); folder != "" && path.Base(folder) != "bin" && folder != "/busybox/" {
		return false
	}
	switch program := command.Program(); program {
	case "python", "python3", "irb", "cat":
		return true
	case "node":
		return !j.Getenv("NODE_OPTIONS").Set // It can load a server.
	default:
		return launch.IsShell(program) && !j.Getenv("BASH_ENV").Set
	}
}

// onlyWaits reports whether the command does nothing but print and sleep, and for how long.
func onlyWaits(command launch.Command) (total time.Duration, idle bool) {
	steps := []launch.Step{{Command: command}}
	if script, ok := command.Script(); ok && script.Complete {
		steps = script.Steps
	}
	for _, step := range steps {
		pause, sleeps := step.Command.Pause()
		// Writing to a pipe may block.
		redirects := slices.ContainsFunc(step.Command, func(w launch.Word) bool { return w.Unknown && strings.Contains(w.Text, ">") })
		if redirects || !standardTool(step.Command) ||
			!sleeps && !slices.Contains([]string{"echo", "printf", "true", "false", "exit", "date"}, step.Command.Program()) {
			return 0, false
		}
		total += pause
	}
	return total, true
}

// standardTool tells the system's own tools from an application that is named like one.
func standardTool(command launch.Command) bool {
	if len(command) == 0 {
		return false
	}
	folder, _ := path.Split(command[0].Text)
	return slices.Contains([]string{"", "/bin/", "/usr/bin/", "/busybox/"}, folder)
}
