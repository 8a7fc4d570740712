package image

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

const nameImagePlaceholder = "image-placeholder"

var imagePlaceholder = &check.Rule{
	Name:     nameImagePlaceholder,
	Stage:    check.StageImage,
	Predicts: []check.Status{check.ImagePullBackOff, check.InvalidImageName},
	Summary:  "A later step of your pipeline fills in or builds the image, so it was not checked.",
	Doc: "This is always unverified. It covers a variable such as `${TAG}` in the name, `ko://` paths, Skaffold artifacts, " +
		"images declared with `--built-later`, Istio's `auto`, and OpenShift image triggers.",
	Check: reportVerdicts,
}

func (j *pullWalk) placeholder(p *pull.Pull) {
	finding := check.Finding{Message: fmt.Sprintf("image %q was not checked", p.Image.Name), Unknown: p.Placeholder}
	if _, err := registry.ParseReference(p.Image.Name); err != nil {
		finding.Predicts = check.InvalidImageName
	}
	j.add(nameImagePlaceholder, p, finding)
}
