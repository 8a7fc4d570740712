package needs

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Installer finds an object of the deploy that may add kinds or drivers to the
// cluster later.
func Installer(facts *check.Facts) *object.Object { return cmp.Or(installer.Of(facts)...) }

var installer = check.NewSurvey(func(objects []*object.Object) *object.Object {
	for _, o := range objects {
		role, isRole := o.Value.(*rbacv1.ClusterRole)
		if isRole && slices.ContainsFunc(role.Rules, createsDefinitions) || slices.Contains(installers, o.GVK.GroupKind().String()) {
			return o
		}
	}
	return nil
})

var installers = []string{
	"HelmRelease.helm.toolkit.fluxcd.io", "Kustomization.kustomize.toolkit.fluxcd.io", "Application.argoproj.io", "ApplicationSet.argoproj.io",
	"HelmChart.helm.cattle.io", "Subscription.operators.coreos.com", "ConstraintTemplate.templates.gatekeeper.sh", "ResourceGraphDefinition.kro.run",
	"Provider.pkg.crossplane.io", "Configuration.pkg.crossplane.io", "CompositeResourceDefinition.apiextensions.crossplane.io",
}

func createsDefinitions(rule rbacv1.PolicyRule) bool {
	grants := func(all []string, one string) bool { return slices.Contains(all, one) || slices.Contains(all, "*") }
	return grants(rule.Verbs, "create") && grants(rule.APIGroups, "apiextensions.k8s.io") && grants(rule.Resources, "customresourcedefinitions")
}
