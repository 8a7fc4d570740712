package image

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/keyring"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
)

const namePullSecretRefused = "pull-secret-refused"

var pullSecretRefused = &check.Rule{
	Name:     namePullSecretRefused,
	Stage:    check.StageImage,
	Traits:   check.MendedByPush | check.AboutLogin,
	Topic:    topicPullSecrets,
	Predicts: []check.Status{check.ImagePullBackOff},
	Summary:  "The registry refuses every login that the pod has for it.",
	Doc: "kcheck tries each matching login in the kubelet's order. The kubelet tries without one only if none matches, " +
		"so an expired secret also breaks public images on Docker Hub and GHCR.\n\n" +
		"On ECR, ACR, Artifact Registry and GCR it is a warning, because the node's own access is tried next.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *pullWalk) refused(p *pull.Pull, doubts check.Doubts) {
	secret := p.Secret(p.Tried[0].Secret)
	finding, subject := about(p.Pod, secret, doubts)
	finding.Message = fmt.Sprintf("%s refuses the login in %s", p.Ref.Host, subject)
	if len(p.Tried) > 1 {
		finding.Message += ", and each other one that matches"
	}
	hint := keyring.Hint(secret.Lookup.Value)
	switch {
	case p.Public:
		finding.Help = p.Image.Name + " is public, but the kubelet never tries without a login that matches. " +
			"Stop listing the secret, or delete it and make it again"
	case hint != "":
		finding.Message = subject + " holds no usable login for " + p.Ref.Host
		finding.Help = hint + ". Delete the secret and make it again"
	case p.Resolved != nil:
		finding.Help = "your own Docker login works, so this one is wrong, expired or may not read " +
			p.Ref.Repository + ". Delete the secret and make it again"
	default:
		finding.Help = fmt.Sprintf("the login is wrong or expired, or may not read %s, or that repository does not exist. Delete the secret and make it again",
			p.Ref.Repository)
	}
	finding.Help += ":\n" + createCommand(p, secret.Name)
	if doubts != check.NoDoubt {
		finding.Help += "\nNodes try their own access next: " + j.grantToNodes(p) + "."
	}
	j.suggestWorkingSecret(p, &finding)
	j.blame(namePullSecretRefused, p, secret, finding)
}
