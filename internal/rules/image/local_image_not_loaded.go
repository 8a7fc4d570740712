package image

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

const nameLocalImageNotLoaded = "local-image-not-loaded"

var localImageNotLoaded = &check.Rule{
	Name:     nameLocalImageNotLoaded,
	Stage:    check.StageImage,
	Traits:   check.AboutLocalImage,
	Predicts: []check.Status{check.ImagePullBackOff},
	Summary:  "A locally built image is neither in the cluster nor in a registry.",
	Doc: "minikube, kind and k3d have an image store of their own, so `docker build` alone does not put an image there. " +
		"The finding gives the command that does.\n\n" +
		"kcheck learns what the cluster holds from its nodes and from `minikube image ls`. Where it cannot, this is a warning.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *pullWalk) notLoaded(p *pull.Pull, answer *registry.Error) {
	local := j.Cluster.Local()
	registrySays := registryName(p.Ref) + " " + refusal(p, answer)
	finding := check.Finding{Help: loadHelp(local, p)}
	switch {
	case j.mayBeLoaded(p):
		finding.Doubts |= check.Inferred
		finding.Message = fmt.Sprintf("%s starts only if it is loaded into the cluster: %s", p.Image.Name, registrySays)
		finding.Help = "if you have not yet, " + finding.Help
	case p.Held.InDocker:
		finding.Message = fmt.Sprintf("%s is in your Docker but not in %s, and %s", p.Image.Name, clusterName(local), registrySays)
	default:
		finding.Message = fmt.Sprintf("%s is not in %s, and %s", p.Image.Name, clusterName(local), registrySays)
		finding.Help = "build it, and " + finding.Help
	}
	finding.Help += j.otherTags(p)
	j.add(nameLocalImageNotLoaded, p, finding)
}
