package start

import (
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

const nameInitNeverEnds = "init-never-ends"

var initNeverEnds = &check.Rule{
	Name:     nameInitNeverEnds,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.PodInitializing},
	Summary:  "An init container never ends, so the pod's other containers never start.",
	Doc: "The pod stays in `Init:0/1` behind `sleep infinity` or `tail -f`. A container that is to run beside the others is a sidecar, " +
		"and needs `restartPolicy: Always`.\n\n" +
		"kcheck cannot tell whether any other program ends. The webhook only warns, since people hold a pod like this to look inside it.",
	Check: reportVerdicts,
}

// leaving are the words with which a script may end before its last step.
var leaving = []string{"exit", "return", "eval", "source", ".", "trap", "kill", "command", "builtin", "alias"}

func (j *containerWalk) staysInInit() *fault {
	if j.Container.Role != workload.Init || j.Getenv("BASH_ENV").Set {
		return nil
	}
	command := j.Command
	if inner, ok := command.Wrapped(); ok {
		command = inner
	}
	if script, ok := command.Script(); ok && script.Complete && len(script.Steps) > 0 {
		last := len(script.Steps) - 1
		if slices.ContainsFunc(script.Steps[:last], func(step launch.Step) bool {
			return step.Exec || step.Command[0].Unknown || slices.Contains(leaving, step.Command.Program())
		}) {
			return nil
		}
		command = script.Steps[last].Command
	}
	if !endless(command) {
		return nil
	}
	f := failure(nameInitNeverEnds, brief(strings.Join(command.Texts(), " "))+" never ends, and the pod's other containers wait for it",
		"let it end or, if it is to run beside them, make it a sidecar:\n  restartPolicy: Always")
	f.Field = j.Field(command[0])
	return f
}

func endless(command launch.Command) bool {
	if slices.ContainsFunc(command, func(word launch.Word) bool { return word.Unknown }) {
		return false
	}
	switch arguments := command.Texts()[1:]; command.Program() {
	case "sleep":
		return slices.Equal(arguments, []string{"infinity"})
	case "tail":
		// Following its own input ends with that input.
		return len(arguments) == 2 && strings.EqualFold(arguments[0], "-f") && !strings.HasPrefix(arguments[1], "-")
	}
	return false
}
