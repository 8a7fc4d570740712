package image

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const namePullSecretNotFound = "pull-secret-not-found"

var pullSecretNotFound = &check.Rule{
	Name:     namePullSecretNotFound,
	Stage:    check.StageImage,
	Traits:   check.AboutLogin | check.BrokenByNeighbours,
	YieldsTo: []string{"virtual-node-pull-secret"},
	Topic:    topicPullSecrets,
	Predicts: []check.Status{check.ImagePullBackOff},
	Summary:  "A pull secret does not exist in the pod's namespace.",
	Doc: "The kubelet looks only in the pod's own namespace, and carries on without a secret that is missing. " +
		"So this is an error if an image needs a login, and otherwise a warning.\n\n" +
		"If an operator copies the secret in later, list it under `existing` in the configuration.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *pullWalk) secretNotFound(pod *pull.Pod, secret *pull.Secret, failed *pull.Pull) check.Finding {
	namespace := pod.Workload.Namespace()
	finding, subject := about(pod, secret, check.NotFatal)
	finding.Absent = secretRef(pod, secret)
	finding.Message = fmt.Sprintf("%s does not exist in the namespace %s", subject, namespace)
	finding.Help = "create it, or take it out of imagePullSecrets. " + stakes(pod)
	if failed != nil {
		finding.Doubts = check.NoDoubt
		finding.Message += ", and " + needsLogin(failed)
		finding.Help = "create it:\n" + createCommand(failed, secret.Name)
	}
	kind := object.KindOf[*corev1.Secret]()
	var siblings []string
	for _, o := range j.Cluster.Written(kind, namespace) {
		siblings = append(siblings, o.Name())
	}
	if elsewhere := j.otherNamespaceOf(secret.Name); elsewhere != "" {
		finding.Help = fmt.Sprintf("there is one in the namespace %s, but a pod can use only those of its own namespace. So %s", elsewhere, finding.Help)
	} else if near := suggest.Nearest(secret.Name, siblings); near != "" && secret.Path != "" {
		finding.Help, finding.Fix = fmt.Sprintf("did you mean %q?", near), check.Guess(secret.Path, near)
		if slices.Contains(pod.Workload.Template.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: near}) {
			finding.Fix = nil // Server-side apply refuses a name that is listed twice.
		}
	}
	return finding
}

// otherNamespaceOf looks where a Secret lands when -n is forgotten.
func (j *pullWalk) otherNamespaceOf(name string) string {
	if j.Cluster.Target.Confidential {
		return ""
	}
	for _, o := range j.Cluster.Written(object.KindOf[*corev1.Secret](), "") {
		if o.Name() == name {
			return o.Namespace()
		}
	}
	if cluster.Get[*corev1.Secret](j.Cluster, corev1.NamespaceDefault, name).Present() {
		return corev1.NamespaceDefault
	}
	return ""
}
