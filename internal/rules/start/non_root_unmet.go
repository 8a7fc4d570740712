package start

import (
	"fmt"
	"strconv"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
)

const nameNonRootUnmet = "non-root-unmet"

var nonRootUnmet = &check.Rule{
	Name:     nameNonRootUnmet,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.CreateContainerConfigError},
	Summary:  "The container must run as non-root, and its user is root or a name.",
	Doc: "With `runAsNonRoot: true` the kubelet needs a number other than 0: `runAsUser`, or else the image's `USER`. " +
		"It does not look names up, so even `USER nonroot` fails.\n\n" +
		"OpenShift gives each pod a user, so the image's user does not matter there. It is a warning where a mutating webhook may set `runAsUser`.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// nonRoot reports whether the kubelet refuses the container's user.
func (j *containerWalk) nonRoot() bool {
	security := j.Security()
	if !security.NonRoot {
		return false
	}
	finding := check.Finding{Rule: nameNonRootUnmet, Field: j.SecurityField(security.OwnNonRoot).Child("runAsNonRoot")}
	switch name, uid := j.ImageUser(); {
	case security.User != nil && *security.User == 0:
		finding.Field = j.SecurityField(security.OwnUser).Child("runAsUser")
		finding.Message, finding.Help = "runAsUser is 0, but runAsNonRoot is set", "choose another user, or set runAsNonRoot: false on this container"
	case security.User != nil || j.Image == nil || uid != 0 || j.onOpenShift():
		return false
	case name == "" || name == "root":
		finding.Message = "runAsNonRoot is set, but " + j.Container.Image + " runs as root"
		finding.Help = "give the image a USER with a number, or choose a user that the program can work as, for example:\n  runAsUser: 1000"
	default:
		finding.Message = fmt.Sprintf("runAsNonRoot is set, but the user of %s is the name %s, which the kubelet cannot verify", j.Container.Image, brief(name))
		finding.Help = "set runAsUser to that user's number, or write the number in the image's USER"
		if user := j.User(j.Context, j.root.Image); user.UID != 0 {
			number := strconv.FormatInt(user.UID, 10)
			finding.Help = "give that user's number in the securityContext:\n  runAsUser: " + number
			finding.Fix = &check.Fix{
				Title: "set runAsUser to " + number, Edits: []check.Edit{{Field: j.SecurityField(true).Child("runAsUser"), Value: number, Literal: true}},
			}
		}
	}
	if security.User == nil {
		mutation.Allow(j.Cluster, j.Workload, mutation.SetUser, &finding)
	}
	j.add(finding)
	return true
}
