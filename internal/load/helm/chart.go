package helm

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/object"
)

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
	install := common.ReleaseOptions{Name: r.releaseName(), Namespace: cmp.Or(r.options.Namespace, "default"), Revision: 1, IsInstall: true}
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
