package image

import (
	"fmt"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
)

const nameInvalidImageName = "invalid-image-name"

var invalidImageName = &check.Rule{
	Name:     nameInvalidImageName,
	Stage:    check.StageImage,
	Predicts: []check.Status{check.InvalidImageName, check.Rejected, check.FailedCreate},
	Summary:  "An image name is empty, or is not one that the kubelet can parse.",
	Doc: "The API server accepts almost any text as an image, and the kubelet refuses it later. " +
		"A name is `[HOST[:PORT]/]PATH[:TAG][@DIGEST]`, with no `https://` and with the path in lower case.\n\n" +
		"Spaces around the name are refused when the Pod is created, so a Deployment is accepted and makes no pods.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *pullWalk) invalidName(p *pull.Pull) {
	name := p.Image.Name
	finding := check.Finding{
		Message: fmt.Sprintf("%q is not a valid image name: %s", name, p.NameError.Cause),
		Help:    "write it as HOST/PATH:TAG, such as registry.example.com/team/app:1.0",
	}
	if suggestion := p.NameError.Suggestion; suggestion != "" {
		finding.Help, finding.Fix = "did you mean "+suggestion+"?", check.Guess(p.Image.Path, suggestion)
	}
	switch {
	case name == "" && p.Workload.Custom:
		return // Its operator may fill it in.
	case name == "":
		finding.Predicts, finding.Message = check.Rejected, "the container has no image"
	case name != strings.TrimSpace(name) && p.Workload.IsPod():
		finding.Predicts = check.Rejected
	case name != strings.TrimSpace(name):
		finding.Predicts = check.FailedCreate
	case strings.ContainsAny(name, "${"):
		finding.Help = "Kubernetes fills in no variables here: render the manifest before applying it"
	}
	j.add(nameInvalidImageName, p, finding)
}
