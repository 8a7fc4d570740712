package load

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"

	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/load/helm"
	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func (r *rendering) helmOptions() helm.Options {
	options := helm.Options{Options: r.settings.reading(), Release: r.settings.Release, Name: r.names.name, FS: r.files, Workers: r.Workers}
	if r.Capabilities != nil {
		target := r.Capabilities(r.place(r.unit))
		options.KubeVersion, options.APIVersions = target.KubeVersion, target.APIVersions
	}
	if options.Lookup = r.lookup; r.Fetcher != nil {
		options.Fetch = r.fetchDependency
	}
	return options
}

func (l *loader) renderChartSeed(ctx context.Context, u *unit) error {
	r := l.startRendering(u)
	if u.values != "" && !slices.ContainsFunc(r.settings.Values, func(given string) bool { return l.resolve(given) == u.values }) {
		r.settings.Values = append(r.settings.Values, l.name(u.values))
	}
	options := r.helmOptions()
	var err error
	if options.Values, err = l.helmValues(r.settings); err != nil {
		return err
	}
	if options.Partial = u.guessedValues; u.guessedValues {
		u.doubt = "Nothing says that " + filepath.Base(u.values) + " is deployed by itself. If it is, name it under environments in .kcheck.yaml."
	}
	r.addChart(helm.Render(ctx, u.path, options))
	return nil
}

func (r *rendering) addChart(result *helm.Result) {
	r.add(&result.File)
	r.alsoRead = append(r.alsoRead, result.Read...)
	for _, name := range result.Sources {
		r.sources = append(r.sources, r.resolve(name))
	}
	if result.Rendered {
		r.charts, r.release = r.charts+1, cmp.Or(r.release, result.Release)
	}
}

func (r *rendering) renderRelease(ctx context.Context, part recipe.Part) error {
	chart, options := part.Chart, r.helmOptions()
	given, err := r.helmValues(r.settings)
	if err != nil {
		return err
	}
	declared := part.Tree.Declared
	if chart.Remote != nil {
		var obstacle *recipe.Obstacle
		if part.Path, obstacle = r.fetchChart(ctx, chart.Remote); obstacle != nil {
			r.stop(obstacle)
			return nil
		}
		// The values on the command line are for the user's own charts.
		declared, given = chart.Remote.Version, nil
	}
	if declared != nil {
		options.Declared = new(declared.Locate(""))
	}
	values, replacing, obstacle := r.valuesOf(chart, part.Path)
	if obstacle != nil {
		r.stop(obstacle)
		return nil
	}
	options.Values, options.WithoutDefaults, options.SkipSchema = append(values, given...), replacing > 0, chart.SkipSchema
	options.Release, options.Deployed, options.Partial = cmp.Or(chart.Release, options.Release), true, r.recipe.Guessed || len(r.recipe.Unseen) > 0 || r.stray
	options.KubeVersion = cmp.Or(chart.KubeVersion, options.KubeVersion)
	options.MoreAPIVersions = slices.Concat(chart.MoreAPIVersions, slices.Sorted(maps.Keys(r.env.apis)))
	if len(chart.APIVersions) > 0 {
		options.APIVersions, options.MoreAPIVersions = nil, chart.APIVersions
	}
	options.SkipCRDs = chart.SkipCRDs
	result := helm.Render(ctx, part.Path, options)
	result.Objects = slices.DeleteFunc(result.Objects, func(o *object.Object) bool { return chart.SkipHooks && isHook(o) })
	for i := range chart.PostRenderers {
		r.postRender(ctx, result, &chart.PostRenderers[i], chart.SparesHooks)
	}
	if result.Release != nil {
		result.Release.CreatesNamespace = len(r.recipe.Implied) > 0
	}
	r.addChart(result)
	return nil
}

func isHook(o *object.Object) bool { return o.Value.GetAnnotations()["helm.sh/hook"] != "" }

func (r *rendering) postRender(ctx context.Context, result *helm.Result, edit *recipe.Kustomize, sparesHooks bool) {
	// Helm keeps the crds folder from a post-renderer.
	var kept, given []*object.Object
	for _, o := range result.Objects {
		if object.FromTemplate(o) && (!sparesHooks || !isHook(o)) {
			given = append(given, o)
		} else {
			kept = append(kept, o)
		}
	}
	options := kustomize.Options{Options: r.settings.reading(), Workers: r.Workers, Override: overrideOf(edit)}
	options.KeepNulls = true
	changed := r.tree.PostRender(ctx, given, options)
	if result.Objects, result.Problems = append(kept, changed.Objects...), append(result.Problems, changed.Problems...); !changed.Built {
		result.Objects, result.Rendered = nil, false
	}
}

func (r *rendering) fetchChart(ctx context.Context, wanted *recipe.RemoteChart) (string, *recipe.Obstacle) {
	chart, artifact := wanted.Chart, wanted.Artifact
	if placeholder.Find(chart.Repository+chart.Name+chart.Version+artifact.URL+artifact.Tag+artifact.Range+artifact.Digest) != "" {
		return "", recipe.Unfilled(wanted.Version)
	}
	var fetched remote.Fetched
	var failure *remote.Failure
	if artifact.URL != "" {
		fetched, failure = r.Fetcher.ChartArtifact(ctx, artifact)
	} else {
		fetched, failure = r.Fetcher.Chart(ctx, chart)
	}
	if failure != nil {
		return "", recipe.NotFetched(failure, wanted.Name, wanted.Version)
	}
	name, _, _ := strings.Cut(path.Base(cmp.Or(artifact.URL, chart.Name)), "@")
	r.labels.LoadOrStore(fetched.Path, name+"@"+fetched.Version)
	return fetched.Path, nil
}

// valuesOf reads the layers that lie inside a remote chart, and counts those that replace its defaults.
func (r *rendering) valuesOf(chart *recipe.Chart, archived string) (layers []helm.Values, replacing int, obstacle *recipe.Obstacle) {
	var files []*archive.BufferedFile
	for i, layer := range chart.Values {
		if layer.InChart != "" && files == nil {
			data, _ := r.files.ReadFile(archived)
			var err error
			if files, err = archive.LoadArchiveFiles(bytes.NewReader(data)); err != nil {
				return nil, 0, nil // The render says what is wrong with it.
			}
		}
		if layer.InChart != "" {
			at := slices.IndexFunc(files, func(file *archive.BufferedFile) bool { return file.Name == path.Clean(layer.InChart) })
			if at < 0 && layer.Optional {
				continue
			}
			if at < 0 {
				return nil, 0, recipe.Absent(layer.Source,
					fmt.Sprintf("%s has no values file %s", r.names.name(archived), layer.InChart), "name a file inside the chart")
			}
			layer.Text = files[at].Data
		}
		if layers = append(layers, layer.Values); i < chart.ReplacesDefaults {
			replacing++
		}
	}
	return layers, replacing, nil
}

// at is a source with one place.
type at object.Position

// Locate implements object.Source.
func (a at) Locate(object.Path) object.Position { return object.Position(a) }

// fetchDependency gets what "helm dependency build" would.
func (r *rendering) fetchDependency(ctx context.Context, wanted helm.Dependency) (string, *object.Problem) {
	chart := remote.Chart{Repository: wanted.Repository, Name: wanted.Name, Version: wanted.Version}
	// Helm refuses a lock that the range has moved away from, and then "helm dependency update" is run.
	if wanted.Locked != "" && remote.Satisfies(wanted.Locked, wanted.Version) {
		chart.Version = wanted.Locked
	}
	if alias, named := strings.CutPrefix(strings.Replace(chart.Repository, "alias:", "@", 1), "@"); named {
		chart.Repository = r.Fetcher.Alias(alias)
	}
	place := at(wanted.Position)
	path, obstacle := r.fetchChart(ctx, &recipe.RemoteChart{Chart: chart, Name: place, Version: place})
	if obstacle == nil {
		return path, nil
	}
	problem := obstacle.Problem(&recipe.Recipe{Ref: object.Ref{Kind: "the chart that needs", Name: wanted.Name}, At: place})
	if problem.Kind == object.NotRendered {
		problem.Help += ", or run helm dependency build"
	}
	return "", &problem
}
