package start

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

const nameCommandInOneString = "command-in-one-string"

var commandInOneString = &check.Rule{
	Name:     nameCommandInOneString,
	Stage:    check.StageStart,
	Predicts: commandStatuses,
	Summary:  "A whole command line is written as one item.",
	Doc: "No shell splits the `command` of a container, probe or hook into words. `[\"sleep 3600\"]` names a program with a space in its name. " +
		"Write `[\"sleep\", \"3600\"]`.\n\n" +
		"A path may really hold a space, as in `/opt/my app/run`. Where the item could be such a path, this is a warning, and `--deep` settles it.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *containerWalk) oneString(word launch.Word, file launch.File) *fault {
	if !strings.ContainsAny(word.Text, " \t\n") {
		return nil
	}
	words := strings.Fields(word.Text)
	// With the image unknown, it may be one for Windows, which takes a command line.
	if len(words) == 0 || j.Image == nil && (strings.Contains(words[0], `\`) ||
		strings.HasSuffix(words[0], ".exe") || slices.Contains([]string{"cmd", "powershell"}, words[0])) {
		return nil
	}
	f := failure(nameCommandInOneString, brief(word.Text)+" is taken as the name of one program", "give each word an item of its own:\n  "+quoted(words))
	switch {
	case word.List == "":
		f.Help = "give each word of the image's ENTRYPOINT or CMD an item of its own, or set the container's command"
	case len(words) > 12 || strings.ContainsAny(strings.TrimSpace(word.Text), "|&;<>$'\"`*\n"):
		f.Help = "hand it to a shell, by putting the items \"sh\" and \"-c\" before it"
	}
	couldBePath := strings.Contains(words[0], "/") && path.Base(path.Dir(words[0])) != "bin" && !strings.Contains(word.Text, "\n") &&
		!slices.ContainsFunc(words[1:], func(w string) bool { return w[0] == '-' || w[0] == '/' })
	if couldBePath && file.State != launch.Absent && !file.Assumed {
		f.Doubt(check.Inferred, "If the path really has a space in it, "+j.Settings.Name(check.SettingDeep)+" can tell.")
	}
	return f
}

// flagWithScript finds `sh "-c SCRIPT"`, which the shell reads as many flags.
func (j *containerWalk) flagWithScript(command launch.Command) *fault {
	if !strings.HasPrefix(command[1].Text, "-c ") {
		return nil
	}
	f := failure(nameCommandInOneString, fmt.Sprintf("%s takes all of %s for flags", command.Program(), brief(command[1].Text)), `give "-c" an item of its own`)
	f.Field = j.Field(command[1])
	return f
}
