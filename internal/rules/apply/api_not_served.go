package apply

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

var apiNotServed = &check.Rule{
	Name:     "api-not-served",
	Stage:    check.StageApply,
	Topic:    "custom resources",
	Predicts: []check.Status{check.Rejected},
	Summary:  "The cluster does not serve an object's kind in its API version.",
	Doc: "kubectl says `no matches for kind`. The version was removed from Kubernetes, " +
		"the `apiVersion` or `kind` is misspelt, or the operator that defines the kind is not installed.\n\n" +
		"A CustomResourceDefinition in the deploy counts as installed. It is a warning if another part of the input defines the kind, " +
		"or if the deploy has something that may: a HelmRelease, an Argo CD Application, an operator with the right to create definitions.\n\n" +
		fmt.Sprintf("With no cluster, versions that were removed in Kubernetes 1.%d or earlier are errors, "+
			"later ones warnings, and custom resources unverified.", apis.OldestMinor),
	HoldsIfPartial: true,
	Check: func(pass *check.Pass) {
		verdicts := map[schema.GroupVersionKind]*check.Finding{}
		for _, o := range sent(pass.Facts) {
			finding, judged := verdicts[o.GVK]
			if !judged {
				finding = unserved(pass.Facts, o.GVK)
				verdicts[o.GVK] = finding
			}
			// One line is enough for all that could not be looked up.
			if finding == nil || judged && finding.Grade() == check.Unverified || o.LocalConfig() ||
				strings.Contains(o.Value.GetAnnotations()["argocd.argoproj.io/sync-options"], "SkipDryRunOnMissingResource=true") {
				continue
			}
			finding.Object = o
			pass.Report(*finding)
		}
	},
}

func unserved(facts *check.Facts, gvk schema.GroupVersionKind) *check.Finding {
	_, builtin := object.Builtin(gvk)
	// Clusters from 1.30 on serve all of these, so there is no need to ask.
	minor := facts.Cluster.Target.Minor
	if (builtin || apis.Standard(gvk)) && !apis.AllBuiltinVersionsServed.NotIn(minor) || validate.Placeholder(gvk.String()) {
		return nil
	}
	_, served, unknown := expected.Served(facts.Cluster, gvk)
	definition, defined := expected.Defined(facts.Cluster, gvk.GroupKind())
	withdrawn := defined && !slices.Contains(definition.Versions, gvk.Version) && !facts.Cluster.UnitOf(definition.Object).KeepsDefinition(definition.Object)
	if served && !withdrawn || unknown != nil && builtin {
		return nil
	}
	finding := &check.Finding{Field: "apiVersion", Message: fmt.Sprintf("the cluster has no kind %s in %s", gvk.Kind, gvk.GroupVersion())}
	if slices.Contains(definition.Versions, gvk.Version) {
		// Flux and Argo CD try again until it is there.
		if unknown != nil || facts.Scope.Deployer != nil || facts.Cluster.WrittenAs(object.Definitions, "", definition.Object.Name()) != nil {
			return nil
		}
		finding.Doubts |= check.DependsOnOrder
		finding.Help = fmt.Sprintf("apply %s first, which defines it", definition.Object.Source.Locate("").File)
		return finding
	}
	if removal, ok := apis.Removed(gvk); ok && describeRemoval(finding, gvk, removal, facts.Cluster.Target.Minor, unknown != nil) {
		return finding
	}
	switch meant, misspelt := builtinMeant(gvk); {
	case defined:
		finding.Message = fmt.Sprintf("the deploy's definition of %s does not serve the version %s", gvk.Kind, gvk.Version)
		finding.Help = "use one that it serves: " + suggest.List(definition.Versions, 5)
	case misspelt && (unknown == nil || !strings.Contains(gvk.Version, "alpha") && !strings.Contains(gvk.Version, "beta")):
		finding.Message = fmt.Sprintf("Kubernetes has no kind %s in %s", gvk.Kind, gvk.GroupVersion())
		propose(finding, gvk, meant)
	case unknown != nil:
		return &check.Finding{Field: "kind", Message: fmt.Sprintf("the kind %s was not looked up, nor its fields checked", gvk.Kind), Unknown: unknown}
	default:
		return missingDefinition(facts, finding, gvk)
	}
	return finding
}

func describeRemoval(finding *check.Finding, gvk schema.GroupVersionKind, removal apis.Removal, minor int, assumed bool) (applies bool) {
	if minor != 0 && minor < removal.Minor {
		return false
	}
	finding.Message = fmt.Sprintf("%s was removed from %s in Kubernetes 1.%d", gvk.Kind, gvk.GroupVersion(), removal.Minor)
	if assumed && minor == 0 && removal.Minor > apis.OldestMinor {
		finding.Doubts |= check.DependsOnCluster
	}
	if removal.Replacement == "" {
		finding.Help = "nothing replaces it: " + removal.Advice
		return true
	}
	finding.Help, finding.Fix = strings.TrimSuffix("use "+removal.Replacement+"; "+removal.Advice, "; "), check.Guess("apiVersion", removal.Replacement)
	finding.Fix.Safe = removal.Advice == ""
	return true
}

// builtinMeant finds the built-in kind for which this one is a slip. A group that
// could be a custom resource's proves nothing.
func builtinMeant(gvk schema.GroupVersionKind) (meant schema.GroupVersionKind, found bool) {
	var names []string
	ownGroup := !strings.Contains(gvk.Group, ".")
	for _, kind := range object.Builtins() {
		names, ownGroup = append(names, kind.Kind), ownGroup || kind.Group == gvk.Group
	}
	name := strings.TrimSpace(norm.NFKC.String(gvk.Kind)) // Full-width letters look much the same.
	if !slices.Contains(names, name) {
		name = suggest.Nearest(name, names)
	}
	for _, kind := range object.Builtins() {
		if kind.Kind == name && ownGroup && (!found || meant.GroupVersion() != gvk.GroupVersion()) {
			meant, found = kind.GroupVersionKind, true
		}
	}
	return meant, found && meant != gvk
}

func propose(finding *check.Finding, written, meant schema.GroupVersionKind) {
	var lines []string
	finding.Fix = &check.Fix{Title: fmt.Sprintf("make it a %s of %s", meant.Kind, meant.GroupVersion())}
	for _, edit := range []check.Edit{{Field: "apiVersion", Value: meant.GroupVersion().String()}, {Field: "kind", Value: meant.Kind}} {
		if edit.Value != written.GroupVersion().String() && edit.Value != written.Kind {
			lines, finding.Field = append(lines, fmt.Sprintf(`"%s: %s"`, edit.Field, edit.Value)), edit.Field
			finding.Fix.Edits = append(finding.Fix.Edits, edit)
		}
	}
	finding.Help = "did you mean " + strings.Join(lines, " and ") + "?"
}

func missingDefinition(facts *check.Facts, finding *check.Finding, gvk schema.GroupVersionKind) *check.Finding {
	const installFirst = "install the operator or CustomResourceDefinition that provides it first"
	if slices.ContainsFunc(facts.Cluster.AllPlanned(apiService, ""), func(o *object.Object) bool { return textOf(o, "spec", "group") == gvk.Group }) {
		return nil
	}
	finding.Help = installFirst
	if meant, found := servedMeant(facts, gvk); found {
		propose(finding, gvk, meant)
	}
	if by := needs.Installer(facts); by != nil && strings.Contains(gvk.Group, ".") {
		finding.Doubts |= check.MayBeSupplied
		finding.Help = fmt.Sprintf("%s\n%s may install it, and this object can be applied only afterwards.", finding.Help, by.Ref())
	}
	return finding
}

var apiService = object.Kind{GroupVersionKind: schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"}}

// servedMeant finds the kind in another version of its group, or a near miss.
func servedMeant(facts *check.Facts, gvk schema.GroupVersionKind) (schema.GroupVersionKind, bool) {
	var versions []schema.GroupVersion
	if catalogue, ok := facts.Cluster.Target.Source.(cluster.Catalogue); ok {
		versions, _ = catalogue.Versions(facts.Context) // Without them there is no suggestion.
	}
	slices.SortFunc(versions, func(a, b schema.GroupVersion) int { return strings.Compare(a.String(), b.String()) })
	for _, version := range versions {
		if suggest.Distance(version.Group, gvk.Group) > 1 {
			continue
		}
		kinds, _ := facts.Cluster.Served(version)
		for _, kind := range kinds {
			if kind.Kind == gvk.Kind || version == gvk.GroupVersion() && suggest.Nearest(gvk.Kind, []string{kind.Kind}) != "" {
				return kind.GroupVersionKind, true
			}
		}
	}
	return gvk, false
}
