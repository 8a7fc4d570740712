package start

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const nameCommandHidden = "command-hidden"

var commandHidden = &check.Rule{
	Name:     nameCommandHidden,
	Stage:    check.StageStart,
	Topic:    "files in volumes",
	Predicts: commandStatuses,
	Summary:  "A volume is mounted over the program.",
	Doc: "A volume hides all that the image has below its `mountPath`. Unlike Docker, Kubernetes copies nothing into it. To add one file to a folder, " +
		"mount it with `subPath`.\n\n" +
		"It is an error if the volume is known to lack the program: a ConfigMap, a Secret, or an `emptyDir` that no other container writes. " +
		"It is a warning for a new claim. Any other volume may supply the program, and is unverified.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// covering finds the mount that lies over a file of the image.
func (j *containerWalk) covering(name string) *launch.Mount {
	candidates, _ := j.root.Candidates(name)
	for _, candidate := range candidates {
		if mount := j.root.Stat(candidate).Mount; mount != nil && j.root.Unmounted(candidate).State == launch.Present {
			return mount
		}
	}
	return nil
}

func (j *containerWalk) hidden(word launch.Word, file launch.File) *fault {
	mount := j.covering(word.Text)
	// Without its files, an image is trusted to have its own command.
	if mount == nil && j.root.Image == nil && word.List == "" {
		mount = file.Mount
	}
	if mount == nil {
		return nil
	}
	f := j.hiddenBy(mount, word.Text)
	j.mayBeFilled(f, mount)
	return f
}

func (j *containerWalk) hiddenBy(mount *launch.Mount, name string) *fault {
	f := failure(nameCommandHidden, fmt.Sprintf("the volume %q, mounted at %s, hides the image's %s", mount.Name, mount.MountPath, brief(name)),
		"mount it in a folder of its own, or mount single files with subPath")
	f.Field = j.mountField(mount).Child("mountPath")
	return f
}

func (j *containerWalk) mountField(mount *launch.Mount) object.Path {
	return j.Container.Path.Child("volumeMounts").Index(mount.Index)
}

// mayBeHidden judges a program of the image that lies under a volume of unknown content.
func (j *containerWalk) mayBeHidden(name string, file launch.File) *fault {
	if file.Mount == nil || j.OthersWrite(file.Mount.Name) || j.covering(name) != file.Mount {
		return nil
	}
	f := j.hiddenBy(file.Mount, name)
	if claim := j.claimOf(file.Mount.Name); claim != nil && startsEmpty(claim) {
		f.Doubt(check.MayBeSupplied, "A new claim is empty, unless something fills it first.")
		return f
	}
	f.Unknown = &cluster.Unknown{Cause: "kcheck cannot see into volumes", Remedy: "make sure that the volume holds the program"}
	f.Help = f.Unknown.Remedy
	return f
}
