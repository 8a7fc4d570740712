package load

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/files/ignore"
	"github.com/kcheck-dev/kcheck/internal/load/helmfile"
	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
)

// walker finds what folders hold. Links are followed last, so that a file is
// found once, and under its real name if it has one here.
type walker struct {
	*loader
	// files may be manifests, and ignored may be too, but Git ignores them.
	files, ignored         []string
	kustomizations, charts []string
	tiltfiles, helmfiles   []string
	// setAside holds the folders of fixtures and archives, which were not entered.
	setAside []string

	// tops are the folders that it was told to walk.
	tops   []string
	walked map[string]bool // By real path.
	links  []link
	// budget, if positive, is how many more folders may be read.
	budget    int
	noIgnores bool
	// everywhere means that no folder is set aside.
	everywhere bool
}

type link struct {
	path  string
	rules ignore.Rules
}

func (l *loader) newWalker() *walker { return &walker{loader: l, walked: map[string]bool{}} }

// These never hold what a project deploys, and may be huge.
var foreignDirs = []string{".git", ".hg", ".svn", "node_modules", ".terraform", ".venv", "__pycache__"}

// These hold what is not deployed, unless a unit uses it.
var asideDirs = []string{"testdata", "test-data", "chainsaw-test", "kyverno-test", "archive", "archives", "archived"}

// chartParts are the folders that belong to a chart, and are no manifests.
var chartParts = []string{"templates", "charts", "crds", "ci", "files", "tests"}

func (l *loader) excluded(path string) bool { return l.Exclude != nil && l.Exclude(l.name(path)) }

func (w *walker) walk(dir string) error {
	before := w.count()
	w.tops = append(w.tops, dir)
	if err := w.enter(dir, folder.RealPath(dir), ignore.Inherited(dir)); err != nil {
		return err
	}
	if w.count() == before && !w.noIgnores && ignore.ByGit(filepath.Join(dir, "a.yaml")) {
		// The user named a folder of generated files.
		again := w.newWalker()
		again.noIgnores = true
		err := again.walk(dir)
		w.files, w.kustomizations, w.charts = append(w.files, again.files...),
			append(w.kustomizations, again.kustomizations...), append(w.charts, again.charts...)
		w.ignored = slices.DeleteFunc(w.ignored, func(path string) bool { return within(path, dir) })
		return err
	}
	return w.followLinks()
}

func (w *walker) count() int {
	return len(w.files) + len(w.kustomizations) + len(w.charts) + len(w.helmfiles)
}

func (w *walker) enter(dir, resolved string, rules ignore.Rules) error {
	if w.walked[resolved] || w.budget > 0 && len(w.walked) >= w.budget {
		return nil
	}
	w.walked[resolved] = true
	entries, err := w.loader.files.ReadDir(dir)
	if err != nil {
		return unreadable(w.name(dir), err)
	}
	has := func(name string) bool {
		_, found := slices.BinarySearchFunc(entries, name, func(entry fs.DirEntry, name string) int { return strings.Compare(entry.Name(), name) })
		return found
	}
	if has(".gitignore") && !w.noIgnores {
		rules = rules.In(dir)
	}
	if slices.ContainsFunc(kustomize.FileNames, has) {
		w.kustomizations = append(w.kustomizations, dir)
	}
	isChart := has(chartFile)
	if isChart {
		w.charts = append(w.charts, dir)
	}
	for _, entry := range entries {
		name := entry.Name()
		if isChart && (slices.Contains(chartParts, name) || isChartFile(name)) || slices.Contains(foreignDirs, name) {
			continue
		}
		if err := w.visit(strings.TrimSuffix(dir, separator)+separator+name, resolved, entry, rules); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) visit(path, resolvedDir string, entry fs.DirEntry, rules ignore.Rules) error {
	name, kind := entry.Name(), entry.Type()
	switch {
	case kind.IsRegular() && name != "Tiltfile" && !isManifestName(strings.TrimSuffix(name, ".gotmpl")), w.excluded(path):
	case rules.Match(path, kind.IsDir()):
		if kind.IsRegular() && isManifestName(name) {
			w.ignored = append(w.ignored, path)
		}
	case kind.IsDir() && !w.everywhere && slices.Contains(asideDirs, strings.ToLower(strings.TrimLeft(name, "._"))):
		w.setAside = append(w.setAside, path)
	case kind.IsDir():
		if name != "vendor" || !exists(filepath.Join(path, "modules.txt")) {
			return w.enter(path, filepath.Join(resolvedDir, name), rules)
		}
	case kind&fs.ModeSymlink != 0:
		w.links = append(w.links, link{path: path, rules: rules})
	case name == "Tiltfile":
		w.tiltfiles = append(w.tiltfiles, path)
	case kind.IsRegular() && helmfile.Is(path):
		w.helmfiles = append(w.helmfiles, path)
	case kind.IsRegular() && isManifestName(name):
		w.files = append(w.files, path)
	}
	return nil
}

func (w *walker) followLinks() error {
	for ; len(w.links) > 0; w.links = w.links[1:] {
		next := w.links[0]
		target := folder.RealPath(next.path)
		switch {
		case folder.Exists(target):
			// A link to a folder above would bring in all that lies beside this one.
			if within(folder.RealPath(filepath.Dir(next.path)), target) {
				continue
			}
			if err := w.enter(next.path, target, next.rules); err != nil {
				return err
			}
		case isManifestName(next.path) && isFile(target) && !w.walked[target] && (!w.walked[filepath.Dir(target)] || !isManifestName(target)):
			w.walked[target] = true
			w.files = append(w.files, next.path)
		case dangles(next.path):
			w.files = append(w.files, next.path)
		}
	}
	return nil
}
