package load

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load/helmfile"
	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
)

const chartFile = "Chart.yaml"

// plan is what must be read and rendered for some paths.
type plan struct {
	// files are plain files, and named those of them that the user named.
	files, named []string
	// ignored are files that Git ignores, in folders that are checked.
	ignored   []string
	stdin     bool
	roots     []*kustomize.Kustomization
	charts    []chartJob
	helmfiles []string
	// seen holds every manifest that was met, and setAside the folders that were not entered.
	seen, setAside []string
}

type chartJob struct {
	path string
	// values is a file beside the chart's own values, which the user named.
	values string
}

func (l *loader) plan(paths []string) (*plan, error) {
	work, w := &plan{}, l.newWalker()
	above := map[string]bool{}
	for _, given := range paths {
		if given == "-" {
			work.stdin = true
			continue
		}
		path := l.resolve(given)
		info, err := l.files.Stat(path)
		if err != nil {
			return nil, unreadable(given, err)
		}
		if l.excluded(path) {
			continue
		}
		if dir := filepath.Dir(path); !above[dir] {
			above[dir] = true
			l.lookAbove(dir)
		}
		if job, ok := chartOf(path, info.IsDir()); ok {
			work.charts = append(work.charts, job)
		} else if !info.IsDir() && helmfile.Is(path) {
			work.helmfiles = append(work.helmfiles, path)
		} else if !info.IsDir() {
			work.named = append(work.named, path)
		} else if err := w.walk(path); err != nil {
			return nil, err
		}
	}
	l.sortOut(work, w)
	return work, nil
}

// lookAbove loads what may have a say in the files of a folder.
func (l *loader) lookAbove(dir string) {
	for _, parent := range folder.UpFrom(dir) {
		l.tree.Load(parent)
		l.noteBuildFiles(parent)
	}
}

// sortOut decides which of the files are plain, and which roots cover the rest.
func (l *loader) sortOut(work *plan, w *walker) {
	work.helmfiles, work.seen, work.setAside = append(work.helmfiles, w.helmfiles...), slices.Concat(w.files, work.named), w.setAside
	for _, dir := range w.charts {
		work.charts = append(work.charts, chartJob{path: dir})
	}
	for _, path := range w.tiltfiles {
		l.noteTiltfile(path)
	}
	var walked []*kustomize.Kustomization
	for _, dir := range w.kustomizations {
		if k := l.tree.Load(dir); k != nil && !l.excluded(k.File) {
			walked = append(walked, k)
		}
	}
	added, covered := map[*kustomize.Kustomization]bool{}, map[*kustomize.Kustomization]bool{}
	addRoot := func(root *kustomize.Kustomization) {
		if added[root] {
			return
		}
		if added[root] = true; !l.excluded(root.Dir) {
			work.roots = append(work.roots, root)
		}
		for _, k := range root.Closure() {
			covered[k] = true
		}
	}
	for _, root := range outermost(walked) {
		// A base is not deployed as it stands, if an overlay uses it.
		if !root.Component && !isBase(root.Dir, w.tops) {
			addRoot(root)
		}
	}
	// What is left needs a root from outside the named folders.
	needsRoot := func(k *kustomize.Kustomization) {
		if !covered[k] {
			l.findOverlays(k)
			for _, root := range k.Roots() {
				addRoot(root)
			}
		}
	}
	for _, k := range walked {
		needsRoot(k)
	}
	seen := map[string]bool{}
	isPlain := func(path string) bool {
		owners := l.tree.Owners(path)
		if !slices.ContainsFunc(owners, func(k *kustomize.Kustomization) bool { return covered[k] }) || slices.Contains(work.named, path) {
			for _, k := range slices.Clone(owners) {
				needsRoot(k)
			}
		}
		first := !seen[path]
		seen[path] = true
		return first && len(owners) == 0
	}
	keepPlain := func(paths []string) []string {
		return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !isPlain(path) })
	}
	work.files = keepPlain(w.files)
	work.named = keepPlain(work.named)
	work.files = append(work.files, work.named...)
	work.ignored = slices.DeleteFunc(w.ignored, func(path string) bool { return seen[path] || len(l.tree.Owners(path)) > 0 })
	slices.SortFunc(work.charts, func(a, b chartJob) int { return strings.Compare(a.path+"\x00"+a.values, b.path+"\x00"+b.values) })
	work.charts = slices.Compact(work.charts)
}

// isBase reports a kustomization that the user reached by naming a folder of bases, or one inside that.
func isBase(dir string, named []string) bool {
	return slices.ContainsFunc(named, func(top string) bool {
		return within(dir, top) && slices.ContainsFunc([]string{top, filepath.Dir(top)}, func(path string) bool {
			return filepath.Base(path) == "base" || filepath.Base(path) == "bases"
		})
	})
}

// outermost gives those that none of the others includes.
func outermost(all []*kustomize.Kustomization) []*kustomize.Kustomization {
	included := map[*kustomize.Kustomization]bool{}
	for _, k := range all {
		for _, below := range k.Closure()[1:] {
			included[below] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(k *kustomize.Kustomization) bool { return included[k] })
}

// findOverlays loads the kustomizations that might include k: those of its
// repository, or without one, those nearby.
func (l *loader) findOverlays(k *kustomize.Kustomization) {
	const mostFolders, levelsWithoutGit = 20000, 2
	dirs := folder.UpFrom(k.Dir)
	top := dirs[len(dirs)-1]
	if folder.Checkout(k.Dir) == "" {
		if top = dirs[min(levelsWithoutGit, len(dirs)-1)]; within(k.Dir, l.workDir) && l.workDir != filepath.Dir(l.workDir) && len(l.workDir) < len(top) {
			top = l.workDir
		}
	}
	if l.searched[top] {
		return
	}
	l.searched[top] = true
	w := l.newWalker()
	w.budget = mostFolders
	_ = w.enter(top, folder.RealPath(top), nil) // Nobody asked for the folders that cannot be read.
	for _, dir := range w.kustomizations {
		l.tree.Load(dir)
	}
}

func isChartFile(name string) bool {
	return strings.HasPrefix(name, "Chart.") || strings.HasPrefix(name, "requirements.") || strings.Contains(name, "values")
}

// chartOf finds the outermost chart that a path is a part of.
func chartOf(path string, isFolder bool) (job chartJob, ok bool) {
	if !isFolder && (strings.HasSuffix(path, ".tgz") || strings.HasSuffix(path, ".tar.gz")) {
		return chartJob{path: path}, true
	}
	dirs := folder.UpFrom(path)
	for i := 1; i < len(dirs); i++ {
		name := filepath.Base(dirs[i-1])
		// A subchart that is named is checked by itself.
		isPart := slices.Contains(chartParts, name) && (name != "charts" || !isFolder) || i == 1 && !isFolder && isChartFile(name)
		if !isPart || !isFile(filepath.Join(dirs[i], chartFile)) {
			continue
		}
		job, ok = chartJob{path: dirs[i]}, true
		if i == 1 && strings.Contains(name, "values") && name != "values.yaml" && isManifestName(name) && filepath.Ext(name) != ".json" {
			job.values = path
		}
	}
	return job, ok
}
