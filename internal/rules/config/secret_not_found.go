package config

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const nameSecretNotFound = "secret-not-found"

const notFoundDoc = "The pod waits until it appears. A reference marked `optional`, and a volume that no container mounts, need nothing.\n\n" +
	"With no cluster to ask, one that is not among the manifests is unverified. It is also unverified if something in the deploy may create it: " +
	"a pod that has the right to, or the operator of a custom resource with a similar name. If something else makes it, " +
	"list it under `existing` in the configuration."

var secretNotFound = &check.Rule{
	Name:     nameSecretNotFound,
	Stage:    check.StageConfig,
	Traits:   check.BrokenByNeighbours,
	Topic:    topic,
	Predicts: statuses,
	Summary:  "A variable or volume needs a Secret that does not exist in the pod's namespace.",
	Doc: notFoundDoc + "\n\nSecrets that External Secrets, Sealed Secrets, cert-manager, Vault, " +
		"Crossplane and the like make from an object of the deploy count as existing, " +
		"if the cluster serves that object's kind. If it does not, `api-not-served` reports that object.",
	Check: reportVerdicts,
}

func (j *referenceWalk) notFound(ref reference, unknown *cluster.Unknown) {
	rule, command, otherKind := nameSecretNotFound, "secret generic", object.KindOf[*corev1.ConfigMap]()
	if ref.Kind.Kind == "ConfigMap" {
		rule, command, otherKind = nameConfigMapNotFound, "configmap", object.KindOf[*corev1.Secret]()
	}
	if j.reported[referent{ref.Kind.Kind, ref.Name, ""}] || unknown == nil && expected.Homeless(j.Cluster, ref.Workload.Object) {
		return
	}
	key := "KEY"
	if len(ref.keys) > 0 {
		key = ref.keys[0].name
	}
	finding := ref.Missing(j.Facts, unknown, fmt.Sprintf("add it to the deploy, or create it:\n  kubectl -n %s create %s %s --from-literal=%s=...",
		ref.Namespace(), command, ref.Name, key))
	if unknown == nil {
		if j.Cluster.WrittenAs(otherKind, ref.Namespace(), ref.Name) != nil {
			finding.Help, finding.Fix = fmt.Sprintf("there is a %s of that name: refer to that kind instead, or add the %s", otherKind.Kind, ref.Kind.Kind), nil
		}
		maker := ref.LikelyMaker(j.Facts)
		if w := j.writer(ref, true); w != nil {
			if j.madeByLateHook(ref, w, &finding) {
				j.add(nameAppliedTooLate, ref, "", finding)
				return
			}
			maker = w.Object
		}
		j.mayBeWritten(&finding, maker)
	}
	j.add(rule, ref, "", finding)
}

func (j *referenceWalk) notProduced(ref reference, producer *object.Object) {
	// The producer's own kind is not served, and that finding is the cause.
	if producer.GVK.Kind != "Ingress" && slices.ContainsFunc(j.Scope.Objects, func(o *object.Object) bool { return o.AsWritten() == producer }) {
		return
	}
	finding := ref.Missing(j.Facts, nil, "")
	finding.Help, finding.Fix = fmt.Sprintf("%s asks for it, but the operator that would make it is not installed: install that first", producer.Ref()), nil
	j.add(nameSecretNotFound, ref, "", finding)
}

// orphanedToken reports a token Secret that its controller deletes at once.
func (j *referenceWalk) orphanedToken(ref reference, found *object.Object) bool {
	account := expected.TokenAccount(found)
	if account == "" || account == "default" || needs.Placeholder(j.Facts, account) ||
		!cluster.Get[*corev1.ServiceAccount](j.Cluster, ref.Namespace(), account).Absent() {
		return false
	}
	j.add(nameSecretNotFound, ref, "", check.Finding{
		Field: ref.Field, Absent: &object.Ref{Kind: "ServiceAccount", Namespace: ref.Namespace(), Name: account},
		Message: fmt.Sprintf("%s is a token for the ServiceAccount %q, which does not exist, so Kubernetes deletes the Secret", ref.Need, account),
		Help:    "add that account before the Secret, or correct the Secret's annotation " + corev1.ServiceAccountNameKey,
	})
	return true
}
