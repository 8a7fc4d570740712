package image

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/keyring"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
)

const namePullSecretMismatch = "pull-secret-mismatch"

var pullSecretMismatch = &check.Rule{
	Name:     namePullSecretMismatch,
	Stage:    check.StageImage,
	Traits:   check.AboutLogin | check.NoLoginMatches,
	Topic:    topicPullSecrets,
	Predicts: []check.Status{check.ImagePullBackOff},
	Summary:  "The image needs a login, and the pod's pull secrets are for another host, port or path.",
	Doc: "Each login in a pull secret is stored under a key, which is the `--docker-server` that it was made with. " +
		"The kubelet uses a login only if that key matches the image's name. Ports are compared as text, so `HOST:443` does not match `HOST`. " +
		"A `*` stands for one part of the host. A path in the key must begin the image's path. " +
		"For Docker Hub, the key must be `docker.io` or `https://index.docker.io/v1/`.\n\n" +
		"A pod that lists any pull secret does not get those of its ServiceAccount.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

var differences = map[keyring.Difference]string{
	keyring.OtherHost: "is for another host",
	keyring.OtherPort: "is for another port",
	keyring.OtherPath: "is for another path",
	keyring.HubAlias:  "names Docker Hub in a way that the kubelet does not match",
}

func (j *pullWalk) mismatch(p *pull.Pull, nearest keyring.Entry, difference keyring.Difference) {
	if difference == 0 {
		j.noSecret(p)
		return
	}
	secret := p.Secret(nearest.Secret)
	finding, subject := about(p.Pod, secret, check.NoDoubt)
	finding.Message = fmt.Sprintf("%s, but %s %s: %s", needsLogin(p), subject, differences[difference], nearest.Registry())
	if difference == keyring.OtherHost && mayNotExist(p) {
		finding.Message = refusedFor(p, subject+" is for "+nearest.Registry())
	}
	lead := "make"
	if slip := keyring.Slip(nearest, p.Ref); slip != "" {
		lead = slip + ". Make"
	}
	finding.Help = j.loginHelp(p, lead+" a secret for this registry, and list it under imagePullSecrets:\n"+createCommand(p, "NAME"))
	j.suggestWorkingSecret(p, &finding)
	j.add(namePullSecretMismatch, p, finding)
}
