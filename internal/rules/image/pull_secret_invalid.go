package image

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/keyring"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
)

const namePullSecretInvalid = "pull-secret-invalid"

var pullSecretInvalid = &check.Rule{
	Name:     namePullSecretInvalid,
	Stage:    check.StageImage,
	Traits:   check.AboutLogin,
	YieldsTo: []string{"virtual-node-pull-secret"},
	Topic:    topicPullSecrets,
	Predicts: []check.Status{check.ImagePullBackOff},
	Summary:  "A pull secret has the wrong type, holds no login, or does not decode.",
	Doc: "The kubelet ignores a Secret whose type is not `kubernetes.io/dockerconfigjson` or `kubernetes.io/dockercfg`. " +
		"It also ignores credential helpers, so a copy of a desktop's `~/.docker/config.json` often holds no login. " +
		"Both are errors if an image needs a login, and otherwise warnings.\n\n" +
		"One entry that does not decode fails every pull of the pod, even of public images from other registries. " +
		"kubectl then shows the decoding error, such as `illegal base64 data`, in place of a status.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func invalidSecret(pod *pull.Pod, secret *pull.Secret, failed *pull.Pull) check.Finding {
	finding, subject := about(pod, secret, check.NotFatal)
	finding.Message, finding.Needs = subject+" holds no login", secretRef(pod, secret)
	if secret.WrongType {
		finding.Message = fmt.Sprintf("%s has the type %s, so the kubelet ignores it", subject, cmp.Or(secret.Lookup.Value.Type, corev1.SecretTypeOpaque))
	} else if newFormatInOldType(secret) {
		finding.Message = fmt.Sprintf("%s has the wrong type for its content: it is %s, and a login inside \"auths\" needs %s",
			subject, secret.Lookup.Value.Type, corev1.SecretTypeDockerConfigJson)
	} else if hint := keyring.Hint(secret.Lookup.Value); hint != "" {
		finding.Message += ": " + hint
	}
	finding.Help = "make it again with `kubectl create secret docker-registry`. " + stakes(pod)
	if failed != nil {
		finding.Doubts = check.NoDoubt
		finding.Help = fmt.Sprintf("%s. Delete the Secret and make it again, with the type %s:\n%s",
			needsLogin(failed), corev1.SecretTypeDockerConfigJson, createCommand(failed, secret.Name))
	}
	return finding
}

// undecodableSecret reports whether a secret stops the pull before it begins.
func (j *pullWalk) undecodableSecret(p *pull.Pull) bool {
	for _, secret := range p.Secrets {
		if secret.Undecodable == nil {
			continue
		}
		// The finding goes to the container that surely fails.
		if !needsPull(p) && slices.ContainsFunc(p.Pulls, needsPull) {
			return false
		}
		finding, subject := about(p.Pod, secret, check.NotFatal)
		if needsPull(p) {
			finding.Doubts = check.NoDoubt
		}
		finding.Message = fmt.Sprintf("%s does not decode, which fails every pull of the pod: %v", subject, secret.Undecodable)
		finding.Needs = secretRef(p.Pod, secret)
		finding.Help = "correct it, or delete it and make it again with `kubectl create secret docker-registry`"
		j.blame(namePullSecretInvalid, p, secret, finding)
		return needsPull(p)
	}
	return false
}

// needsPull is false for an image that a node holds: whether that node trips
// over a secret depends on its version.
func needsPull(p *pull.Pull) bool {
	return p.NameError == nil && p.Placeholder == nil &&
		(p.Image.Policy == corev1.PullAlways || p.Image.Policy == corev1.PullIfNotPresent && !p.Held.Somewhere())
}
