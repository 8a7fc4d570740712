package image

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

const nameImageIncomplete = "image-incomplete"

var imageIncomplete = &check.Rule{
	Name:     nameImageIncomplete,
	Stage:    check.StageImage,
	Traits:   check.MendedByPush,
	Predicts: []check.Status{check.ImagePullBackOff},
	Summary:  "The tag exists, but the registry has lost the manifest that it lists for the node's platform.",
	Doc: "A multi-platform tag points at one manifest for each platform. Those manifests have no tags of their own, " +
		"so a clean-up job that deletes untagged manifests breaks the image. " +
		"The tag still shows in the registry's pages. It is a warning when only some of the pod's nodes need the lost manifest.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// children judges the manifests that nodes pick from the image.
func (j *pullWalk) children(p *pull.Pull) {
	var lost []string
	doubts := check.NoDoubt
	for _, choice := range p.Choices {
		switch {
		case choice.Err == nil || choice.Err.Reason == registry.NoPlatform:
			doubts |= check.SomeNodes
		case choice.Err.Reason == registry.Unsupported:
			j.unsupported(p, choice.Err)
		case choice.Err.Reason == registry.Blocked:
			j.blocked(p, choice.Err)
		case choice.Err.Reason == registry.Denied || !choice.Err.Reason.Conclusive():
			doubts |= check.SomeNodes
			j.noAnswer(p, choice.Err)
		default:
			lost = append(lost, choice.Platform.String())
			if choice.Assumed && len(p.Resolved.Platforms) > 1 {
				doubts |= check.Inferred
			}
		}
	}
	if p.Image.Policy != corev1.PullAlways && p.Held.Somewhere() {
		doubts |= check.MayBeSupplied
	}
	if len(lost) > 0 {
		j.incomplete(p, doubts, strings.Join(lost, " and ")+" ")
	}
}

func (j *pullWalk) incomplete(p *pull.Pull, doubts check.Doubts, platforms string) {
	j.add(nameImageIncomplete, p, check.Finding{
		Doubts: doubts, Message: fmt.Sprintf("%s exists, but the registry has lost its %smanifest", p.Image.Name, platforms),
		Help: "push the image again, and stop any clean-up job from deleting the untagged manifests of multi-platform images",
	})
}
