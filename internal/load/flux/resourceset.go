package flux

import (
	"fmt"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/kcheck-dev/kcheck/internal/load/gotemplate"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
)

// resourceSet makes each resource once for each of the inputs, as the Flux Operator does.
func (r *reading) resourceSet() (part recipe.Part, obstacle *recipe.Obstacle) {
	const remedy = "pipe the output of flux-operator build resourceset to kcheck -"
	r.recipe.At, r.recipe.Waits = r.spec, r.spec.True("wait")
	switch {
	case len(r.spec.Items("inputsFrom")) > 0:
		return part, recipe.Unverified(r.spec.Get("inputsFrom"), "it takes inputs from a provider, which kcheck does not ask", remedy)
	case r.spec.Text("inputStrategy", "name") == "Permute":
		return part, recipe.Unverified(r.spec.Get("inputStrategy"), "kcheck does not permute inputs", remedy)
	}
	var current map[string]any
	engine := gotemplate.New(template.FuncMap{"inputs": func() map[string]any { return current }})
	engine.Delimit("<<", ">>")
	inputs, made := r.spec.Items("inputs"), map[string]bool{}
	if len(inputs) == 0 {
		inputs = []recipe.Field{{}}
	}
	for _, model := range r.models() {
		for _, input := range inputs {
			current = input.Node.Map()
			text, err := engine.Render(string(model.YAML), nil, true)
			if err != nil {
				return part, recipe.Unverified(model.Source, "its template fails: "+err.Error(), remedy)
			}
			for _, document := range manifest.Documents("", []byte(text)) {
				root := document.Value()
				name := fmt.Sprint(root.Text("kind"), " ", root.Text("metadata", "namespace"), "/", root.Text("metadata", "name"))
				if !made[name] && root.Text("metadata", "annotations", "fluxcd.controlplane.io/reconcile") != "disabled" {
					made[name], part.Texts = root.Text("kind") != "", append(part.Texts, recipe.Text{YAML: []byte(document.Text()), Source: model.Source})
				}
			}
		}
	}
	return part, nil
}

// models gives the templates of a set, and those of its steps.
func (r *reading) models() (all []recipe.Text) {
	for _, step := range append([]recipe.Field{r.spec}, r.spec.Items("steps")...) {
		for _, resource := range step.Items("resources") {
			text, _ := yaml.JSONToYAML(resource.JSON()) // It is JSON.
			all = append(all, recipe.Text{YAML: text, Source: resource})
		}
		if text := step.Get("resourcesTemplate"); text.Has() {
			all = append(all, recipe.Text{YAML: []byte(text.Text()), Source: recipe.Whole{Of: text}})
		}
	}
	return all
}
