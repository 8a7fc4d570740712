package load

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/load/helm"
	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// selection tells what the user asked for from what is only read to understand it.
type selection struct {
	// named holds the paths that were given, and aboveNamed the folders that hold one.
	named, aboveNamed map[string]bool
	// asked holds the paths that were given, once named holds the changed files.
	asked map[string]bool
	// partial means that the repository has deployers outside those paths.
	partial bool
	patched memo.Map[*unit, bool]
}

func (l *loader) isNamed(path string) bool { return liesIn(path, l.named) }

func liesIn(path string, paths map[string]bool) bool {
	for ; !paths[path]; path = filepath.Dir(path) {
		if path == filepath.Dir(path) {
			return false
		}
	}
	return true
}

// lookAround gives the seeds of the rest of the repository, if it has deployers or
// helmfiles, since those may deploy what was named.
func (l *loader) lookAround(ctx context.Context, paths []string, work *plan, s *seeds) (around []*unit) {
	l.named, l.aboveNamed = map[string]bool{}, map[string]bool{}
	var tops []string
	for _, given := range paths {
		if path := l.resolve(given); given != "-" {
			l.named[path] = true
			for dir := filepath.Dir(path); !l.aboveNamed[dir]; dir = filepath.Dir(dir) {
				if l.aboveNamed[dir] = true; exists(filepath.Join(dir, ".git")) && folder.Checkout(path) == dir {
					tops = append(tops, dir)
				}
			}
		}
	}
	// A run on a plain file must stay quick, and few such files are deployed with any change.
	folders, files := 20_000, 20_000
	if len(work.seen) == len(work.named) && len(work.roots)+len(work.charts)+len(s.survey.claims) == 0 && !slices.ContainsFunc(s.all, mayBeSettings) {
		folders, files = 100, 200
	}
	known := map[string]bool{}
	for _, u := range s.all {
		known[u.key()] = true
	}
	for _, top := range slices.DeleteFunc(tops, l.isNamed) {
		w := l.newWalker()
		w.budget = folders
		_ = w.enter(top, folder.RealPath(top), nil) // Nobody asked for the folders that cannot be read.
		helmfiles := slices.DeleteFunc(slices.Clone(w.helmfiles), l.isNamed)
		if len(w.files) > files || !s.survey.look(ctx, l, w.files) && len(helmfiles) == 0 {
			continue
		}
		rest := &plan{}
		l.sortOut(rest, w)
		l.partial, s.helmfiles = true, append(s.helmfiles, helmfiles...)
		for _, u := range l.seedsOf(rest) {
			if !known[u.key()] && u.kind != chartUnit {
				around = append(around, u)
			}
		}
	}
	return around
}

// mayBeSettings reports a file that holds values, or variables for Flux to fill in.
func mayBeSettings(u *unit) bool {
	return len(u.Objects) == 0 || slices.ContainsFunc(u.Objects, func(o *object.Object) bool { return o.Partial || len(o.Problems) > 0 })
}

// choose decides whether a deployed unit has to do with the named paths.
func (l *loader) choose(u *unit) {
	parent := u.parent
	switch {
	case !l.partial, parent != nil && parent.wholly, l.isNamed(u.path) && slices.ContainsFunc(u.recipe.Parts, isLocal):
		u.wholly = true
	case parent != nil && parent.selected:
		u.wholly = parent.charts > 0 || l.isWrittenInNamed(u.deployer) || l.patchedByNamed(parent)
	}
	u.wholly = u.wholly || slices.ContainsFunc(u.uses, func(o *object.Object) bool {
		home := l.homes[o]
		return home != nil && home.selected && (home.wholly || home.charts > 0 || l.isWrittenInNamed(o) || l.patchedByNamed(home))
	})
	u.selected = u.wholly || l.readsNamed(u)
	for _, part := range u.recipe.Parts {
		if part.Chart != nil && isLocal(part) && (l.aboveNamed[part.Path] || l.isNamed(part.Path)) && l.namesChartFile(part.Path) {
			u.selected = true
		}
	}
}

// namesChartFile is false if all that was named in a chart's folder is other values, which only some releases use.
func (l *loader) namesChartFile(dir string) bool {
	for path := range l.named {
		if job, _ := chartOf(path, false); within(dir, path) || within(path, dir) && job.values == "" {
			return true
		}
	}
	return false
}

func (l *loader) isWrittenInNamed(o *object.Object) bool {
	return o.Source != nil && l.isNamed(l.resolve(o.Source.Locate("").File))
}

// patchedByNamed reports whether a unit reads a named file that holds none of its objects, and so may change any.
func (l *loader) patchedByNamed(u *unit) bool {
	return l.patched.Get(u, func() bool {
		origins := map[string]bool{}
		for _, o := range u.Objects {
			origins[l.resolve(o.Source.Locate("").File)] = true
		}
		return slices.ContainsFunc(u.inputs, func(file string) bool { return l.isNamed(file) && !origins[file] })
	})
}

// wants reports whether a unit is to be checked.
func (l *loader) wants(u *unit) bool {
	return l.picks(u.env) && (u.selected || l.Also != nil && l.Also(u.env.name, l.id(u)))
}

// narrow has the changed files stand for the named paths from here on.
func (l *loader) narrow(all []*unit) {
	changed := slices.Clone(l.Changed)
	for i, path := range changed {
		changed[i] = l.resolve(path)
	}
	l.partial, l.asked = true, l.named
	l.named, l.aboveNamed = map[string]bool{}, map[string]bool{}
	for _, path := range changed {
		l.named[path] = true
		for dir := filepath.Dir(path); !l.aboveNamed[dir]; dir = filepath.Dir(dir) {
			l.aboveNamed[dir] = true
		}
	}
	for _, u := range all {
		u.selected, u.wholly = u.selected && l.readsNamed(u), false
	}
}

// readsNamed counts a folder that is listed, or is a chart, as read whenever a changed file lies below it.
func (l *loader) readsNamed(u *unit) bool {
	if l.Changed == nil {
		return slices.ContainsFunc(u.inputs, l.isNamed)
	}
	return slices.ContainsFunc(slices.Concat(u.inputs, l.readByCharts(u)), func(path string) bool { return l.isNamed(path) || l.aboveNamed[path] })
}

// readByCharts lists what the charts of a unit read, before it is rendered: their folders, those that they depend on, and values.
func (l *loader) readByCharts(u *unit) (paths []string) {
	var charts []string
	roots := []*kustomize.Kustomization{u.root}
	if u.kind == chartUnit {
		charts = []string{u.path}
	}
	if u.kind == deployedUnit {
		for _, part := range u.recipe.Parts {
			if part.Chart != nil && isLocal(part) {
				charts = append(charts, part.Path)
			} else if part.Kustomize != nil && isLocal(part) {
				roots = append(roots, l.rootOf(part, u.recipe))
			}
		}
	}
	if len(charts) > 0 {
		for _, name := range l.settings(l.place(u)).Values {
			paths = append(paths, l.resolve(name))
		}
	}
	for _, root := range roots {
		if root != nil {
			inflated, values := root.ChartPaths()
			charts, paths = append(charts, inflated...), append(paths, values...)
		}
	}
	return append(paths, helm.WithLocalDependencies(l.files, charts)...)
}

// wasAsked reports whether the user named this very path.
func (l *loader) wasAsked(path string) bool {
	if l.Changed != nil {
		return l.asked[path]
	}
	return l.named[path]
}
