package templating

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// MaxOutput bounds what a chart may render to, in bytes.
const MaxOutput = 128 << 20

// release is a chart that is ready to be rendered.
type release struct {
	Job
	unpacked
	asked []Lookup
	chart *chart.Chart
	// byName holds the templates and CRDs, by the names that Helm gives them.
	byName map[string]*common.File
	// top is what templates see as ".".
	top common.Values
	// layers lists the texts of the values, the winning one first.
	layers []*layer
	// given are the user's values, merged.
	given map[string]any
}

func render(job Job) Output {
	r := &release{Job: job}
	if failure := r.load(); failure != nil || r.chart.Metadata.Type == "library" {
		return Output{Failure: failure, Library: failure == nil}
	}
	if failure := r.prepare(); failure != nil {
		return Output{Failure: failure}
	}
	if failure := cmp.Or(r.validate(r.chart, r.values(), nil), r.wideTemplate()); failure != nil {
		return Output{Failure: failure}
	}
	about := object.Release{Name: r.releaseName(), Namespace: cmp.Or(r.Namespace, "default"), VariesOnUpgrade: r.variesOnUpgrade()}
	texts, err := r.execute(r.chart, r.values(), template.FuncMap{"genPrivateKey": generateKey})
	if err != nil {
		return Output{Asked: r.asked, Failure: r.explain(err)}
	}
	about.LooksUp = len(r.asked) > 0
	for _, crd := range r.chart.CRDObjects() {
		if !r.SkipCRDs {
			texts[filepath.ToSlash(crd.Filename)] = string(crd.File.Data)
		}
	}
	output, size := Output{Release: about}, 0
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		file := r.byName[name]
		if file == nil || strings.HasSuffix(name, "NOTES.txt") || strings.TrimSpace(texts[name]) == "" {
			continue
		}
		if size += len(texts[name]); size > MaxOutput {
			return Output{Failure: r.atChart(Unsupported, "name", fmt.Sprintf("it renders to more than the limit of %d MiB", MaxOutput>>20))}
		}
		output.Templates = append(output.Templates, Template{Name: name, File: r.nameOf(file), Text: texts[name], Verbatim: !isTemplate(file)})
	}
	output.Unread = r.unread(output.Templates)
	return output
}

func isTemplate(file *common.File) bool { return strings.HasPrefix(file.Name, "templates/") }

func isHelper(name string) bool { return strings.HasPrefix(path.Base(name), "_") }

// prepare does what "helm install" does before it renders.
func (r *release) prepare() *Failure {
	if failure := r.missingDependencies(); failure != nil {
		return failure
	}
	given, failure := r.givenValues()
	if failure != nil {
		return failure
	}
	r.given, _ = copyValue(given).(map[string]any)
	if r.WithoutDefaults {
		r.chart.Values = map[string]any{}
	}
	const misfit = "its values do not have the form that its subcharts need"
	if chartutil.ProcessDependencies(r.chart, given) != nil {
		return r.atChart(WrongValues, "dependencies", misfit)
	}
	r.byName = map[string]*common.File{}
	r.index(r.chart, nil)
	capabilities, failure := r.capabilities()
	if failure != nil {
		return failure
	}
	install := common.ReleaseOptions{Name: r.releaseName(), Namespace: cmp.Or(r.Namespace, "default"), Revision: 1, IsInstall: true}
	var err error
	// Helm's own validation would fetch the URLs that a schema names.
	if r.top, err = commonutil.ToRenderValuesWithSchemaValidation(r.chart, given, install, capabilities, true); err != nil {
		return r.atChart(WrongValues, "dependencies", misfit)
	}
	return nil
}

// index notes the files of a chart whose values lie under prefix.
func (r *release) index(c *chart.Chart, prefix []string) {
	for _, file := range slices.Concat(c.Templates, c.Files) {
		r.byName[path.Join(c.ChartFullPath(), file.Name)] = file
	}
	for _, file := range c.Raw {
		if file.Name == "values.yaml" {
			r.layers = append(r.layers, &layer{name: r.nameOf(file), text: file.Data, prefix: prefix})
		}
	}
	for _, child := range c.Dependencies() {
		r.index(child, append(slices.Clip(prefix), child.Name()))
	}
}

func (r *release) capabilities() (*common.Capabilities, *Failure) {
	capabilities := common.DefaultCapabilities.Copy()
	version, err := common.ParseKubeVersion(r.KubeVersion)
	if err != nil {
		version, _ = common.ParseKubeVersion(fmt.Sprintf("v1.%d.0", object.KnownMinor))
	} else if needed := r.chart.Metadata.KubeVersion; needed != "" && !somePatchFits(needed, version) {
		reason := fmt.Sprintf("the chart needs Kubernetes %s, and the target is %s.%s", needed, version.Major, version.Minor)
		failure := r.atChart(Broken, "kubeVersion", reason)
		failure.Help = "use a version of the chart that supports this cluster"
		return nil, failure
	}
	capabilities.KubeVersion, capabilities.APIVersions = *version, r.APIVersions
	if len(capabilities.APIVersions) == 0 {
		// Helm's own default also lists removed versions, which charts then pick.
		capabilities.APIVersions = []string{
			"apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1/CustomResourceDefinition", "apiregistration.k8s.io/v1",
			"certificates.k8s.io/v1", "flowcontrol.apiserver.k8s.io/v1",
		}
		for _, kind := range object.Builtins() {
			capabilities.APIVersions = append(capabilities.APIVersions, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
		}
	}
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, r.MoreAPIVersions)
	return capabilities, nil
}

// somePatchFits allows that only a target's minor version is known. No release has had this many patches.
func somePatchFits(constraint string, version *common.KubeVersion) bool {
	for patch := range 40 {
		if chartutil.IsCompatibleRange(constraint, fmt.Sprintf("v%s.%s.%d", version.Major, version.Minor, patch)) {
			return true
		}
	}
	return false
}

// values gives a copy of the merged values, since templates can change them.
func (r *release) values() map[string]any {
	values, _ := copyValue(r.top["Values"]).(map[string]any)
	return values
}

// execute contacts nothing: getHostByName finds no address.
func (r *release) execute(c *chart.Chart, values map[string]any, functions template.FuncMap) (map[string]string, error) {
	top := maps.Clone(r.top)
	top["Values"] = common.Values(values)
	all := template.FuncMap{"lookup": r.lookup}
	maps.Copy(all, functions)
	return engine.Engine{CustomTemplateFuncs: all}.RenderWithContext(context.Background(), c, top)
}

// rewritten copies a chart and its subcharts, and lets edit change each copy.
func rewritten(original *chart.Chart, edit func(original, copied *chart.Chart)) *chart.Chart {
	copied := *original
	copied.Metadata, copied.Templates = new(*original.Metadata), slices.Clone(original.Templates)
	edit(original, &copied)
	copied.SetDependencies()
	for _, child := range original.Dependencies() {
		copied.AddDependency(rewritten(child, edit))
	}
	return &copied
}

func (r *release) releaseName() string {
	return cmp.Or(r.Release, strings.ToLower(r.chart.Name()))
}

var namedByClock = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`name:.*\{\{.*\bnow\b`) })

func (r *release) variesOnUpgrade() bool {
	for name, file := range r.byName {
		// Shared helpers ask about upgrades to check values, and seldom to leave an object out.
		has := func(text string) bool { return isTemplate(file) && bytes.Contains(file.Data, []byte(text)) }
		helper, runsOnce := isHelper(name), has("kind: Job") || has("kind: Pod")
		if (helper || runsOnce) && has("Release.Revision") || !helper && runsOnce && (has("Release.IsInstall") || has("Release.IsUpgrade")) {
			return true
		}
		if runsOnce && namedByClock().Match(file.Data) {
			return true
		}
	}
	return false
}

// Part is one document of a template's output.
type Part struct {
	text string
	// LinesBefore counts the lines of the output above it.
	LinesBefore int
}

// Unlike kubectl, Helm lets text follow "---" on the same line.
var firstSeparator = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\A\s*---`) })

// Split cuts a template's output as Helm does.
func Split(output string) []Part {
	var parts []Part
	lines := 0
	if start := firstSeparator().FindString(output); start != "" {
		output, lines = strings.TrimLeft(output[len(start):], " \t"), strings.Count(start, "\n")
	}
	for {
		end := strings.Index(output, "\n---")
		if end < 0 {
			return append(parts, Part{text: output, LinesBefore: lines})
		}
		parts = append(parts, Part{text: output[:end+1], LinesBefore: lines})
		output, lines = strings.TrimLeft(output[end+len("\n---"):], " \t"), lines+strings.Count(output[:end+1], "\n")
	}
}

// Read decodes the document as Helm does.
func (p Part) Read(options manifest.Options) *manifest.File {
	file := manifest.Read("", []byte(p.text), options)
	if len(file.Problems) > 0 {
		// Helm trims each document, which mends an indented first line.
		content := strings.TrimLeft(p.text, " \t\r\n")
		blankLines := strings.Repeat("\n", strings.Count(p.text[:len(p.text)-len(content)], "\n"))
		return manifest.Read("", []byte(blankLines+strings.TrimSpace(content)), options)
	}
	return file
}
