package load

import (
	"path/filepath"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/object"
)

type unitKind int

// The first three are seeds.
const (
	plainFile unitKind = iota
	rootUnit
	chartUnit
	deployedUnit
)

// unit is one plain file, kustomize root or chart, or all that one deployer applies.
type unit struct {
	manifest.File
	kind unitKind
	// path is its file or folder. For what is fetched, it is its parent's.
	path, name string
	env        *environment
	// origins are the names of the units that lead to it.
	origins []string
	// inputs are the files and folders that it reads, and sources the files that gave objects.
	inputs, sources []string
	// alsoRead are the paths that its renderers have read or looked for.
	alsoRead []string

	// selected means that it has to do with the named paths, and wholly that all which it deploys has too.
	selected, wholly bool
	// wanted means that it is checked.
	wanted bool
	// tried means that it was rendered, or could not be.
	tried bool
	// roots and charts count those that were rendered for it.
	roots, charts int
	// inflated counts the charts that its kustomizations have rendered.
	inflated int
	release  *object.Release
	doubt    string
	scope    *object.Scope

	seed
	deployed
}

// seed is the part of a unit that is deployed as it stands.
type seed struct {
	root *kustomize.Kustomization
	// values is a file beside a chart's own values, which the user named unless it is guessed.
	values        string
	guessedValues bool
	// group keeps plain files apart.
	group string
	// neighbour marks a plain file that is applied, but not checked.
	neighbour bool
	// marked is the text of a plain file that holds the marker.
	marked string
}

// deployed is the part of a unit that a Flux or Argo CD object, or a helmfile, asks for.
type deployed struct {
	recipe *recipe.Recipe
	// deployer and parent are nil for a release of a helmfile.
	deployer *object.Object
	parent   *unit
	// home is a folder of the user's repository, near the deployer.
	home string
	// uses are the objects that it takes settings from, and lacks those that were said to be absent.
	uses  []*object.Object
	lacks []object.Ref
	// stray means that the repository has clusters, and none of them leads to it.
	stray bool
	// coversParent means that it deploys the seed which declares it.
	coversParent bool
	// implied are the objects that its tool makes unasked.
	implied []*object.Object
}

func (u *unit) hasContent() bool { return len(u.Objects)+len(u.Problems) > 0 }

// key is the file or folder that a deployer reads if it covers the seed.
func (u *unit) key() string {
	switch {
	case u.kind == rootUnit:
		return u.root.File
	case u.values != "":
		return u.values
	}
	return u.path
}

// dir is a folder of the user's repository that holds the unit, or its deployer.
func (u *unit) dir() string {
	switch {
	case u.kind == plainFile:
		return filepath.Dir(u.path)
	case u.kind == deployedUnit && !slices.ContainsFunc(u.recipe.Parts, isLocal):
		return u.home
	}
	return u.path
}

// first is the outermost unit that leads to this one.
func (u *unit) first() *unit {
	for u.parent != nil {
		u = u.parent
	}
	return u
}

func isLocal(part recipe.Part) bool { return part.Path != "" && part.Tree.Declared == nil }

// id stays the same from one revision of the repository to the next.
func (l *loader) id(u *unit) string {
	if u.kind == deployedUnit {
		return u.recipe.Ref.String()
	}
	return filepath.ToSlash(u.name)
}

func (l *loader) place(u *unit) Place {
	return Place{Path: l.name(u.path), Environment: u.env.name, Origins: u.origins}
}

func (u *unit) add(file *manifest.File) {
	u.Objects, u.Problems, u.Skipped = append(u.Objects, file.Objects...), append(u.Problems, file.Problems...), u.Skipped+file.Skipped
}
