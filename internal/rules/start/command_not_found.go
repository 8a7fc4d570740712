package start

import (
	"fmt"
	"path"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
)

const nameCommandNotFound = "command-not-found"

var commandNotFound = &check.Rule{
	Name:     nameCommandNotFound,
	Stage:    check.StageStart,
	Topic:    "files in images",
	Predicts: commandStatuses,
	Summary:  "The program of a container, probe or hook is not there.",
	Doc: "With `--deep`, kcheck looks for the program as the runtime does: after `$(VAR)`, on `PATH` or from the working directory, through links, " +
		"and under the volumes. It also follows `sh -c` to the first command of a plain script. " +
		"Without `--deep` it sees only the files of ConfigMaps and Secrets.\n\n" +
		"A liveness probe that cannot run is a warning, since the kubelet ignores it, and so is a `preStop` hook. " +
		"A probe's program is not reported if the container's command seems to install or write it.\n\n" +
		"An image whose layers cannot be read, or exceed `--deep-budget`, is unverified under this rule.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *containerWalk) notFound(word launch.Word, file launch.File, by caller) *fault {
	name := word.Text
	f := failure(nameCommandNotFound, fmt.Sprintf("%s is not in %s", brief(name), j.Container.Image),
		"add it to the image, or run a program that the image has")
	switch {
	case file.Loop:
		f.Message, f.Help = brief(name)+" is a symbolic link that leads in a circle", "fix the link in the image"
		return f
	case file.Mount != nil:
		f.Message, f.Help = fmt.Sprintf("%s is not in the volume %q", brief(name), file.Mount.Name), holdings(file.Mount)
		j.mayBeFilled(f, file.Mount)
	case !strings.Contains(name, "/"):
		f.Message = fmt.Sprintf("%s is not on the PATH of %s", brief(name), j.Container.Image)
	case file.Path != "" && path.Base(file.Path) != path.Base(name):
		f.Message = fmt.Sprintf("%s is a link to %s, which is not in %s", brief(name), brief(file.Path), j.Container.Image)
	}
	switch meant := j.meant(name, file); {
	case meant != "":
		f.Help = "did you mean " + meant + "?"
		if by == byRuntime && word.List != "" {
			f.Fix = check.Guess(j.Field(word), meant)
		}
	case strings.Contains(name, "$"):
		f.Help = "Kubernetes fills in only $(NAME), and only from the container's own env"
	case launch.IsShell(path.Base(name)) && j.root.Find("/bin/sh").State == launch.Absent:
		f.Help = "the image has no shell: run the program itself, with each word as an item"
	case launch.IsShell(path.Base(name)):
		f.Help = "use /bin/sh, or install " + path.Base(name) + " in the image"
	case by == byRuntime && word.List == "args" && word.Index == 0 && len(j.Container.Command) == 0 && file.Mount == nil:
		f.Help = "the image has no ENTRYPOINT, so args replace its whole command: " + j.nameTheProgram()
	case strings.Contains(word.List, "Probe") && (name == "curl" || name == "wget"):
		f.Help = "use an httpGet probe, which needs nothing in the image"
	case !strings.Contains(name, "/") && j.Path().Field != "":
		f.Help = "the container sets PATH, which replaces the image's. Neither $PATH nor $(PATH) brings that back: list every folder"
	}
	return f
}

// meant finds the same name in another place, or a near name in the same one.
func (j *containerWalk) meant(name string, file launch.File) string {
	folder, base := path.Split(name)
	if file.Mount != nil {
		paths := file.Mount.Paths()
		if len(paths) == 1 {
			return paths[0]
		}
		return suggest.Nearest(file.Path, paths)
	}
	usable := func(name string) bool {
		found := j.root.Find(name)
		return found.State == launch.Present && !found.Assumed && found.Mode.IsRegular() && found.Mode&0o111 != 0
	}
	for _, elsewhere := range []string{base, "./" + base, "/" + base, "/app/" + base} {
		if elsewhere != name && usable(elsewhere) {
			return elsewhere
		}
	}
	var names []string
	candidates, _ := j.root.Candidates(name)
	for _, candidate := range candidates {
		names = append(names, j.root.List(path.Dir(candidate))...)
	}
	// One shell is no slip for another.
	if near := suggest.Nearest(base, names); near != "" && !launch.IsShell(base) && usable(folder+near) {
		return folder + near
	}
	return ""
}

func holdings(mount *launch.Mount) string {
	if paths := mount.Paths(); len(paths) > 0 {
		return "the volume holds " + suggest.List(paths, 5)
	}
	return "the volume is empty, and no other container writes to it"
}

// mayBeFilled allows for whatever could still put a file in a volume.
func (j *containerWalk) mayBeFilled(f *fault, mount *launch.Mount) {
	i := j.VolumeIndex(mount.Name)
	if i < 0 {
		f.Doubt(check.MayBeSupplied, "The volume may supply it.")
		return
	}
	switch volume := j.Workload.Pod.Spec.Volumes[i]; {
	case volume.ConfigMap != nil && len(volume.ConfigMap.Items) == 0 && j.Scope.Incomplete:
		f.Doubt(check.MayBeSupplied, "A newer ConfigMap may be about to arrive.")
	case volume.EmptyDir != nil:
		mutation.Allow(j.Cluster, j.Workload, mutation.InjectSidecar, &f.Finding)
	}
}
