package load

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/load/helm"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const (
	elsewhereChart  = "its chart is not in this repository"
	renderChartHelp = "run helm template with the release's values, and pipe the result to kcheck -"
	elsewherePath   = "kcheck cannot find its path in this repository"
	checkThereHelp  = "run kcheck on the folder that it deploys"
)

func isDeployer(o *object.Object) bool {
	switch o.GVK.Group {
	case "helm.toolkit.fluxcd.io":
		return o.GVK.Kind == "HelmRelease"
	case "kustomize.toolkit.fluxcd.io":
		return o.GVK.Kind == "Kustomization"
	case "argoproj.io":
		return o.GVK.Kind == "Application" || o.GVK.Kind == "ApplicationSet"
	default:
		return false
	}
}

// declaration is a Flux or Argo CD object, and what lies around it.
type declaration struct {
	*loader
	object *object.Object
	spec   *yamltree.Node
	// file is a path in the repository that holds it.
	file  string
	home  *unit
	units []*unit
}

func (l *loader) deployersOf(o *object.Object, home *unit, units []*unit) []*deployer {
	c := declaration{loader: l, object: o, file: home.path, home: home, units: units}
	if home.kind != plainFile {
		c.file = filepath.Join(home.path, "file")
	}
	if documents := manifest.Documents("", o.JSON); len(documents) > 0 {
		c.spec = documents[0].Value().Get("spec")
	}
	switch o.GVK.Kind {
	case "HelmRelease":
		return []*deployer{c.helmRelease()}
	case "Kustomization":
		return []*deployer{c.fluxKustomization()}
	case "ApplicationSet":
		return []*deployer{{object: o, obstacle: "Argo CD generates its Applications", remedy: "run kcheck on the folders and charts that they deploy"}}
	}
	var all []*deployer
	for i, source := range c.spec.Children("sources") {
		if source.Get("path") != nil || source.Get("ref") == nil {
			all = append(all, c.application(object.Path("spec.sources").Index(i), source))
		}
	}
	if source := c.spec.Get("source"); source != nil && len(all) == 0 {
		all = append(all, c.application("spec.source", source))
	}
	return all
}

// find looks for an object beside the declaration, and then anywhere.
func (c declaration) find(kind, namespace, name string) *object.Object {
	for _, u := range append([]*unit{c.home}, c.units...) {
		for _, o := range u.Objects {
			if o.GVK.Kind == kind && o.Name() == name && o.Namespace() == cmp.Or(namespace, c.object.Namespace()) {
				return o
			}
		}
	}
	return nil
}

// inSource finds a path in a Flux source.
func (c declaration) inSource(reference *yamltree.Node, path string) (found, top string) {
	var url string
	if source := c.find("GitRepository", reference.Text("namespace"), reference.Text("name")); source != nil {
		for _, document := range manifest.Documents("", source.JSON) {
			url = document.Value().Text("spec", "url")
		}
	}
	if kind := reference.Text("kind"); kind == "HelmRepository" || kind == "ExternalArtifact" {
		return "", ""
	}
	return findInRepository(c.file, url, path)
}

func (c declaration) fluxKustomization() *deployer {
	d := &deployer{object: c.object, field: "spec.path", fields: c.spec, fieldsPath: "spec", flux: true, namespace: c.spec.Text("targetNamespace")}
	d.forcesNamespace = d.namespace != ""
	if d.path, _ = c.inSource(c.spec.Get("sourceRef"), c.spec.Text("path")); d.path == "" {
		d.obstacle, d.remedy = elsewherePath, checkThereHelp
	}
	// Values from Secrets stay placeholders, lest a message quote one.
	for _, from := range c.spec.Children("postBuild", "substituteFrom") {
		if found := c.find("ConfigMap", "", from.Text("name")); found != nil && from.Text("kind") == "ConfigMap" && found.Withheld == object.NothingWithheld {
			if settings, ok := found.Value.(*corev1.ConfigMap); ok {
				d.variables = overlay(d.variables, settings.Data)
			}
		}
	}
	for _, entry := range c.spec.Children("postBuild", "substitute") {
		d.variables = overlay(d.variables, map[string]string{entry.Key: entry.Value})
	}
	return d
}

func (c declaration) helmRelease() *deployer {
	chart, target := c.spec.Get("chart", "spec"), c.spec.Text("targetNamespace")
	d := &deployer{object: c.object, field: "spec.chart.spec.chart", namespace: cmp.Or(target, c.object.Namespace()), remedy: renderChartHelp}
	d.release = cmp.Or(c.spec.Text("releaseName"), strings.TrimPrefix(target+"-"+c.object.Name(), "-"))
	var top string
	if chart == nil {
		d.field = "spec.chartRef"
	} else {
		d.path, top = c.inSource(chart.Get("sourceRef"), chart.Text("chart"))
	}
	if d.path == "" || !isChart(d.path) {
		d.obstacle = elsewhereChart
		return d
	}
	if len(c.spec.Children("postRenderers")) > 0 {
		d.field, d.obstacle = "spec.postRenderers", "kcheck does not run its post-renderers"
	}
	for _, file := range chart.Children("valuesFiles") {
		c.addValuesFile(d, top, filepath.Join(top, file.Value), chart.Text("ignoreMissingValuesFiles") == "true")
	}
	for i, from := range c.spec.Children("valuesFrom") {
		c.addValuesFrom(d, object.Path("spec.valuesFrom").Index(i), from)
	}
	c.addInlineValues(d, "spec.values", c.spec.Get("values"))
	return d
}

func (c declaration) addValuesFile(d *deployer, top, path string, optional bool) {
	if within(path, top) && isFile(path) {
		text, drafted := c.Drafts.Of(path)
		if !drafted {
			text = readIfThere(path)
		}
		d.values = append(d.values, helm.Values{File: c.name(path), Text: text})
	} else if !optional {
		d.obstacle = fmt.Sprintf("its values file %s is not in this repository", filepath.Base(path))
	}
}

func (c declaration) addValuesFrom(d *deployer, field object.Path, from *yamltree.Node) {
	found, key := c.find(from.Text("kind"), "", from.Text("name")), cmp.Or(from.Text("valuesKey"), "values.yaml")
	if found == nil && from.Text("optional") == "true" {
		return
	}
	// Values from Secrets are not used, lest a message quote one.
	var settings *corev1.ConfigMap
	if found != nil && found.Withheld == object.NothingWithheld {
		settings, _ = found.Value.(*corev1.ConfigMap)
	}
	switch target := from.Text("targetPath"); {
	case settings == nil && target != "":
		d.values = append(d.values, helm.Values{Set: target + `=$\{VALUE\}`, AsString: true})
	case settings == nil:
		d.field, d.obstacle = field, fmt.Sprintf("it takes values from %s %s, which kcheck does not have", from.Text("kind"), from.Text("name"))
	case target != "":
		d.values = append(d.values, helm.Values{Set: target + "=" + escapeSet(settings.Data[key])})
	default:
		d.values = append(d.values, helm.Values{Text: []byte(settings.Data[key]), Source: below{found.Source, object.Path("data").Key(key)}})
	}
}

func escapeSet(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value // A list.
	}
	return strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(value)
}

func (c declaration) addInlineValues(d *deployer, field object.Path, values *yamltree.Node) {
	layer := helm.Values{Source: below{c.object.Source, field}}
	switch {
	case values.Is(yamltree.String):
		layer.Text = []byte(values.Value)
	case values.Is(yamltree.Mapping):
		layer.Text = values.AppendJSON(nil)
	default:
		return
	}
	d.values = append(d.values, layer)
}

func (c declaration) application(field object.Path, source *yamltree.Node) *deployer {
	d := &deployer{
		object: c.object, field: field.Child("path"), fields: source.Get("kustomize"), fieldsPath: field.Child("kustomize"),
		namespace: cmp.Or(source.Text("kustomize", "namespace"), c.spec.Text("destination", "namespace")), remedy: renderChartHelp,
		forcesNamespace: source.Text("kustomize", "namespace") != "", release: cmp.Or(source.Text("helm", "releaseName"), c.object.Name()),
	}
	var top string
	d.path, top = findInRepository(c.file, source.Text("repoURL"), source.Text("path"))
	switch {
	case source.Text("chart") != "":
		d.field, d.obstacle = field.Child("chart"), elsewhereChart
	case d.path == "":
		d.obstacle, d.remedy = elsewherePath, checkThereHelp
	case source.Get("plugin") != nil:
		d.field, d.obstacle, d.remedy = field.Child("plugin"), "it needs a plug-in, and kcheck runs none", "pipe the plug-in's output to kcheck -"
	default:
		c.addArgoValues(d, top, field.Child("helm"), source.Get("helm"))
	}
	return d
}

func (c declaration) addArgoValues(d *deployer, top string, field object.Path, settings *yamltree.Node) {
	for _, file := range settings.Children("valueFiles") {
		path := filepath.Join(d.path, file.Value)
		// "$values/a.yaml" starts from the top of another source, most often this one.
		if _, rest, _ := strings.Cut(file.Value, "/"); strings.HasPrefix(file.Value, "$") || strings.HasPrefix(file.Value, "/") {
			path = filepath.Join(top, rest)
		}
		c.addValuesFile(d, top, path, settings.Text("ignoreMissingValueFiles") == "true")
	}
	if values := settings.Get("valuesObject"); values != nil {
		c.addInlineValues(d, field.Child("valuesObject"), values)
	} else {
		c.addInlineValues(d, field.Child("values"), settings.Get("values"))
	}
	for i, parameter := range settings.Children("parameters") {
		d.values = append(d.values, helm.Values{
			Set:      parameter.Text("name") + "=" + escapeSet(parameter.Text("value")),
			AsString: parameter.Text("forceString") == "true",
			Source:   below{c.object.Source, field.Child("parameters").Index(i).Child("value")},
		})
	}
}
