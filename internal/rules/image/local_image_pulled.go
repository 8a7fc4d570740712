package image

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

const nameLocalImagePulled = "local-image-pulled"

var localImagePulled = &check.Rule{
	Name:     nameLocalImagePulled,
	Stage:    check.StageImage,
	Traits:   check.AboutLocalImage,
	Predicts: []check.Status{check.ImagePullBackOff},
	Summary:  "The pull policy Always sends the node to a registry for an image that was only built locally.",
	Doc: "With the tag `latest`, or no tag, the policy defaults to `Always`. The node then ignores its own copy and asks Docker Hub, " +
		"which answers `pull access denied`. Set `imagePullPolicy: IfNotPresent`.\n\n" +
		"Changing the tag is not enough for a Deployment that is already applied: it keeps the policy that it was first given.\n\n" +
		"If the registry cannot be asked, it is a warning for a one-word name that was loaded into the node.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *pullWalk) pulled(p *pull.Pull, answer *registry.Error) {
	j.addPulled(p, check.NoDoubt, ", which "+refusal(p, answer))
}

// looksLocal is for when the registry gave no answer. It warns of the classic
// case by the node's evidence alone, and reports whether it did.
func (j *pullWalk) looksLocal(p *pull.Pull) bool {
	sideLoaded := p.Held.Somewhere() && !p.Held.Declared && len(p.Held.Digests) == 0
	if p.Image.Policy != corev1.PullAlways || !sideLoaded || !p.Ref.Official() || slices.Contains(popularImages, p.Ref.Familiar()) {
		return false
	}
	j.addPulled(p, check.Inferred, ", where it probably does not exist")
	return true
}

func (j *pullWalk) addPulled(p *pull.Pull, doubts check.Doubts, outcome string) {
	local := j.Cluster.Local()
	finding := check.Finding{
		Doubts: doubts,
		Fix: &check.Fix{
			Title: "set imagePullPolicy to IfNotPresent", Safe: p.Held.Everywhere,
			Edits: []check.Edit{{Field: p.Image.PolicyPath, Value: string(corev1.PullIfNotPresent)}},
		},
	}
	sends := "the pull policy Always sends the node to " + registryName(p.Ref) + outcome
	switch {
	case p.Held.Somewhere():
		finding.Message = fmt.Sprintf("%s already holds %s, but %s", clusterName(local), p.Image.Name, sends)
	case p.Held.InDocker:
		finding.Message = fmt.Sprintf("%s is only in your Docker, and %s", p.Image.Name, sends)
	default:
		finding.Message = fmt.Sprintf("%s looks locally built, but %s", p.Image.Name, sends)
	}
	const setPolicy = "Set the policy beside the image:\n  imagePullPolicy: IfNotPresent"
	switch p.Image.PolicyOrigin {
	case workload.PolicyWritten:
		finding.Field, finding.Help = p.Image.PolicyPath, "change it to IfNotPresent"
	case workload.PolicyStored:
		finding.Help = "the applied object keeps the Always that it got for an earlier tag. " + setPolicy
	case workload.PolicyDefaulted:
		reason := `Always is the default for the tag "latest". `
		if !strings.HasSuffix(p.Image.Name, ":latest") {
			reason = "Always is the default for an image without a tag. "
		}
		finding.Help = reason + setPolicy
	}
	if !p.Held.Somewhere() {
		finding.Help += "\nThen " + loadHelp(local, p)
		if !p.Held.InDocker {
			finding.Fix = nil
			finding.Help += "\nIf it is in a registry instead, write its full name."
		}
	}
	j.add(nameLocalImagePulled, p, finding)
}
