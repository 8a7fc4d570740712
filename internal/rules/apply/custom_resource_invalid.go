package apply

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	tools "github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/crd"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/dryrun"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/request"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

var customResourceInvalid = &check.Rule{
	Name:     "custom-resource-invalid",
	Stage:    check.StageApply,
	Topic:    "custom resources",
	Predicts: []check.Status{check.Rejected},
	Summary:  "A custom resource does not fit its definition.",
	Doc: "kcheck runs the API server's own code: it looks for unknown fields, fills in defaults, and checks the schema and the CEL rules. " +
		"The definition is that of the deploy, or else that of the cluster or snapshot. In an update, the CEL rules can compare with the live object, " +
		"and a value that was invalid before may be left as it is.\n\n" +
		"It is a warning if the tool drops unknown fields instead of failing, or if a mutating webhook may add what is missing. " +
		"The operator's own validating webhook is not asked, except by `--server-dry-run`. See [Custom resources](../custom-resources.md).",
	NeverHeals:     true,
	HoldsIfPartial: true,
	Check: func(pass *check.Pass) {
		resources := slices.DeleteFunc(sent(pass.Facts), func(o *object.Object) bool {
			return crd.Content(o) == nil || !strings.Contains(o.GVK.Group, ".") || apis.Standard(o.GVK) || o.LocalConfig() ||
				dryrun.Accepts(pass.Facts, o) && !crd.Changes(pass.Cluster, o.GVK)
		})
		told := map[schema.GroupKind]bool{}
		for _, findings := range eachObject(pass.Facts, resources, func(o *object.Object) []check.Finding { return judgeResource(pass.Facts, o) }) {
			for _, finding := range findings {
				kind := finding.Object.GVK.GroupKind()
				if finding.Unknown == nil || !told[kind] {
					pass.Report(finding)
				}
				told[kind] = told[kind] || finding.Unknown != nil
			}
		}
	},
}

func judgeResource(facts *check.Facts, o *object.Object) (findings []check.Finding) {
	definition, unknown := crd.Find(facts.Cluster, o.GVK)
	if definition == nil {
		// If not even the kind could be looked up, api-not-served says so.
		if _, undiscovered := facts.Cluster.Served(o.GVK.GroupVersion()); unknown != nil && unknown != undiscovered {
			return []check.Finding{{Object: o, Field: "kind", Message: fmt.Sprintf("the fields of %s objects were not checked", o.GVK.Kind), Unknown: unknown}}
		}
		return nil
	}
	// The live object costs a request, and matters only to these.
	if !definition.Transitions && len(definition.Judge(facts.Context, crd.Content(o), nil)) == 0 {
		return nil
	}
	update := definition.Apply(facts.Cluster, o)
	if update.Action == tools.Skip {
		return nil
	}
	faults := definition.Judge(facts.Context, update.Sent, update.Stored)
	if update.Stored != nil && update.Method.RecreatesIfRefused && len(faults) > 0 {
		faults = definition.Judge(facts.Context, update.Alone, nil)
	}
	for _, fault := range faults {
		pending := fault.Involves(func(text string) bool { return notFinal(facts, text) })
		if pending && fault.Type == crd.BrokenRule {
			pending, fault.Type = false, crd.Undecided
		}
		if !pending && !undecoded(o, fault.Field) {
			findings = append(findings, resourceFinding(facts, o, definition, &update, fault))
		}
	}
	if len(findings) == 0 && definition.Transitions && update.Unknown != nil && !update.Unknown.WholeRun {
		return []check.Finding{{Object: o, Field: "kind", Message: fmt.Sprintf("the rules for changing %s objects were not checked", o.GVK.Kind),
			Unknown: update.Unknown}}
	}
	return findings
}

// notFinal reports a text that the API server never sees as it stands.
func notFinal(facts *check.Facts, text string) bool {
	return mask.Is(text) || strings.HasPrefix(text, "ENC[") || !facts.Scope.PlaceholdersFilled && validate.Placeholder(text)
}

func resourceFinding(facts *check.Facts, o *object.Object, definition *crd.Schema, update *crd.Update, fault crd.Fault) check.Finding {
	finding := check.Finding{Object: o, Field: fault.Field, Message: fault.Message, Help: fault.Help, Fix: fault.Fix}
	switch fault.Type {
	case crd.Undecided:
		finding.Message, finding.Help = fmt.Sprintf("a rule of the definition %s was not evaluated", definition.Definition.Name()), ""
		finding.Unknown = &cluster.Unknown{Cause: "some rules of definitions need more than kcheck knows", Remedy: "add --cluster --server-dry-run"}
	case crd.UnknownField:
		if sentence := dropsUnknown(facts, update.Method, fault); sentence != "" {
			finding.Doubt(check.NotFatal, sentence)
		}
	case crd.Missing, crd.NoAlternative, crd.BrokenRule:
		if inUndeployedBase(facts, o) {
			finding.Doubt(check.MayBeChanged, "It lies in a base that nothing here deploys, and an overlay may add what is missing.")
		}
		if sentence := mutation.MayMend(facts.Cluster, request.For(definition.Kind, o.Value, update.Stored != nil)); sentence != "" {
			finding.Doubt(check.MayBeChanged, sentence)
		}
	}
	if o.Partial && fault.Type != crd.UnknownField {
		finding.Doubt(check.Inferred, "A part of the manifest could not be read.")
	}
	if sentence := otherDefinition(facts, o, definition, fault); sentence != "" {
		finding.Doubt(check.DependsOnOrder, sentence)
	}
	return finding
}

// inUndeployedBase is for the repositories whose overlays patch fields such as a HelmRelease's interval into each base.
func inUndeployedBase(facts *check.Facts, o *object.Object) bool {
	if facts.Scope.Deployer != nil || facts.Scope.Release != nil || o.Source == nil {
		return false
	}
	path := facts.Scope.Name
	if path == "" {
		path = o.Source.Locate("").File
	}
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(path), "/"), func(folder string) bool { return folder == "base" || folder == "bases" })
}

// dropsUnknown says why the tool may get past an unknown field.
func dropsUnknown(facts *check.Facts, method tools.Method, fault crd.Fault) string {
	serverSide := func(o *object.Object) bool { return facts.Cluster.Change(o).Method.Merging == tools.ServerSide }
	switch {
	case method.Merging == tools.ServerSide:
	case method.Tool == tools.ArgoCD:
		return "Argo CD lets the API server drop the field, so it has no effect."
	case method.Tool == tools.Helm && fault.Intended == "" && !slices.ContainsFunc(facts.Scope.Objects, serverSide):
		return "Helm 4 fails on it. Helm 3, and a release that it installed, lets the API server drop the field."
	}
	return ""
}

var definitionsByName = check.NewSurvey(func(objects []*object.Object) map[string][]*object.Object {
	byName := map[string][]*object.Object{}
	for _, o := range objects {
		if o.GVK == object.Definitions.GroupVersionKind {
			byName[o.Name()] = append(byName[o.Name()], o)
		}
	}
	return byName
})

// otherDefinition says why the resource may meet another definition than the one that refuses it.
func otherDefinition(facts *check.Facts, o *object.Object, definition *crd.Schema, fault crd.Fault) string {
	allows := func(rival *object.Object) bool {
		other, _ := crd.Of(facts.Cluster, rival, o.GVK.Version)
		same := func(f crd.Fault) bool { return f.Field == fault.Field }
		return other != nil && rival != definition.Definition && !slices.ContainsFunc(other.Judge(facts.Context, crd.Content(o), nil), same)
	}
	live, rivals := definition.Definition.Source == nil, definitionsByName.Of(facts)
	if slices.ContainsFunc(rivals, func(byName map[string][]*object.Object) bool {
		return slices.ContainsFunc(byName[definition.Definition.Name()], allows)
	}) {
		if live {
			return "The chart's own definition allows it, but Helm does not update those in the folder crds. Apply that first."
		}
		return "The deploy has a second definition of this kind, which allows it."
	}
	marks := definition.Definition.Value
	release := cmp.Or(marks.GetAnnotations()["meta.helm.sh/release-namespace"], marks.GetLabels()["helm.toolkit.fluxcd.io/namespace"])
	if gap, found := facts.Scope.Environment.GapIn(release); found && live && release != "" {
		return gap.Name + " was not rendered, and may bring a newer definition."
	}
	return ""
}
