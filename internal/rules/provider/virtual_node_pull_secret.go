package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/image/keyring"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var virtualNodePullSecret = &check.Rule{
	Name:     "virtual-node-pull-secret",
	Stage:    check.StageImage,
	Predicts: providerFailed,
	Summary:  "A pull secret that does no harm on an ordinary node fails the pod on an Azure (ACI) virtual node.",
	Doc: "The provider reads every pull secret of the pod, needed or not, and fails the pod if one is missing, is of another type, has no entries, " +
		"or has an entry without `username`.\n\n" +
		"It passes each registry on to Azure as written. A scheme, path or port there is reported to give `InvalidImageRegistryServer`, which is a warning." +
		whenBound,
	NeverHeals: true,
	Check: func(pass *check.Pass) {
		for w, doubts := range bound(pass) {
			for _, reference := range w.PullSecrets {
				secret := cluster.Get[*corev1.Secret](pass.Cluster, w.Namespace(), reference.Name)
				finding := check.Finding{
					Doubts: doubts, Object: w.Object, Field: cmp.Or(reference.Path, w.Path.Child("serviceAccountName")),
					Help: fmt.Sprintf("remove the reference, or create the secret with the registry's bare host:\n"+
						"  kubectl create secret docker-registry %s -n %s --docker-server=HOST --docker-username=USER --docker-password=PASSWORD",
						reference.Name, w.Namespace()),
				}
				fault, certain := "", true
				switch {
				case secret.Absent():
					fault, finding.Absent = "does not exist", &object.Ref{Kind: "Secret", Namespace: w.Namespace(), Name: reference.Name}
				case !secret.Present():
					finding.Unknown, finding.Help = secret.Unknown, ""
					fault = "could not be read (" + secret.Unknown.Cause + ")"
				default:
					fault, certain = faultOf(secret)
				}
				if !certain {
					finding.Doubts |= check.Inferred
				}
				if fault != "" {
					finding.Message = fmt.Sprintf("pull secret %q %s, and on an ACI virtual node any bad pull secret fails the pod", reference.Name, fault)
					pass.Report(finding)
				}
			}
		}
	},
}

// faultOf gives a clause that holds no secret value, or "".
func faultOf(secret cluster.Lookup[*corev1.Secret]) (fault string, certain bool) {
	if secret.Object.Withheld == object.KeysWithheld || secret.Object.Partial {
		return "", true
	}
	entries, err := keyring.Parse(secret.Value)
	known := secret.Object.Withheld == object.NothingWithheld
	switch {
	case errors.Is(err, keyring.ErrWrongType):
		return "is not of type " + string(corev1.SecretTypeDockerConfigJson), true
	case known && err != nil:
		return "cannot be decoded", true
	case known && len(entries) == 0:
		return "has no entries", true
	}
	// Unlike the kubelet, the provider does not take the name from "auth".
	var config struct {
		Auths map[string]struct{ Username string }
	}
	if known && json.Unmarshal(secret.Value.Data[corev1.DockerConfigJsonKey], &config) == nil {
		for _, entry := range entries {
			if config.Auths[entry.Key].Username == "" {
				return fmt.Sprintf(`has no "username" in its entry for %s`, entry.Registry()), true
			}
		}
	}
	for _, entry := range entries {
		if strings.ContainsAny(entry.Key, ":/") {
			return fmt.Sprintf("names %s with a scheme, port or path", entry.Registry()), false
		}
	}
	return "", true
}
