package start

import (
	"fmt"
	"path"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

const nameScriptNotRunnable = "script-not-runnable"

var scriptNotRunnable = &check.Rule{
	Name:     nameScriptNotRunnable,
	Stage:    check.StageStart,
	Predicts: commandStatuses,
	Summary:  "A script's first line does not lead to an interpreter.",
	Doc: "A script that is run as a program must begin with `#!` and the path of an interpreter that the image has. " +
		"With no such line it fails with `exec format error`. With Windows line ends, or `#!/bin/bash` on Alpine, " +
		"it fails with `no such file or directory`, although the script is there.\n\n" +
		"Scripts in ConfigMaps and Secrets are always checked. Those in the image, and all interpreters, need `--deep`.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *containerWalk) script(name string, file launch.File, by caller, depth int) *fault {
	program := file.Program
	switch {
	// A RuntimeClass may run other formats, such as WebAssembly.
	case program.Format != imagefs.Script && (by == byProgram || depth > 0 || j.Workload.Pod.Spec.RuntimeClassName != nil || strings.HasSuffix(name, ".wasm")):
		return nil
	case program.Format == imagefs.ScriptAfterBOM:
		return failure(nameScriptNotRunnable, brief(name)+" has a byte order mark before its #!", "save it as UTF-8 without a BOM")
	case program.Format != imagefs.Script:
		return failure(nameScriptNotRunnable, brief(name)+" is no binary, and does not begin with #!", "make this its very first line:\n  #!/bin/sh")
	case launch.BrokenByCR(program):
		return failure(nameScriptNotRunnable, brief(name)+" has Windows line ends, so its #! line ends in a carriage return",
			"save it with LF line ends. To keep Git from changing them, add to .gitattributes:\n  *.sh text eol=lf")
	case program.InterpreterUnknown || program.Interpreter == "" || depth >= launch.MaxInterpreters:
		return nil
	}
	wanted := program.Interpreter
	interpreter := j.root.Stat(wanted)
	if interpreter.State == launch.Present {
		if f := j.execute(wanted, interpreter, byKernel, depth+1); f != nil {
			return f
		}
		argument := program.Argument
		if path.Base(wanted) == "env" && argument != "" && !strings.ContainsAny(argument, "-= \t") && !launch.BuiltIn(interpreter, argument) {
			wanted, interpreter = argument, j.root.Find(argument)
		}
	}
	if interpreter.State != launch.Absent {
		return nil
	}
	f := j.hidden(launch.Word{Text: wanted}, launch.File{})
	if f == nil {
		f = failure(nameScriptNotRunnable, fmt.Sprintf("%s needs the interpreter %s, which is not in %s", brief(name), brief(wanted), j.Container.Image),
			"install it in the image, or name one that the image has")
		if other := j.root.Find(path.Base(wanted)); other.State == launch.Present {
			f.Help = "the image has it elsewhere: begin the script with #!/usr/bin/env " + path.Base(wanted)
		} else if launch.IsShell(path.Base(wanted)) && j.root.Stat("/bin/sh").State == launch.Present {
			f.Help = "install it in the image, or write the script for #!/bin/sh"
		}
	}
	f.mendable = wanted
	return f
}
