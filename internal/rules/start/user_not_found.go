package start

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

const nameUserNotFound = "user-not-found"

var userNotFound = &check.Rule{
	Name:     nameUserNotFound,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.CreateContainerError},
	Summary:  "The image's USER is a name that its /etc/passwd lacks.",
	Doc: "This happens when the last stage of a build names a user that only an earlier stage created. A number needs no entry, " +
		"and `runAsUser` overrides the name.\n\n" +
		"This needs `--deep`.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *containerWalk) user() {
	name, _ := j.ImageUser()
	if name == "" || j.root.Image == nil || j.Security().User != nil {
		return
	}
	accounts, err := launch.Accounts(j.Context, j.root.Image)
	if unread, ok := errors.AsType[*imagefs.UnknownError](err); ok {
		j.root.Err = cmp.Or(j.root.Err, unread)
	}
	if err != nil || slices.ContainsFunc(accounts, func(a launch.Account) bool { return a.Name == name }) || j.onOpenShift() {
		return
	}
	finding := check.Finding{
		Rule: nameUserNotFound, Doubts: check.NoDoubt,
		Message: fmt.Sprintf("%s runs as %s, who is not in its /etc/passwd", j.Container.Image, brief(name)),
		Help:    "create the user in the image, write a number in its USER, or set runAsUser",
	}
	if name == "root" {
		finding.Doubt(check.DependsOnCluster, "Some runtimes know root without an entry.")
	}
	j.add(finding)
}
