package start

import (
	"github.com/kcheck-dev/kcheck/internal/check"
)

const nameNoCommand = "no-command"

var noCommand = &check.Rule{
	Name:       nameNoCommand,
	Stage:      check.StageStart,
	Predicts:   []check.Status{check.CreateContainerError},
	Summary:    "Neither the container nor its image says what to run.",
	Doc:        "Base images such as distroless and `scratch` have no `ENTRYPOINT` and no `CMD`. The runtime then fails with `no command specified`.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *containerWalk) noCommand() bool {
	if j.Image == nil {
		return false
	}
	j.add(check.Finding{
		Rule: nameNoCommand, Doubts: check.NoDoubt,
		Message: j.Container.Image + " has no ENTRYPOINT or CMD, and the container gives no command",
		Help:    "set the container's command, or add an ENTRYPOINT to the Dockerfile",
	})
	return true
}
