package provider

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/image/keyring"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

var virtualNodeNoIdentity = &check.Rule{
	Name:     "virtual-node-no-identity",
	Stage:    check.StageImage,
	Predicts: providerFailed,
	Summary:  "A pod on an ACI virtual node relies on the nodes' identity to pull from Azure Container Registry.",
	Doc: "Attaching a registry to an AKS cluster lets its ordinary nodes pull. A virtual node has no such identity, " +
		"and the pod fails with `InaccessibleImage` unless it has a pull secret for the registry.\n\n" +
		"It is an error if the registry refuses an anonymous pull, and a warning if kcheck could not ask." + whenBound,
	NeverHeals: true,
	YieldsTo:   []string{"virtual-node-pull-secret"},
	Check: func(pass *check.Pass) {
		for w, doubts := range bound(pass) {
			for _, image := range w.Images {
				ref, err := registry.ParseReference(image.Name)
				if err != nil || !strings.Contains(ref.Host, ".azurecr.") || mayLogIn(pass, w, ref) {
					continue
				}
				finding := check.Finding{
					Doubts: check.Inferred, Object: w.Object, Field: image.Path, Container: image.ContainerName(),
					Message: fmt.Sprintf("the pod has no pull secret for %s, and the cluster's identity does not apply on an ACI virtual node", ref.Host),
					Help:    "add imagePullSecrets with a token or service principal for " + ref.Host,
				}
				if pass.Registry != nil {
					_, err := pass.Registry.Resolve(pass.Context, ref, registry.Credential{})
					if err == nil {
						continue
					}
					if failure, ok := errors.AsType[*registry.Error](err); ok && failure.Reason == registry.Denied {
						finding.Doubts = doubts
					}
				}
				pass.Report(finding)
			}
		}
	},
}

func mayLogIn(pass *check.Pass, w *workload.Workload, ref registry.Reference) bool {
	for _, reference := range w.PullSecrets {
		secret := cluster.Get[*corev1.Secret](pass.Cluster, w.Namespace(), reference.Name)
		if !secret.Present() {
			return true
		}
		entries, _ := keyring.Parse(secret.Value)
		if len(keyring.Lookup(entries, ref)) > 0 || len(entries) == 0 && secret.Object.Withheld != object.NothingWithheld {
			return true
		}
	}
	// An account that cannot be read may hold one.
	return len(w.PullSecrets) == 0 && w.Account.Unknown != nil && w.Pod.Spec.ServiceAccountName != "default"
}
