// Package load turns the paths that a user names into environments of units,
// rendering the kustomizations, charts and GitOps objects among them.
//
// It starts from seeds: the plain files, kustomize roots, charts and helmfiles that
// lie in those paths. Seeds that declare Flux or Argo CD objects, and that none of these
// deploys, are rendered first. What those objects deploy comes next, and covers the seeds
// that it reads. The seeds that are left are rendered last, as they stand.
package load

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/load/helm"
	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// loader holds the state of one call of Load. All its paths are absolute.
type loader struct {
	Options
	*names
	files       vfs.FS
	tree        *kustomize.Tree
	stamper     *stamper
	builtImages map[string]bool
	// searched holds the folders that were searched for overlays.
	searched map[string]bool

	environments
	selection
	deployment
	// units holds the seeds that were rendered, and all that deployers make.
	units []*unit
	// covered holds the files and folders that a deployer reads.
	covered map[string]bool
	// unitsUsing counts the units that read each file.
	unitsUsing map[string]int
	fields     memo.Map[*object.Object, recipe.Field]
}

// Tasks are what the child processes of Options.Workers must be able to do.
func Tasks() []worker.Handler { return slices.Concat(helm.Tasks(), kustomize.Tasks()) }

// Load reads files, folders and "-". It fails only if a path cannot be read, or
// an option is malformed.
func Load(ctx context.Context, paths []string, options Options) (*Result, error) {
	names, err := newNames(paths, options)
	if err != nil {
		return nil, err
	}
	if options.Copy != nil {
		paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !exists(names.resolve(path)) })
	}
	l := newLoader(options, names)
	result, err := l.load(ctx, paths)
	if unfound := l.unfoundEnvironments(); err == nil && result == nil {
		// It shows only now that these stand for the input itself.
		l = newLoader(options, names)
		l.catchAll = unfound
		return l.load(ctx, paths)
	}
	return result, err
}

func newLoader(options Options, names *names) *loader {
	files := vfs.Overlay(options.Memory.disk(), options.Drafts)
	return &loader{
		Options: options, names: names, tree: kustomize.NewTree(names.name, files), files: files, stamper: &stamper{files: files, started: time.Now()},
		builtImages: map[string]bool{}, searched: map[string]bool{}, covered: map[string]bool{}, unitsUsing: map[string]int{},
		environments: newEnvironments(), deployment: deployment{made: map[string]*unit{}, followed: map[*object.Object]bool{}},
	}
}

// load gives no result if some of the user's environments turn out to name none that the input has.
func (l *loader) load(ctx context.Context, paths []string) (*Result, error) {
	if _, err := l.helmValues(PathOptions{Values: l.Values, Set: l.Set}); err != nil {
		return nil, err
	}
	work, err := l.plan(paths)
	if err != nil {
		return nil, err
	}
	seeds, err := l.sow(ctx, paths, work)
	if err == nil {
		err = l.followEntries(ctx, seeds)
	}
	if err != nil || l.catchAll == nil && len(l.unfoundEnvironments()) > 0 {
		return nil, err
	}
	if err := l.renderRest(ctx, seeds); err != nil {
		return nil, err
	}
	if err := cmp.Or(l.checkOnly(), l.renderRelated(ctx, seeds)); err != nil {
		return nil, err
	}
	neighbours, err := l.readNeighbours(ctx, work, l.units)
	if err != nil {
		return nil, err
	}
	l.Memory.sweep()
	return l.result(work, neighbours), nil
}

// Units mostly wait, for a source or for a worker.
const unitsAtOnce = 16

// each works on items side by side. It gives the first item's error, so that the outcome does not hang on timing.
func each[T any](ctx context.Context, items []T, limit int, work func(T) error) error {
	failures := parallel.Map(items, limit, func(item T) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return work(item)
	})
	return cmp.Or(cmp.Or(failures...), ctx.Err())
}

// helmValues reads the values that the user gave.
func (l *loader) helmValues(settings PathOptions) ([]helm.Values, error) {
	var layers []helm.Values
	for _, name := range settings.Values {
		if l.Copy != nil && !exists(l.resolve(name)) {
			continue // It came with a later revision.
		}
		text, err := l.valuesFile(name)
		if err != nil {
			return nil, err
		}
		// The configuration names its files absolutely.
		if within(name, l.workDir) {
			name = l.name(name)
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
