package create

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const enforceMountable = "kubernetes.io/enforce-mountable-secrets"

var secretNotMountable = &check.Rule{
	Name:     "secret-not-mountable",
	Stage:    check.StageCreate,
	Predicts: statuses,
	Summary:  "A pod uses a Secret that its ServiceAccount does not allow.",
	Doc: "An account with the annotation `" + enforceMountable + "` admits only pods whose Secrets it lists under `secrets`, " +
		"and whose pull secrets it lists under `imagePullSecrets`. This holds for optional references too.",
	Check: func(pass *check.Pass) {
		for w := range creators(pass.Facts) {
			if !w.Account.Present() || w.Account.Value.Annotations[enforceMountable] == "" {
				continue
			}
			if enforced, _ := strconv.ParseBool(w.Account.Value.Annotations[enforceMountable]); enforced {
				mountable(pass, w, w.Account.Value)
			}
		}
	},
}

func mountable(pass *check.Pass, w *workload.Workload, account *corev1.ServiceAccount) {
	told := map[string]bool{}
	refuse := func(name string, field object.Path, list string) {
		if !told[name] && !needs.Placeholder(pass.Facts, name) {
			told[name] = true
			pass.Report(onPods(w, check.Finding{
				Field:   field,
				Message: fmt.Sprintf("ServiceAccount %q allows only the Secrets that it lists, and %q is not among them", account.Name, name),
				Help:    "add it under the account's " + list,
			}))
		}
	}
	use := func(name string, field object.Path) {
		if !slices.ContainsFunc(account.Secrets, func(listed corev1.ObjectReference) bool { return listed.Name == name }) {
			refuse(name, field, "secrets")
		}
	}
	for i, volume := range w.Pod.Spec.Volumes {
		if volume.Secret != nil {
			use(volume.Secret.SecretName, w.Path.Child("volumes").Index(i).Child("secret.secretName"))
		}
	}
	for _, c := range w.Containers {
		for i, from := range c.EnvFrom {
			if from.SecretRef != nil {
				use(from.SecretRef.Name, c.Path.Child("envFrom").Index(i).Child("secretRef.name"))
			}
		}
		for i, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				use(from.SecretKeyRef.Name, c.Path.Child("env").Index(i).Child("valueFrom.secretKeyRef.name"))
			}
		}
	}
	for _, secret := range w.PullSecrets {
		if !slices.Contains(account.ImagePullSecrets, corev1.LocalObjectReference{Name: secret.Name}) {
			refuse(secret.Name, secret.Path, "imagePullSecrets")
		}
	}
}
