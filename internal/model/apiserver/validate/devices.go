package validate

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// resourceClaims checks the pod's claims on devices, and its containers' uses of them.
func (v *validator) resourceClaims(at object.Path, spec *corev1.PodSpec) {
	var declared []string
	names := seen[string]{}
	for i, claim := range spec.ResourceClaims {
		entry := at.Child("resourceClaims").Index(i)
		if v.require(entry, "name", claim.Name) {
			v.name(entry, "name", "claim name", claim.Name, &dnsLabel)
			v.unique(names, entry, "resourceClaims", claim.Name)
		}
		declared = append(declared, claim.Name)
		v.exactlyOne(entry, choice{"resourceClaimName", claim.ResourceClaimName != nil},
			choice{"resourceClaimTemplateName", claim.ResourceClaimTemplateName != nil})
		if name := claim.ResourceClaimName; name != nil {
			v.spelt(InvalidName, entry.Child("resourceClaimName"), "ResourceClaim name", *name, &dnsSubdomain)
		}
		if name := claim.ResourceClaimTemplateName; name != nil {
			v.spelt(InvalidName, entry.Child("resourceClaimTemplateName"), "ResourceClaimTemplate name", *name, &dnsSubdomain)
		}
	}
	v.claimUses(at, "containers", spec.Containers, declared)
	v.claimUses(at, "initContainers", spec.InitContainers, declared)
}

func (v *validator) claimUses(pod object.Path, list string, containers []corev1.Container, declared []string) {
	for i := range containers {
		for j, use := range containers[i].Resources.Claims {
			if slices.Contains(declared, use.Name) || v.pending(use.Name) || v.pending(declared...) {
				continue
			}
			field := pod.Child(list).Index(i).Child("resources.claims").Index(j).Child("name")
			f := v.fail(InvalidValue, field, fmt.Sprintf("the claim %q is not among the pod's resourceClaims", use.Name),
				"add it under "+string(pod.Child("resourceClaims")))
			f.Container = containers[i].Name
			if near := suggest.Nearest(use.Name, declared); near != "" {
				f.Help, f.Fix = "did you mean "+near+"?", check.Guess(field, near)
			}
		}
	}
}
