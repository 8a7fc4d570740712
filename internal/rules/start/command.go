package start

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

// fault is why a command cannot run.
type fault struct {
	check.Finding
	// refused means that the runtime gives up before it starts a process.
	refused bool
	// mendable is the file that a running container could create or mend.
	mendable string
}

func failure(rule, message, help string) *fault {
	return &fault{Finding: check.Finding{Rule: rule, Message: message, Help: help}}
}

// caller is what executes a file.
type caller int

const (
	byRuntime caller = iota
	// byProgram: a shell or a wrapper, which holds no spare capabilities, and
	// runs a file without a shebang as a shell script.
	byProgram
	// byKernel: the file is the interpreter of a script.
	byKernel
)

// command judges the container's own command, and reports whether it fails.
func (j *containerWalk) command() bool {
	if len(j.Command) == 0 {
		return j.noCommand()
	}
	f := j.follow(j.Command, byRuntime)
	if f == nil {
		f = cmp.Or(j.exits(), j.staysInInit())
	}
	if f == nil {
		return false
	}
	j.add(f.Finding)
	return f.Certain()
}

// follow judges a program, and then what it is plainly told to run.
func (j *containerWalk) follow(command launch.Command, by caller) *fault {
	word := command[0]
	if word.Unknown || !j.Scope.PlaceholdersFilled && strings.Contains(word.Text, "{{") {
		return nil
	}
	file := j.root.Find(word.Text)
	f := cmp.Or(j.misworded(command, file, by), j.program(word, file, by))
	if f == nil {
		return j.followArguments(command, file)
	}
	f.Field = cmp.Or(f.Field, j.Field(word))
	if !j.Scope.PlaceholdersFilled && strings.Contains(word.Text, "${") {
		f.Doubt(check.MayBeSupplied, "A later step may fill in the variable.")
	}
	return f
}

// misworded finds the commands that no image could have.
func (j *containerWalk) misworded(command launch.Command, file launch.File, by caller) *fault {
	if by != byRuntime || file.State == launch.Present && !file.Assumed {
		return nil
	}
	f := cmp.Or(j.flagAsCommand(command[0]), j.oneString(command[0], file))
	if f != nil {
		f.refused = true
	}
	return f
}

func (j *containerWalk) program(word launch.Word, file launch.File, by caller) *fault {
	switch file.State {
	case launch.Unknown:
		return j.mayBeHidden(word.Text, file)
	case launch.Absent:
		f := j.hidden(word, file)
		if f == nil {
			f = j.notFound(word, file, by)
		}
		f.refused, f.mendable = by == byRuntime, word.Text
		return f
	}
	return j.execute(word.Text, file, by, 0)
}

// execute judges a file that is there, as execve would.
func (j *containerWalk) execute(name string, file launch.File, by caller, depth int) *fault {
	denied := j.permissions(name, file, by)
	if denied != nil && denied.Certain() || file.ContentUnknown {
		return denied
	}
	switch file.Program.Format {
	case imagefs.ELF:
		if f := cmp.Or(j.architecture(name, file), j.loader(name, file)); f != nil {
			return f
		}
		return cmp.Or(j.libraries(name, file), denied)
	case imagefs.MachO, imagefs.PE:
		return otherSystem(name, file)
	}
	return cmp.Or(j.script(name, file, by, depth), denied)
}

func (j *containerWalk) followArguments(command launch.Command, file launch.File) *fault {
	if inner, ok := command.Wrapped(); ok && !launch.BuiltIn(file, inner[0].Text) {
		return j.follow(inner, byProgram)
	}
	if !launch.IsShell(command.Program()) || len(command) < 2 || j.Getenv("BASH_ENV").Set {
		return nil
	}
	script, inline := command.Script()
	if !inline {
		return j.shellOperand(command)
	}
	var f *fault
	if main, _, decisive := script.Main(); decisive && !launch.BuiltIn(file, main[0].Text) {
		f = j.follow(main, byProgram)
	}
	return cmp.Or(f, j.ignoredArgs(script))
}

// shellOperand judges `sh FILE`, which needs neither an execute bit nor a shebang.
func (j *containerWalk) shellOperand(command launch.Command) *fault {
	word := command[1]
	if word.Unknown || strings.HasPrefix(word.Text, "+") ||
		!j.Scope.PlaceholdersFilled && (strings.Contains(word.Text, "{{") || strings.Contains(word.Text, "${")) {
		return nil
	}
	if strings.HasPrefix(word.Text, "-") {
		return j.flagWithScript(command)
	}
	file := j.root.Stat(word.Text)
	// Bash also looks for the file on PATH.
	if file.State != launch.Absent || j.root.Find(word.Text).State != launch.Absent {
		return nil
	}
	f := j.hidden(word, file)
	if f == nil {
		f = j.notFound(word, file, byProgram)
	}
	if strings.Contains(word.Text, " ") {
		f.Help = fmt.Sprintf("%s takes it for the name of a file. Put \"-c\" before a command line", command.Program())
	}
	f.Field, f.mendable = cmp.Or(f.Field, j.Field(word)), word.Text
	return f
}
