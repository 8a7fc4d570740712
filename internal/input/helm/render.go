// Package helm renders charts in process, and traces the fields of the result
// back to the values and templates that set them.
package helm

import (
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

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/kcheck-dev/kcheck/internal/draft"
	"github.com/kcheck-dev/kcheck/internal/folder"
	"github.com/kcheck-dev/kcheck/internal/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Options says how to render a chart.
type Options struct {
	// Options.Namespace is the release's namespace.
	manifest.Options
	// Release defaults to the chart's name.
	Release string
	// Values are laid over the chart's own, the last on top.
	Values []Values
	// KubeVersion and APIVersions describe the target. Without them, templates
	// see the built-in kinds of the newest release that kcheck knows.
	KubeVersion string
	APIVersions []string
	// Name gives the name by which positions call an absolute path.
	Name func(path string) string
	// Drafts are read in place of the files on disk.
	Drafts draft.Files
}

// Result is a rendered chart.
type Result struct {
	manifest.File
	// Rendered is false for a library chart, and if there are only problems.
	Rendered bool
	// Sources lists the templates that gave objects.
	Sources []string
}

// release is one rendering of a chart.
type release struct {
	options Options
	path    string
	chart   *chart.Chart
	// homes gives the folder or archive of each chart and subchart.
	homes map[*chart.Chart]home
	// files holds the templates and CRDs, by the names that Helm gives them.
	files map[string]chartFile
	// top is what templates see as ".".
	top     common.Values
	output  map[string]string
	objects []*object.Object
	tracer
}

type home struct {
	path     string
	archived bool
}

type chartFile struct {
	*common.File
	home
}

// Render renders the chart folder or archive at an absolute path. It contacts
// nothing: lookup finds no object, and getHostByName no address.
func Render(ctx context.Context, chartPath string, options Options) *Result {
	options.Rendered, options.KeepNulls = true, true
	r := &release{options: options, path: chartPath, homes: map[*chart.Chart]home{}, files: map[string]chartFile{}}
	if problem := r.load(); problem != nil {
		return failed(*problem)
	}
	if r.chart.Metadata.Type == "library" {
		return &Result{}
	}
	if problem := r.prepare(); problem != nil {
		return failed(*problem)
	}
	var err error
	if r.output, err = r.render(ctx, r.chart, copyValues(r.top["Values"])); err != nil {
		return failed(r.explain(err))
	}
	for _, crd := range r.chart.CRDObjects() {
		r.output[filepath.ToSlash(crd.Filename)] = string(crd.File.Data)
	}
	result := r.read()
	if problem := r.needsValues(result); problem != nil {
		return failed(*problem)
	}
	return result
}

func failed(problem object.Problem) *Result {
	return &Result{File: manifest.File{Problems: []object.Problem{problem}}}
}

func (r *release) load() *object.Problem {
	var err error
	if r.chart, err = r.loadWith(loader.Load, r.path); err != nil {
		return r.unloadable(err)
	}
	r.addLocalDependencies(r.chart, r.path, 0)
	return nil
}

// addLocalDependencies loads those that "helm dependency build" would only copy.
func (r *release) addLocalDependencies(parent *chart.Chart, dir string, depth int) {
	const deepest = 8
	for _, wanted := range parent.Metadata.Dependencies {
		relative, local := strings.CutPrefix(wanted.Repository, "file://")
		if !local || depth > deepest || !folder.Exists(dir) || subchart(parent, wanted.Name) != nil {
			continue
		}
		childDir := filepath.Join(dir, relative)
		if child, err := r.loadWith(loader.LoadDir, childDir); err == nil {
			parent.AddDependency(child)
			r.homes[child] = home{path: childDir}
			r.addLocalDependencies(child, childDir, depth+1)
		}
	}
}

func subchart(parent *chart.Chart, name string) *chart.Chart {
	for _, child := range parent.Dependencies() {
		if child.Name() == name {
			return child
		}
	}
	return nil
}

// prepare does what "helm install" does before it renders.
func (r *release) prepare() *object.Problem {
	if problem := r.missingDependencies(); problem != nil {
		return problem
	}
	// Aliases copy charts, but not their files, so homes are kept by file.
	homeOfFile := map[*common.File]home{}
	r.findHomes(r.chart, home{path: r.path, archived: !folder.Exists(r.path)}, homeOfFile)
	given, problem := r.givenValues()
	if problem != nil {
		return problem
	}
	if err := chartutil.ProcessDependencies(r.chart, given); err != nil {
		return new(r.explain(err))
	}
	r.index(r.chart, nil, homeOfFile)
	capabilities, problem := r.capabilities()
	if problem != nil {
		return problem
	}
	install := common.ReleaseOptions{Name: cmp.Or(r.options.Release, strings.ToLower(r.chart.Name())), Namespace: cmp.Or(r.options.Namespace, "default"), Revision: 1, IsInstall: true}
	var err error
	// Helm's own validation would fetch the URLs that a schema names.
	if r.top, err = commonutil.ToRenderValuesWithSchemaValidation(r.chart, given, install, capabilities, true); err != nil {
		return new(r.explain(err))
	}
	return r.validate(r.chart, copyValues(r.top["Values"]), "")
}

func (r *release) findHomes(c *chart.Chart, at home, homeOfFile map[*common.File]home) {
	for _, file := range slices.Concat(c.Raw, c.Templates, c.Files) {
		homeOfFile[file] = at
	}
	for _, child := range c.Dependencies() {
		childHome, local := r.homes[child]
		if !local {
			childHome = home{path: filepath.Join(at.path, "charts", child.Name())}
			if archive := fmt.Sprintf("%s-%s.tgz", childHome.path, child.Metadata.Version); !folder.Exists(childHome.path) {
				childHome = home{path: archive, archived: true}
			}
		}
		r.findHomes(child, childHome, homeOfFile)
	}
}

// index notes the files of a chart whose values lie under prefix.
func (r *release) index(c *chart.Chart, prefix []string, homeOfFile map[*common.File]home) {
	for _, file := range slices.Concat(c.Templates, c.Files) {
		r.files[path.Join(c.ChartFullPath(), file.Name)] = chartFile{File: file, home: homeOfFile[file]}
	}
	for _, file := range c.Raw {
		if file.Name == "values.yaml" {
			r.defaults = append(r.defaults, r.defaultsOf(chartFile{File: file, home: homeOfFile[file]}, prefix)...)
		}
	}
	for _, child := range c.Dependencies() {
		r.index(child, append(slices.Clip(prefix), child.Name()), homeOfFile)
	}
}

func (r *release) nameOf(file chartFile) string {
	return r.options.Name(filepath.Join(file.path, filepath.FromSlash(file.Name)))
}

func (r *release) capabilities() (*common.Capabilities, *object.Problem) {
	capabilities := common.DefaultCapabilities.Copy()
	version, err := common.ParseKubeVersion(r.options.KubeVersion)
	if err != nil {
		version, _ = common.ParseKubeVersion(fmt.Sprintf("v1.%d.0", object.KnownMinor))
	} else if needed := r.chart.Metadata.KubeVersion; needed != "" && !chartutil.IsCompatibleRange(needed, version.String()) {
		return nil, r.chartProblem(object.RenderFailed, "kubeVersion", fmt.Sprintf("the chart needs Kubernetes %s, and the target is %s", needed, version), "use a version of the chart that supports this cluster")
	}
	capabilities.KubeVersion, capabilities.APIVersions = *version, r.options.APIVersions
	if len(capabilities.APIVersions) == 0 {
		// Helm's own default also lists removed versions, which charts then pick.
		capabilities.APIVersions = []string{"apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1/CustomResourceDefinition", "apiregistration.k8s.io/v1", "certificates.k8s.io/v1", "flowcontrol.apiserver.k8s.io/v1"}
		for _, kind := range object.Builtins() {
			capabilities.APIVersions = append(capabilities.APIVersions, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
		}
	}
	return capabilities, nil
}

// render may change values, since templates can.
func (r *release) render(ctx context.Context, c *chart.Chart, values map[string]any) (map[string]string, error) {
	top := maps.Clone(r.top)
	top["Values"] = common.Values(values)
	return engine.Engine{}.RenderWithContext(ctx, c, top)
}

func (r *release) read() *Result {
	result := &Result{Rendered: true}
	for _, name := range slices.Sorted(maps.Keys(r.output)) {
		if _, known := r.files[name]; !known || strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		before := len(result.Objects)
		for i, part := range splitOutput(r.output[name]) {
			file := r.readPart(part)
			for j, o := range file.Objects {
				if !isTest(o) {
					result.Objects = append(result.Objects, o)
					o.Source = &source{release: r, template: name, part: i, index: j, firstLine: part.line, rendered: o.Source}
				}
			}
			for _, problem := range file.Problems {
				problem.Position = r.templateLine(name, part.line+problem.Position.Line, problem.Position.Text != "")
				problem.Message = "once rendered, " + problem.Message
				result.Problems = append(result.Problems, problem)
			}
			result.Skipped += file.Skipped
		}
		if len(result.Objects) > before {
			result.Sources = append(result.Sources, r.nameOf(r.files[name]))
		}
	}
	r.objects = result.Objects
	for _, o := range result.Objects {
		manifest.Retarget(o, o.Source)
	}
	return result
}

// part is one document of a template's output.
type part struct {
	text string
	// line counts the lines before it.
	line int
}

// Unlike kubectl, Helm lets text follow "---" on the same line.
var separator = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)(?:\A\s*|^)---[ \t]*`) })

func splitOutput(output string) []part {
	var parts []part
	start, line := 0, 0
	for _, match := range append(separator().FindAllStringIndex(output, -1), []int{len(output), len(output)}) {
		parts = append(parts, part{text: output[start:match[0]], line: line})
		start, line = match[1], line+strings.Count(output[start:match[1]], "\n")
	}
	return parts
}

func (r *release) readPart(p part) *manifest.File {
	file := manifest.Read("", []byte(p.text), r.options.Options)
	if len(file.Problems) > 0 {
		// Helm trims each document, which mends an indented first line.
		content := strings.TrimLeft(p.text, " \t\r\n")
		blankLines := strings.Repeat("\n", strings.Count(p.text[:len(p.text)-len(content)], "\n"))
		return manifest.Read("", []byte(blankLines+strings.TrimSpace(content)), r.options.Options)
	}
	return file
}

// isTest reports whether only "helm test" creates the object.
func isTest(o *object.Object) bool {
	hooks := o.Value.GetAnnotations()["helm.sh/hook"]
	return hooks != "" && !slices.ContainsFunc(strings.Split(hooks, ","), func(hook string) bool {
		return !strings.HasPrefix(strings.TrimSpace(hook), "test")
	})
}
