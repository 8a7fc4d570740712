package image

import (
	"fmt"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/keyring"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// about starts a finding on one of a pod's secrets, at the line that lists it.
func about(pod *pull.Pod, secret *pull.Secret, doubts check.Doubts) (finding check.Finding, subject string) {
	finding = check.Finding{Doubts: doubts, Object: pod.Workload.Object, Field: secret.Path}
	subject = fmt.Sprintf("pull secret %q", secret.Name)
	if secret.Path == "" {
		account := pod.Workload.Pod.Spec.ServiceAccountName
		subject += fmt.Sprintf(" of the ServiceAccount %q", account)
		if pod.Workload.Template.Spec.ServiceAccountName != "" {
			finding.Field = pod.Workload.Path.Child("serviceAccountName")
		} else if len(pod.Pulls) > 0 {
			finding.Field = pod.Pulls[0].Image.Path
		}
	}
	return finding, subject
}

func secretRef(pod *pull.Pod, secret *pull.Secret) *object.Ref {
	return &object.Ref{Kind: "Secret", Namespace: pod.Workload.Namespace(), Name: secret.Name}
}

// blame files the finding for the secret that fails a pull. The pod's other
// images fail for the same cause, so it is filed once.
func (j *pullWalk) blame(rule string, p *pull.Pull, secret *pull.Secret, finding check.Finding) {
	if !slices.Contains(j.blamed, secret.Name) {
		j.blamed = append(j.blamed, secret.Name)
		j.add(rule, p, finding)
	}
}

// uselessSecrets blames the secret that was most likely meant for the image.
func (j *pullWalk) uselessSecrets(p *pull.Pull) {
	var nearest keyring.Entry
	var difference keyring.Difference
	for _, secret := range p.Secrets {
		for _, entry := range secret.Entries {
			if d := keyring.Mismatch(entry, p.Ref); d > difference {
				nearest, difference = entry, d
			}
		}
	}
	if difference <= keyring.OtherHost {
		for _, secret := range p.Secrets {
			if rule, finding, ok := j.defect(p.Pod, secret, p); ok {
				j.suggestWorkingSecret(p, &finding)
				j.blame(rule, p, secret, finding)
				return
			}
		}
	}
	j.mismatch(p, nearest, difference)
}

// defect finds what makes a secret useless for any image. With the pull that
// it fails, that is an error.
func (j *pullWalk) defect(pod *pull.Pod, secret *pull.Secret, failed *pull.Pull) (rule string, finding check.Finding, found bool) {
	switch {
	case secret.Lookup.Absent():
		return namePullSecretNotFound, j.secretNotFound(pod, secret, failed), true
	case secret.WrongType, secret.Unknown == nil && len(secret.Entries) == 0, newFormatInOldType(secret):
		return namePullSecretInvalid, invalidSecret(pod, secret, failed), true
	}
	return "", check.Finding{}, false
}

// idleSecrets reports the defects that no failed pull has brought out.
func (j *pullWalk) idleSecrets(pod *pull.Pod) {
	for _, secret := range pod.Secrets {
		if slices.Contains(j.blamed, secret.Name) {
			continue
		}
		if rule, finding, ok := j.defect(pod, secret, nil); ok {
			j.verdicts.Add(rule, finding)
		} else if !secret.Lookup.Present() {
			finding, subject := about(pod, secret, check.NotLookedAt)
			finding.Message, finding.Unknown, finding.Needs = subject+" was not looked up", secret.Unknown, secretRef(pod, secret)
			j.verdicts.Add(namePullSecretNotFound, finding)
		}
	}
}

// newFormatInOldType spots a config.json in a Secret of the type dockercfg, where the kubelet takes "auths" for a host.
func newFormatInOldType(secret *pull.Secret) bool {
	return slices.ContainsFunc(secret.Entries, func(entry keyring.Entry) bool { return entry.Key == "auths" })
}

// stakes says what an idle secret's defect means for the pod.
func stakes(pod *pull.Pod) string {
	if slices.ContainsFunc(pod.Pulls, func(p *pull.Pull) bool { return p.Resolved == nil || p.Err != nil }) {
		return "Until then, the pod starts only if its images need no login"
	}
	return "For now the pod starts, since its images can be pulled without this secret"
}
