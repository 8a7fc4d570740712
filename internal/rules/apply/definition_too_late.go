package apply

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var definitionTooLate = &check.Rule{
	Name:     "definition-too-late",
	Stage:    check.StageApply,
	Predicts: []check.Status{check.Rejected},
	Summary:  "A custom resource is applied together with its definition, which the cluster does not have yet.",
	Doc: "kubectl and Helm look up every kind before they send anything, and fail with \"no matches for kind\". " +
		"A second `kubectl apply` works, but a Helm install never does. Flux and Argo CD apply definitions first.\n\n" +
		"Apply the definition in a step of its own. In a chart, move it to the folder `crds`. " +
		"It is reported where both are in one file, kustomization or chart. It is a warning, since kcheck cannot be sure which tool you deploy with.",
	YieldsTo: []string{"api-not-served"},
	Check: func(pass *check.Pass) {
		if pass.Cluster.Unit().ByController() {
			return
		}
		definitions := map[schema.GroupKind]*object.Object{}
		for _, o := range pass.Scope.Objects {
			if o.GVK.Kind == "CustomResourceDefinition" {
				definitions[schema.GroupKind{Group: textOf(o, "spec", "group"), Kind: textOf(o, "spec", "names", "kind")}] = o
			}
		}
		for _, o := range pass.Scope.Objects {
			if definition := definitions[o.GVK.GroupKind()]; definition != nil && !o.Validated {
				delete(definitions, o.GVK.GroupKind())
				reportIfTogether(pass, o, definition)
			}
		}
	},
}

func reportIfTogether(pass *check.Pass, o, definition *object.Object) {
	_, served, unknown := expected.Served(pass.Cluster, o.GVK)
	if served || unknown != nil || o.Source == nil || definition.Source == nil {
		return
	}
	file, unit := definition.Source.Locate("").File, pass.Cluster.Unit()
	finding := check.Finding{
		Object: o, Field: "kind", Doubts: check.DependsOnOrder,
		Message: fmt.Sprintf("the cluster does not know the kind %s until this same apply has defined it, so the first apply fails", o.GVK.Kind),
		Help:    "apply the CustomResourceDefinition in an earlier step, or apply twice",
	}
	switch {
	case unit.InstallsFirst(definition), unit.Tool == apply.Helm && unit.StepOf(o).Hook():
		return
	case unit.Tool == apply.Helm:
		finding.Message = fmt.Sprintf("the cluster does not know the kind %s, and Helm looks it up before it installs the chart's definition", o.GVK.Kind)
		finding.Help = "move the CustomResourceDefinition from templates to the chart's folder crds"
	case pass.Scope.Name == "" && file != o.Source.Locate("").File:
		return // Separate files are often applied one after another.
	}
	pass.Report(finding)
}
