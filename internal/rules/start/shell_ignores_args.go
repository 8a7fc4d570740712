package start

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

const nameShellIgnoresArgs = "shell-ignores-args"

var shellIgnoresArgs = &check.Rule{
	Name:     nameShellIgnoresArgs,
	Stage:    check.StageStart,
	Predicts: commandStatuses,
	Summary:  "The words after a shell's script never reach the program.",
	Doc: "`sh -c` runs one item. Further items only become `$0`, `$1` and so on, so `[\"sh\", \"-c\", \"sleep\", \"3600\"]` runs `sleep` with no argument. " +
		"The same happens to `args` when the image's `ENTRYPOINT` is written in shell form.\n\n" +
		"It is a warning, since the program may do without them, and an error for `sleep`, which cannot.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *containerWalk) ignoredArgs(script launch.Script) *fault {
	if !script.Complete || len(script.Steps) != 1 || len(script.Extra) == 0 || script.Extra[0].List == "" {
		return nil
	}
	command, first := script.Steps[0].Command, script.Extra[0]
	fromImage := command[0].List == ""
	// A lone name after the script is the customary $0.
	namesScript := len(script.Extra) == 1 && (launch.IsShell(path.Base(first.Text)) || first.Text == "--" || first.Text == "_")
	if len(command) > 1 && !fromImage || namesScript || slices.ContainsFunc(command, func(w launch.Word) bool { return w.Unknown }) {
		return nil
	}
	f := failure(nameShellIgnoresArgs, fmt.Sprintf("the shell runs only %s, without the items from %s on",
		brief(strings.Join(command.Texts(), " ")), brief(first.Text)),
		"write the whole command line as the one item after -c")
	if fromImage {
		f.Help = "the image's ENTRYPOINT is in shell form: write it as a JSON list, or set the container's command"
	}
	if command.Program() != "sleep" || len(command) > 1 {
		f.Doubts |= check.Inferred
	}
	f.Field = j.Field(first)
	return f
}
