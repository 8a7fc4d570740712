package start

import (
	"fmt"
	"path"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

const nameMountTypeMismatch = "mount-type-mismatch"

var mountTypeMismatch = &check.Rule{
	Name:     nameMountTypeMismatch,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.CrashLoopBackOff},
	Summary:  "A folder is mounted on a file of the image, or a file on a folder.",
	Doc: "A volume is a folder, even if it has one key. Mounted on a file such as `/etc/nginx/nginx.conf`, it fails with `not a directory`. " +
		"Name the key in `subPath`. If `subPath` names no key, Kubernetes mounts an empty folder, which fails in the same way.\n\nThis needs `--deep`.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// mountTypes reports whether a mount fails.
func (j *containerWalk) mountTypes() (failed bool) {
	if j.root.Image == nil {
		return false
	}
	for _, mount := range j.root.Mounts() {
		if file := j.fileAbove(mount); file != "" {
			j.add(check.Finding{
				Rule: nameMountTypeMismatch, Field: j.mountField(mount).Child("mountPath"),
				Message: fmt.Sprintf("nothing can be mounted at %s, since %s is a file in the image", mount.MountPath, file), Help: "mount it in a folder",
			})
			failed = true
			continue
		}
		source, target := j.root.Stat(mount.Place), j.root.Unmounted(mount.Place)
		// Another volume may lie between the image and this one.
		if source.State != launch.Present || source.Assumed || source.Mount != mount || target.State != launch.Present ||
			source.Mode.IsDir() == target.Mode.IsDir() || j.root.Stat(path.Dir(mount.Place)).Mount != nil {
			continue
		}
		finding := check.Finding{
			Rule: nameMountTypeMismatch, Field: j.mountField(mount).Child("mountPath"),
			Message: fmt.Sprintf("the volume %q is mounted as a folder, but %s is a file in the image", mount.Name, mount.MountPath),
			Help:    "to replace the one file, name its key:\n  subPath: " + path.Base(mount.Place),
		}
		switch {
		case target.Mode.IsDir():
			finding.Message = fmt.Sprintf("%q is a file, but %s is a folder in the image", mount.SubPath, mount.MountPath)
			finding.Help = "give the file's whole path:\n  mountPath: " + path.Join(mount.MountPath, path.Base(mount.SubPath))
		case mount.SubPath != "":
			finding.Field = j.mountField(mount).Child("subPath")
			finding.Message = fmt.Sprintf("the volume %q has no file %q, so a folder is mounted on the image's file %s",
				mount.Name, mount.SubPath, mount.MountPath)
			finding.Help = "set subPath to a key of the ConfigMap or Secret, or to the path of one of the volume's items"
		}
		j.add(finding)
		failed = true
	}
	return failed
}

// fileAbove gives the image's file that stands where the mount needs a folder, or "".
func (j *containerWalk) fileAbove(mount *launch.Mount) string {
	for folder := path.Dir(mount.Place); folder != "/"; folder = path.Dir(folder) {
		if file := j.root.Stat(folder); file.State != launch.Absent {
			if file.State == launch.Present && file.Mount == nil && file.Mode.IsRegular() {
				return folder
			}
			break
		}
	}
	return ""
}
