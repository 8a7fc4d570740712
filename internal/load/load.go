// Package load turns the paths that a user names into scopes of objects,
// rendering the kustomizations and charts among them.
package load

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/load/helm"
	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Result is everything that the paths hold.
type Result struct {
	// Scopes holds the plain files first, and then the rest by name.
	Scopes []*object.Scope
	// Files counts the files that hold Kubernetes objects or went into them.
	Files int
	// Skipped counts the documents that are not Kubernetes objects.
	Skipped int
	// Kustomizations and Charts count those that were rendered. Each that could
	// not be has a problem in its scope.
	Kustomizations, Charts int
	// BuiltImages names the images that Skaffold or Tilt builds and replaces.
	BuiltImages []string
	// Marked holds the checked files in which Options.Marker stands.
	Marked []Marked
}

// loader holds the state of one call of Load. All its paths are absolute.
type loader struct {
	Options
	*names
	files       vfs.FS
	tree        *kustomize.Tree
	builtImages map[string]bool
	// rootsUsing counts the kustomize roots that read each file.
	rootsUsing map[string]int
	// searched holds the folders that were searched for overlays.
	searched map[string]bool
}

// Tasks are what the child processes of Options.Workers must be able to do.
func Tasks() []worker.Handler { return slices.Concat(helm.Tasks(), kustomize.Tasks()) }

// Load reads files, folders and "-". It fails only if a path cannot be read, or
// an option is malformed.
func Load(ctx context.Context, paths []string, options Options) (*Result, error) {
	names, err := newNames(paths, options.Drafts)
	if err != nil {
		return nil, err
	}
	files := vfs.Overlay(vfs.Disk, options.Drafts)
	l := &loader{
		Options: options, names: names, tree: kustomize.NewTree(names.name, files), files: files,
		builtImages: map[string]bool{}, rootsUsing: map[string]int{}, searched: map[string]bool{},
	}
	if _, err := l.helmValues(PathOptions{Values: options.Values, Set: options.Set}); err != nil {
		return nil, err
	}
	work, err := l.plan(paths)
	if err != nil {
		return nil, err
	}
	units, err := l.run(ctx, work, nil)
	if err != nil {
		return nil, err
	}
	if units, err = l.followDeployers(ctx, units); err != nil {
		return nil, err
	}
	neighbours, err := l.readNeighbours(ctx, work, units)
	if err != nil {
		return nil, err
	}
	return l.result(units, neighbours), nil
}

func (l *loader) result(units, neighbours []*unit) *Result {
	result := &Result{BuiltImages: slices.Sorted(maps.Keys(l.builtImages))}
	var plain, rendered []*unit
	sources := map[string]bool{}
	for _, u := range units {
		result.Skipped += u.Skipped
		switch {
		case u.kind == plainFile:
			plain = append(plain, u)
			if u.hasContent() {
				result.Files++
			}
			continue
		case u.rendered && u.kind == chartUnit:
			result.Charts++
		case u.rendered && u.kind == rootUnit:
			result.Kustomizations++
		}
		rendered = append(rendered, u)
		for _, file := range u.sources {
			sources[file] = true
		}
	}
	result.Files += len(sources)
	result.Marked = l.marked(plain, sources)
	result.Scopes = plainScopes(append(plain, neighbours...))
	slices.SortStableFunc(rendered, func(a, b *unit) int { return strings.Compare(a.name, b.name) })
	for _, u := range rendered {
		if u.hasContent() {
			result.Scopes = append(result.Scopes, &object.Scope{
				Name: u.name, Path: l.name(u.path), Objects: u.Objects, Problems: u.Problems, Deployer: u.deployer.declared(), Release: u.release,
			})
		}
	}
	introduceReleases(result.Scopes, rendered)
	if len(result.Scopes) > 1 {
		share(&object.Environment{}, result.Scopes, rivals(result.Scopes), true)
	}
	for _, scope := range result.Scopes {
		applyCustomScopes(scope)
	}
	return result
}

// applyCustomScopes clears the namespace of the custom resources whose
// definition is at hand, and says that they have none.
func applyCustomScopes(scope *object.Scope) {
	clusterWide := map[schema.GroupKind]bool{}
	for _, o := range slices.Concat(scope.Objects, scope.Neighbours) {
		if crd, ok := o.Value.(*unstructured.Unstructured); ok && o.GVK.Kind == "CustomResourceDefinition" {
			text := func(path ...string) string {
				value, _, _ := unstructured.NestedString(crd.Object, path...)
				return value
			}
			clusterWide[schema.GroupKind{Group: text("spec", "group"), Kind: text("spec", "names", "kind")}] = text("spec", "scope") == "Cluster"
		}
	}
	for _, o := range scope.Objects {
		if len(clusterWide) > 0 && clusterWide[o.GVK.GroupKind()] {
			o.Value.SetNamespace("")
		}
	}
}

// inParallel makes a unit of each item, or nil where it fails. It gives the first
// item's error, so that the outcome does not hang on timing.
func inParallel[T any](ctx context.Context, items []T, work func(T) (*unit, error)) ([]*unit, error) {
	type outcome struct {
		unit *unit
		err  error
	}
	outcomes := parallel.Map(items, runtime.GOMAXPROCS(0), func(item T) (made outcome) {
		if made.err = ctx.Err(); made.err == nil {
			made.unit, made.err = work(item)
		}
		return made
	})
	units := make([]*unit, len(items))
	var err error
	for i, made := range outcomes {
		units[i], err = made.unit, cmp.Or(err, made.err)
	}
	return units, err
}

// helmValues reads the values that the user gave.
func (l *loader) helmValues(settings PathOptions) ([]helm.Values, error) {
	var layers []helm.Values
	for _, name := range settings.Values {
		text, err := l.valuesFile(name)
		if err != nil {
			return nil, err
		}
		layers = append(layers, helm.Values{File: name, Text: text})
	}
	for _, set := range settings.Set {
		if err := helm.CheckSet(set); err != nil {
			return nil, err
		}
		layers = append(layers, helm.Values{Set: set})
	}
	return layers, nil
}
