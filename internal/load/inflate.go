package load

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/load/helm"
	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// inflate renders an entry of helmCharts, as kustomize build --enable-helm does.
func (r *rendering) inflate(ctx context.Context, wanted kustomize.HelmChart) *manifest.File {
	entry := recipe.At(wanted.Entry, wanted.Source, wanted.Field)
	name, version, repository := entry.Text("name"), entry.Text("version"), entry.Text("repo")
	made := &recipe.Recipe{Ref: object.Ref{Kind: "chart", Name: name}, At: entry.Get("name")}
	stopped := func(obstacle *recipe.Obstacle) *manifest.File {
		return &manifest.File{Problems: []object.Problem{obstacle.Problem(made)}}
	}

	options, reader := r.helmOptions(), r.reader(ctx, wanted.Dir, r.place(r.unit))
	top, _, fetched := remote.Split(wanted.Dir)
	if dirs := folder.UpFrom(wanted.Dir); !fetched {
		top = dirs[len(dirs)-1]
	}
	tree := recipe.Tree{Top: top, Whole: true}
	path := filepath.Join(wanted.Dir, cmp.Or(wanted.Kustomization.Text("helmGlobals", "chartHome"), "charts"))
	if repository != "" && version != "" {
		path = filepath.Join(path, name+"-"+version)
	}
	if path = filepath.Join(path, name); folder.Holds(top, path) && reader.IsChart(path) {
		r.inputs = append(r.inputs, path)
	} else if repository == "" {
		tree.Whole = !reader.Ignored(filepath.Join(path, chartFile))
		return stopped(reader.Missing(tree, "chart", path, entry.Get("name")))
	} else {
		chart := &recipe.RemoteChart{Chart: remote.Chart{Repository: repository, Name: name, Version: version}, Name: entry.Get("name")}
		chart.Version = entry.Get("version").Or(entry.Get("name"))
		var obstacle *recipe.Obstacle
		if path, obstacle = r.fetchChart(ctx, chart); obstacle != nil {
			return stopped(obstacle)
		}
		options.Declared = new(chart.Version.Locate(""))
	}
	layers, obstacle := inflationValues(reader, tree, wanted.Dir, entry)
	if r.inputs = append(r.inputs, reader.Read...); obstacle != nil {
		return stopped(obstacle)
	}
	for _, layer := range layers {
		options.Values = append(options.Values, layer.Values)
	}
	options.Release, options.Deployed, options.SkipCRDs = cmp.Or(entry.Text("releaseName"), "release-name"), true, !entry.True("includeCRDs")
	options.Namespace = cmp.Or(entry.Text("namespace"), wanted.Kustomization.Text("namespace"), options.Namespace)
	options.KubeVersion = cmp.Or(entry.Text("kubeVersion"), r.edit.KubeVersion, options.KubeVersion)
	options.MoreAPIVersions = slices.Concat(entry.Texts("apiVersions"), r.edit.APIVersions, slices.Sorted(maps.Keys(r.env.apis)))
	result := helm.Render(ctx, path, options)
	if r.alsoRead = append(r.alsoRead, result.Read...); result.Rendered {
		r.inflated++
	}
	result.Objects = slices.DeleteFunc(result.Objects, func(o *object.Object) bool { return entry.True("skipHooks") && isHook(o) })
	return &result.File
}

func inflationValues(reader *recipe.Reader, tree recipe.Tree, dir string, entry recipe.Field) (layers []recipe.Values, obstacle *recipe.Obstacle) {
	read := func(file recipe.Field) []recipe.Values {
		if !file.Has() {
			return nil
		}
		if strings.Contains(file.Text(), "://") {
			obstacle = recipe.Unverified(file, "it takes values from a URL, which kcheck does not fetch", "keep a copy of the values in the repository")
			return nil
		}
		path := filepath.Join(dir, file.Text())
		tree.Whole = !reader.Ignored(path)
		values, failure := reader.ValuesFile(tree, path, false, file)
		obstacle = cmp.Or(obstacle, failure)
		return values
	}
	file, inline := read(entry.Get("valuesFile")), reader.Inline(entry.Get("valuesInline"))
	switch merge := entry.Text("valuesMerge"); {
	case merge == "replace" && len(inline) > 0:
		layers = inline
	case merge == "merge":
		layers = append(inline, file...)
	default:
		layers = append(file, inline...)
	}
	for _, additional := range entry.Items("additionalValuesFiles") {
		layers = append(layers, read(additional)...)
	}
	return layers, obstacle
}

// fetchBase gets a remote entry of a kustomization's resources or components.
func (r *rendering) fetchBase(ctx context.Context, address string, position object.Position) (string, *object.Problem) {
	place := at(position)
	made := &recipe.Recipe{Ref: object.Ref{Kind: "kustomization", Name: r.names.name(r.path)}, At: place}
	if placeholder.Find(address) != "" {
		return "", new(recipe.Unfilled(place).Problem(made))
	}
	revision, inside, isGit := splitBase(address)
	var fetched remote.Fetched
	var failure *remote.Failure
	if isGit {
		fetched, failure = r.Fetcher.Git(ctx, revision)
	} else {
		fetched, failure = r.Fetcher.File(ctx, address)
	}
	if failure != nil {
		return "", new(recipe.NotFetched(failure, place, place).Problem(made))
	}
	withoutQuery, _, _ := strings.Cut(cmp.Or(revision.URL, address), "?")
	label, _ := r.labels.LoadOrStore(fetched.Path, strings.TrimSuffix(recipe.Label(withoutQuery, fetched.Version), "@"))
	tree := recipe.Tree{Top: fetched.Path, Whole: true}
	if tree.Label, _ = label.(string); r.fetched[tree.Label] == nil {
		r.fetched[tree.Label] = place
	}
	if reader := r.reader(ctx, r.dir(), r.place(r.unit)); !reader.Exists(tree.Join(inside)) {
		return "", new(reader.Missing(tree, "path", tree.Join(inside), place).Problem(made))
	}
	return tree.Join(inside), nil
}

// splitBase reads an address as kustomize does. The repository ends at "//", at ".git", after
// Azure's "_git/NAME", or else after two steps.
func splitBase(address string) (revision remote.Revision, inside string, isGit bool) {
	address, query, _ := strings.Cut(strings.TrimPrefix(address, "git::"), "?")
	options, _ := url.ParseQuery(query)
	if strings.HasPrefix(strings.ToLower(address), "github.com") {
		address = "https://github.com/" + address[len("github.com/"):]
	}
	start := strings.IndexByte(address, ':') + 1
	if _, rest, hasScheme := strings.Cut(address, "://"); hasScheme {
		start = len(address) - len(rest) + strings.IndexByte(rest, '/') + 1
	}
	host, path := address[:start], address[start:]
	repository, inside, marked := strings.Cut(path, "//")
	if !marked {
		steps := strings.Split(path, "/")
		end := slices.IndexFunc(steps, func(step string) bool { return strings.HasSuffix(step, ".git") }) + 1
		if azure := slices.Index(steps, "_git"); azure >= 0 {
			end = azure + 2
		}
		marked = end > 0
		end = min(cmp.Or(end, 2), len(steps))
		repository, inside = strings.Join(steps[:end], "/"), strings.Join(steps[end:], "/")
	}
	if strings.HasPrefix(host, "http") && !marked && (isManifestName(path) || strings.Contains(path, "/releases/") || strings.Contains(host, "//raw.")) {
		return remote.Revision{}, "", false
	}
	return remote.Revision{URL: host + repository, Ref: cmp.Or(options.Get("ref"), options.Get("version"))}, inside, true
}
