package start

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

const nameCommandNotExecutable = "command-not-executable"

var commandNotExecutable = &check.Rule{
	Name:     nameCommandNotExecutable,
	Stage:    check.StageStart,
	Predicts: commandStatuses,
	Summary:  "The container's user may not execute the program.",
	Doc: "The files of a ConfigMap or Secret have the mode 0644, so a script there fails with `permission denied`. Set `defaultMode: 0755`, " +
		"which is 493 in JSON. A bare `755` is decimal, and means something else.\n\n" +
		"With `--deep`, files in the image are judged too, by the container's user and groups. A script must also be readable. " +
		"containerd lets any user start a binary that someone may execute, until the container drops `DAC_OVERRIDE`, so that case is only a warning.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *containerWalk) permissions(name string, file launch.File, by caller) *fault {
	if !file.Mode.IsRegular() {
		f := failure(nameCommandNotExecutable, brief(name)+" is a folder, not a program", "name the program in it")
		if file.Mount != nil && file.Mount.SubPath != "" && file.Path == file.Mount.Place {
			f.Help = "a subPath that is no key of the volume is mounted as an empty folder: check its spelling"
		} else if file.Mount != nil && file.Path == file.Mount.Place {
			f.Help = "a volume is mounted as a folder, unless subPath names one of its keys"
		}
		f.refused = by == byRuntime
		return f
	}
	if file.Mode&0o111 == 0 {
		f := j.denied(name, file, fmt.Sprintf("%s has the mode %04o, with no execute bit", brief(name), file.Mode.Perm()))
		f.refused = by == byRuntime
		return f
	}
	// Finding out who the user is may take further layers.
	if file.Mode&0o555 == 0o555 && !slices.ContainsFunc(file.Folders, func(folder imagefs.Entry) bool { return folder.Mode&0o111 != 0o111 }) {
		return nil
	}
	user, script := j.User(j.Context, j.root.Image), file.Program.Format == imagefs.Script
	barred, unreadable := file.Entry, script && !user.May(launch.Read, file.Entry)
	if i := slices.IndexFunc(file.Folders, func(folder imagefs.Entry) bool { return !user.May(launch.Execute, folder) }); i >= 0 {
		barred, unreadable = file.Folders[i], script
	} else if user.May(launch.Execute, file.Entry) && !unreadable {
		return nil
	}
	f := j.denied(barred.Path, file, fmt.Sprintf("user %d may not run %s, as %s belongs to %d:%d and has the mode %04o",
		user.UID, brief(name), brief(barred.Path), barred.UID, barred.GID, barred.Mode.Perm()))
	if by != byProgram && !unreadable && j.OverridesPermissions() {
		f.Doubt(check.DependsOnCluster, "containerd starts it all the same, until the container drops its capabilities.")
	}
	f.refused = by == byRuntime && !unreadable
	return f
}

func (j *containerWalk) denied(name string, file launch.File, message string) *fault {
	f := failure(nameCommandNotExecutable, message, "fix it in the Dockerfile:\n  RUN chmod 755 "+name)
	if !strings.Contains(name, "/") {
		f.Help = "fix it in the Dockerfile:\n  RUN chmod 755 " + file.Path
	}
	f.mendable = file.Path
	if file.ModeField == "" {
		return f
	}
	steps := file.ModeField.Steps()
	field := steps[len(steps)-1]
	// Whoever may read it may then execute it. Nobody gains the right to read.
	mode, safe := file.Mode.Perm()|file.Mode&0o444>>2, true
	if user := j.User(j.Context, j.root.Image); file.Mode&0o111 != 0 && !user.May(launch.Read, file.Entry) || mode&0o111 == 0 ||
		!user.May(launch.Execute, imagefs.Entry{Mode: mode, GID: file.GID}) {
		mode, safe = 0o755, false
	}
	f.Help = fmt.Sprintf("set this on the volume %q:\n  %s: %04o", file.Mount.Name, field, mode)
	// Decimal means the same in YAML and JSON.
	f.Fix = &check.Fix{
		Title: fmt.Sprintf("set %s to %d (%04o)", field, mode, mode), Safe: safe,
		Edits: []check.Edit{{Field: file.ModeField, Value: strconv.Itoa(int(mode)), Literal: true}},
	}
	return f
}
