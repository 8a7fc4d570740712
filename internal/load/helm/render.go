// Package helm renders charts in process, and traces the fields of the result
// back to the values and templates that set them.
package helm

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

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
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
	Drafts unsaved.Files
}

// Result is a rendered chart.
type Result struct {
	manifest.File
	// Rendered is false for a library chart, and if there are only problems.
	Rendered bool
	// Sources lists the templates that gave objects.
	Sources []string
	// Release is set if it was rendered.
	Release *object.Release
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

func (r *release) releaseName() string {
	return cmp.Or(r.options.Release, strings.ToLower(r.chart.Name()))
}

func (r *release) variesOnUpgrade() bool {
	for name, file := range r.files {
		// Shared helpers ask about upgrades to check values, and seldom to leave an object out.
		has := func(text string) bool { return bytes.Contains(file.Data, []byte(text)) }
		helper, runsOnce := strings.HasPrefix(path.Base(name), "_"), has("kind: Job") || has("kind: Pod")
		if (helper || runsOnce) && has("Release.Revision") || !helper && runsOnce && (has("Release.IsInstall") || has("Release.IsUpgrade")) {
			return true
		}
	}
	return false
}

func (r *release) read() *Result {
	result := &Result{Rendered: true, Release: &object.Release{Name: r.releaseName(), VariesOnUpgrade: r.variesOnUpgrade()}}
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
