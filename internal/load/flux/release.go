package flux

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func (r *reading) release() (recipe.Part, *recipe.Obstacle) {
	install, upgrade := r.spec.Get("install"), r.spec.Get("upgrade")
	r.recipe.At = r.spec.Get("chart", "spec", "chart").Or(r.spec.Get("chartRef", "name"))
	r.recipe.Namespace, r.recipe.Waits = cmp.Or(r.spec.Text("targetNamespace"), r.object.Namespace()), !install.True("disableWait")
	r.recipe.Guessed, r.recipe.Excuse = upgrade.True("preserveValues"), r.excuseUnknownField
	chart := &recipe.Chart{
		Release:     r.releaseName(),
		SkipCRDs:    install.True("skipCRDs") || install.Text("crds") == "Skip",
		SkipHooks:   install.True("disableHooks") && upgrade.True("disableHooks"),
		SparesHooks: r.spec.Text("postRenderStrategy") == "nohooks",
		SkipSchema:  install.True("disableSchemaValidation") || upgrade.True("disableSchemaValidation"),
	}
	for _, renderer := range r.spec.Items("postRenderers") {
		fields := renderer.Get("kustomize")
		chart.PostRenderers = append(chart.PostRenderers, recipe.Kustomize{Fields: fields, Amend: amend(fields, nil)})
	}
	part, obstacle := r.findChart(chart)
	values, unusable := r.values()
	chart.Values = append(chart.Values, values...)
	return part, cmp.Or(obstacle, unusable)
}

func (r *reading) releaseName() string {
	const longest, hashLength = 53, 12
	name := r.object.Name()
	if target := r.spec.Text("targetNamespace"); target != "" {
		name = target + "-" + name
	}
	if name = cmp.Or(r.spec.Text("releaseName"), name); len(name) <= longest {
		return name
	}
	return name[:longest-hashLength-1] + "-" + fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:hashLength]
}

// excuseUnknownField allows for Helm's client-side apply, under which the API server drops a field that it does not know.
func (r *reading) excuseUnknownField(problem object.Problem) string {
	unknown := slices.Contains([]object.ProblemKind{object.MisplacedField, object.MisspeltField}, problem.Kind)
	if !unknown || r.spec.True("install", "serverSideApply") || r.spec.Text("upgrade", "serverSideApply") == "enabled" {
		return ""
	}
	return "Flux refuses it where Helm applies server-side, as it does for releases that Flux 2.8 or later has installed. Otherwise the field is dropped."
}

func (r *reading) findChart(chart *recipe.Chart) (recipe.Part, *recipe.Obstacle) {
	part, template, namespace := recipe.Part{Chart: chart}, r.spec.Get("chart", "spec"), r.object.Namespace()
	if !template.Has() {
		if !r.spec.Has("chartRef") {
			return part, recipe.Unverified(nil, "it names no chart", "if it is a patch, list it under patches in a kustomization")
		}
		s := r.source(r.spec.Get("chartRef"), namespace)
		switch {
		case s.Kind == "ExternalArtifact":
			return r.chartIn(s, chart, recipe.Field{}, r.spec.Get("chartRef"))
		case !s.found:
			return part, s.missing()
		case s.Kind == "OCIRepository":
			chart.Remote = &recipe.RemoteChart{Artifact: r.artifact(s), Name: s.spec.Get("url"), Version: s.version()}
			return part, nil
		}
		template, namespace = s.spec, s.Namespace // A HelmChart.
	}
	s := r.source(template.Get("sourceRef"), namespace)
	if s.Kind != "HelmRepository" && s.Kind != "" {
		return r.chartIn(s, chart, template, template.Get("chart"))
	}
	if !s.found {
		return part, s.missing()
	}
	chart.Remote = &recipe.RemoteChart{
		Chart: remote.Chart{Repository: s.spec.Text("url"), Name: template.Text("chart"), Version: template.Text("version"), Login: r.login(s)},
		Name:  template.Get("chart"), Version: template.Get("version").Or(template.Get("chart")),
	}
	for _, file := range valuesFiles(template) {
		layer := recipe.Values{InChart: file.Text(), Optional: template.True("ignoreMissingValuesFiles")}
		layer.Source = recipe.Whole{Of: file}
		chart.Values = append(chart.Values, layer)
	}
	chart.ReplacesDefaults = len(chart.Values)
	return part, nil
}

// valuesFiles has the beta versions' single file first.
func valuesFiles(template recipe.Field) []recipe.Field {
	if template.Has("valuesFile") {
		return append([]recipe.Field{template.Get("valuesFile")}, template.Items("valuesFiles")...)
	}
	return template.Items("valuesFiles")
}

// chartIn finds a chart in a source that holds files.
func (r *reading) chartIn(s source, chart *recipe.Chart, template, named recipe.Field) (recipe.Part, *recipe.Obstacle) {
	at, obstacle := r.open(s, template.Text("chart"))
	part := recipe.Part{Tree: at.tree, Path: at.path, Chart: chart}
	if obstacle != nil {
		return part, obstacle
	}
	if !r.IsChart(at.path) {
		return part, r.Missing(at.tree, "chart", at.path, named)
	}
	for _, file := range valuesFiles(template) {
		layers, obstacle := r.ValuesFile(at.tree, at.tree.Join(file.Text()), template.True("ignoreMissingValuesFiles"), file)
		if obstacle != nil {
			return part, obstacle
		}
		chart.Values = append(chart.Values, layers...)
	}
	chart.ReplacesDefaults = len(chart.Values)
	return part, nil
}
