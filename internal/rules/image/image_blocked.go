package image

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

const nameImageBlocked = "image-blocked"

var imageBlocked = &check.Rule{
	Name:       nameImageBlocked,
	Stage:      check.StageImage,
	Predicts:   []check.Status{check.ImagePullBackOff},
	Summary:    "The image exists, but the registry's policy withholds it.",
	Doc:        "Harbor answers 412 for an image that is unsigned, or has vulnerabilities above the project's threshold. No credential gets past that.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *pullWalk) blocked(p *pull.Pull, answer *registry.Error) {
	j.add(nameImageBlocked, p, check.Finding{
		Message: fmt.Sprintf("%s withholds %s: %s", p.Ref.Host, p.Image.Name, answer.Detail),
		Help:    "sign the image or fix its vulnerabilities, as the registry project's policy demands",
	})
}
