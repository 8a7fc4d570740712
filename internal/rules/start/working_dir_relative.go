package start

import (
	"fmt"
	"path"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/model/platform"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

const nameWorkingDirRelative = "working-dir-relative"

var workingDirRelative = &check.Rule{
	Name:     nameWorkingDirRelative,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.CrashLoopBackOff},
	Summary:  "A container's workingDir is not an absolute path.",
	Doc: "The API server accepts it, and runc then refuses to start the container: `Cwd must be an absolute path`. " +
		"Unlike `WORKDIR` in a Dockerfile, it is not taken from the image's folder, and neither `~` nor `$(NAME)` is expanded.\n\n" +
		"It is a warning with CRI-O or a RuntimeClass, which may use another runtime than runc.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *containerWalk) workingDir() bool {
	dir := j.Container.WorkingDir
	if dir == "" || dir[0] == '/' || mask.Is(dir) || needs.Placeholder(j.Facts, dir) {
		return false
	}
	// A drive letter shows that the container is one for Windows.
	if len(dir) > 1 && dir[1] == ':' && j.Image == nil {
		return false
	}
	finding := check.Finding{
		Rule: nameWorkingDirRelative, Field: j.Container.Path.Child("workingDir"),
		Message: fmt.Sprintf("the workingDir %s is not an absolute path", brief(dir)), Help: `write the whole path, starting with "/"`,
	}
	if j.Image != nil && !strings.ContainsAny(dir, "$~:") {
		meant := path.Join("/", j.Image.WorkingDir, dir)
		finding.Help, finding.Fix = fmt.Sprintf("did you mean %q?", meant), check.Guess(finding.Field, meant)
	}
	nodes := j.pull.Placement.Likely()
	if j.Workload.Pod.Spec.RuntimeClassName != nil || !nodes.Empty() && nodes.Common(platform.Running(j.Cluster, platform.CRIO, 0)) > 0 {
		finding.Doubt(check.DependsOnCluster, "Another runtime than runc may take it.")
	}
	j.add(finding)
	return true
}
