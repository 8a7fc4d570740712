package load

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Result is everything that the paths hold.
type Result struct {
	// Scopes holds the units that are to be checked: by environment, the plain files first, and then the rest by name.
	Scopes []*object.Scope
	// Files counts the files that hold Kubernetes objects or went into them.
	Files int
	// Skipped counts the documents that are not Kubernetes objects.
	Skipped int
	// Kustomizations and Charts count those that were rendered. Each that could
	// not be has a problem in its scope.
	Kustomizations, Charts int
	// Coverage counts the units that are no plain files, by what they are called: "release", "application", "kustomization" or "resource set".
	Coverage map[string]Coverage
	// Environments names those that have a scope, but for the one without a name.
	Environments []string
	// LeftOut counts the files in each folder of fixtures or archives that nothing uses.
	LeftOut map[string]int
	// UnusedValues names the values files of charts that no unit was rendered with.
	UnusedValues []string
	// BuiltImages names the images that Skaffold or Tilt builds and replaces.
	BuiltImages []string
	// Marked holds the checked files in which Options.Marker stands.
	Marked []Marked
}

// Coverage counts units.
type Coverage struct{ Checked, Total int }

func (l *loader) result(work *plan, neighbours []*unit) *Result {
	result := &Result{
		BuiltImages: slices.Sorted(maps.Keys(l.builtImages)), Coverage: map[string]Coverage{}, LeftOut: l.leftOut(work), UnusedValues: l.unusedValues(work),
	}
	units := slices.DeleteFunc(slices.Clone(l.units), l.isDead)
	l.doubtAbsences(units)
	var plain []*unit
	sources, passedOver := map[string]bool{}, map[string]bool{}
	for _, u := range units {
		if !u.wanted {
			continue
		}
		result.Kustomizations, result.Charts = result.Kustomizations+u.roots, result.Charts+u.charts+u.inflated
		if u.kind != plainFile || u.Skipped > 0 && !passedOver[u.path] && !l.wasGiven(u.path) {
			result.Skipped, passedOver[u.path] = result.Skipped+u.Skipped, u.kind == plainFile
		}
		if u.kind == plainFile && u.hasContent() && !sources[u.path] {
			plain = append(plain, u)
		}
		for _, file := range u.sources {
			sources[file] = true
		}
		if noun, checked := u.counted(); noun != "" {
			count := result.Coverage[noun]
			if count.Total++; checked {
				count.Checked++
			}
			result.Coverage[noun] = count
		}
	}
	// A file may go to several environments.
	slices.SortStableFunc(plain, func(a, b *unit) int { return strings.Compare(a.path, b.path) })
	plain = slices.CompactFunc(plain, func(a, b *unit) bool { return a.path == b.path })
	result.Files, result.Marked = len(plain)+len(sources), l.marked(plain, sources)
	for _, neighbour := range neighbours {
		for _, env := range l.environmentsOf(neighbour.path) {
			copied := *neighbour
			copied.env, units = env, append(units, &copied)
		}
	}
	result.Scopes = l.scopes(units)
	for _, scope := range result.Scopes {
		if scope.Environment != nil && scope.Environment.Name != "" && !slices.Contains(result.Environments, scope.Environment.Name) {
			result.Environments = append(result.Environments, scope.Environment.Name)
		}
	}
	return result
}

// counted says what a unit is called in the summary, and whether its objects are known.
func (u *unit) counted() (noun string, checked bool) {
	checked = len(u.Objects) > 0 || len(u.Problems) == 0
	switch {
	case u.kind == plainFile, u.guessedValues, u.kind == rootUnit && u.root.Component, u.kind == chartUnit && !u.hasContent():
		return "", checked
	case u.kind == rootUnit, u.kind == deployedUnit && u.recipe.Ref.Kind == "Kustomization":
		return "kustomization", checked
	case u.kind == deployedUnit && u.recipe.Ref.Kind == "ResourceSet":
		return "resource set", checked
	case u.kind == deployedUnit && strings.HasPrefix(u.recipe.Ref.Kind, "Application"):
		return "application", checked && u.roots+u.charts >= u.partsToRender()
	}
	return "release", checked
}

func (u *unit) partsToRender() (count int) {
	for _, part := range u.recipe.Parts {
		if part.Chart != nil || part.Kustomize != nil {
			count++
		}
	}
	return count
}

// doubtAbsences takes back an error about a ConfigMap, Secret or source that the environment may make after all.
func (l *loader) doubtAbsences(units []*unit) {
	for _, u := range units {
		if len(u.lacks) == 0 || len(u.Problems) != 1 || u.Problems[0].Kind != object.SourceMissing || u.recipe.Obstacle == nil {
			continue
		}
		mayCome := func(ref object.Ref) bool {
			return strings.Contains(u.recipe.Obstacle.Reason, ref.String()) && slices.ContainsFunc(units, func(other *unit) bool {
				return other.env == u.parent.env && other != u && mayMake(other, ref)
			})
		}
		if slices.ContainsFunc(u.lacks, mayCome) {
			obstacle := recipe.Unverified(u.recipe.Obstacle.At, strings.Replace(u.recipe.Obstacle.Reason, "does not exist", "does not exist yet", 1),
				"check again once the unit that makes it is deployed")
			u.Problems[0] = obstacle.Problem(u.recipe)
		}
	}
}

func mayMake(u *unit, ref object.Ref) bool {
	if _, checked := u.counted(); (!checked || !u.tried) && u.kind == deployedUnit && len(u.lacks) == 0 {
		return u.recipe.Namespace == "" || u.recipe.Namespace == ref.Namespace
	}
	name := []byte(`"` + ref.Name + `"`)
	return slices.ContainsFunc(u.Objects, func(o *object.Object) bool {
		_, builtin := object.Builtin(o.GVK)
		return o.Ref() == ref || !builtin && !isDeployer(o) && bytes.Contains(o.JSON, name) && o.GVK.Kind != ref.Kind
	})
}

// leftOut counts the manifests in the folders that the walk has set aside.
func (l *loader) leftOut(work *plan) map[string]int {
	counts := map[string]int{}
	for _, dir := range work.setAside {
		w := l.newWalker()
		w.everywhere = true
		_ = w.enter(dir, folder.RealPath(dir), nil) // What cannot be read is not counted.
		for _, file := range slices.Concat(w.files, w.charts, w.helmfiles) {
			if l.unitsUsing[file] == 0 && !l.isNamedBelow(dir, file) {
				counts[filepath.ToSlash(l.name(dir))]++
			}
		}
	}
	return counts
}

// isNamedBelow reports whether the user named a file, or a folder between it and one above.
func (l *loader) isNamedBelow(dir, file string) bool {
	for ; within(file, dir); file = filepath.Dir(file) {
		if l.named[file] {
			return true
		}
	}
	return false
}

// cluster is the units that see each other.
type cluster struct {
	env    *environment
	target string
}

// scopes makes one of each unit, and puts them into their environments.
func (l *loader) scopes(units []*unit) (scopes []*object.Scope) {
	members := map[cluster][]*unit{}
	for _, u := range units {
		key := cluster{env: u.env}
		if u.env == l.unnamed && l.For != nil {
			key.target = l.For(l.place(u.first())).Target
		}
		members[key] = append(members[key], u)
	}
	keys := slices.SortedFunc(maps.Keys(members), func(a, b cluster) int {
		return cmp.Or(strings.Compare(a.env.name, b.env.name), strings.Compare(a.target, b.target))
	})
	var common *assembly
	for _, key := range keys {
		a := l.assemble(key.env, members[key])
		if key.env == l.unnamed && common == nil {
			common = a
		}
		scopes = append(scopes, a.share(common)...)
	}
	order(units)
	return scopes
}
