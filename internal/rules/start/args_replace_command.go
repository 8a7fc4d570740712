package start

import (
	"fmt"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

const nameArgsReplaceCommand = "args-replace-command"

var argsReplaceCommand = &check.Rule{
	Name:     nameArgsReplaceCommand,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.CrashLoopBackOff},
	Summary:  "Arguments take the place of the program that they were meant for.",
	Doc: "`args` replace the image's `CMD`, and `command` replaces its `ENTRYPOINT` as well. If the image has only a `CMD`, " +
		"the first of the `args` becomes the program, and the runtime fails with `exec: \"-p\": executable file not found`.\n\n" +
		"A flag in the program's place is always an error. A word such as `serve` could be a program, so that takes `--deep`, " +
		"and is reported as `command-not-found`.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *containerWalk) flagAsCommand(word launch.Word) *fault {
	if !strings.HasPrefix(word.Text, "-") {
		return nil
	}
	switch word.List {
	case "args":
		return failure(nameArgsReplaceCommand,
			fmt.Sprintf("the image has no ENTRYPOINT, so args replace its whole command, and %s is run as the program", brief(word.Text)), j.nameTheProgram())
	case "command":
		return failure(nameArgsReplaceCommand,
			fmt.Sprintf("command replaces the image's own, so %s is run as the program", brief(word.Text)), "put the program first, or give flags as args")
	}
	return nil
}

func (j *containerWalk) nameTheProgram() string {
	if len(j.Image.Cmd) == 0 {
		return "name the program in command"
	}
	help := "name the program too:\n  command: " + quoted(j.Image.Cmd[:1])
	if len(j.Image.Cmd) > 1 {
		help += "\nRepeat in args what you need of the image's CMD, " + quoted(j.Image.Cmd) + "."
	}
	return help
}
