package argo

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
)

func (r *reading) chart(part recipe.Part, source recipe.Field, remote *recipe.RemoteChart) (recipe.Part, *recipe.Obstacle) {
	settings := source.Get("helm")
	part.Namespace = settings.Text("namespace")
	part.Chart = &recipe.Chart{
		Remote: remote, Release: cmp.Or(settings.Text("releaseName"), r.object.Name()),
		KubeVersion: settings.Text("kubeVersion"), APIVersions: settings.Texts("apiVersions"),
		SkipCRDs: settings.True("skipCrds"), SkipSchema: settings.True("skipSchemaValidation"),
	}
	files, obstacle := r.valueFiles(part, source)
	parameters, unusable := r.parameters(part, source)
	part.Chart.Values = slices.Concat(files, r.Inline(settings.Get("valuesObject").Or(settings.Get("values"))), parameters)
	return part, cmp.Or(obstacle, unusable)
}

// file is one that a Helm setting names.
type file struct {
	tree recipe.Tree
	// path is empty for a file inside a remote chart.
	path, written string
}

func (r *reading) file(part recipe.Part, source, named recipe.Field) (file, *recipe.Obstacle) {
	first, rest, _ := strings.Cut(named.Text(), "/")
	for _, other := range r.spec.Items("sources") {
		if ref := other.Text("ref"); ref != "" && first == "$"+ref {
			rest = r.expand(rest, source)
			tree, obstacle := open(r.Reader, other.Get("repoURL"), other.Get("targetRevision"), rest)
			return file{tree: tree, path: tree.Join(rest)}, obstacle
		}
	}
	switch written := r.expand(named.Text(), source); {
	case strings.Contains(written, "://"):
		return file{}, recipe.Unverified(named, "it takes values from a URL, which kcheck does not fetch", "keep a copy of the values in the repository")
	case part.Path == "":
		return file{written: strings.TrimPrefix(written, "/")}, nil
	case strings.HasPrefix(written, "/"):
		return file{tree: part.Tree, path: part.Tree.Join(written)}, nil
	default:
		return file{tree: part.Tree, path: filepath.Join(part.Path, filepath.FromSlash(written))}, nil
	}
}

func (r *reading) valueFiles(part recipe.Part, source recipe.Field) (layers []recipe.Values, obstacle *recipe.Obstacle) {
	optional, named := source.True("helm", "ignoreMissingValueFiles"), source.Items("helm", "valueFiles")
	files, taken := make([]file, len(named)), map[string]bool{}
	for i := range named {
		if files[i], obstacle = r.file(part, source, named[i]); obstacle != nil {
			return nil, obstacle
		}
	}
	for i, f := range files {
		if f.path == "" {
			layer := recipe.Values{InChart: f.written, Optional: optional}
			layer.Source = recipe.Whole{Of: named[i]}
			layers = append(layers, layer)
			continue
		}
		for _, path := range r.matches(f) {
			// A file that is named keeps that place, even if a pattern before it matches it.
			if taken[path] || path != f.path && slices.ContainsFunc(files, func(other file) bool { return other.path == path }) {
				continue
			}
			taken[path] = true
			layer, obstacle := r.ValuesFile(f.tree, path, optional, named[i])
			if obstacle != nil {
				return nil, obstacle
			}
			layers = append(layers, layer...)
		}
	}
	return layers, nil
}

// matches expands a pattern. One that matches nothing stays, and is then a missing file.
func (r *reading) matches(f file) (paths []string) {
	relative, _ := filepath.Rel(f.tree.Top, f.path)
	if pattern := filepath.ToSlash(relative); strings.ContainsAny(pattern, "*?[") {
		base, _ := doublestar.SplitPattern(pattern)
		for _, path := range filesIn(r.Reader, f.tree.Join(base), true) {
			if name, _ := filepath.Rel(f.tree.Top, path); doublestar.MatchUnvalidated(pattern, filepath.ToSlash(name)) {
				paths = append(paths, path)
			}
		}
	}
	if len(paths) == 0 {
		return []string{f.path}
	}
	return paths
}

// parameters are in the order in which Helm applies --set, --set-string and --set-file.
func (r *reading) parameters(part recipe.Part, source recipe.Field) (layers []recipe.Values, obstacle *recipe.Obstacle) {
	for _, asString := range []bool{false, true} {
		for _, parameter := range source.Items("helm", "parameters") {
			if parameter.True("forceString") == asString {
				layer := recipe.Setting(parameter.Text("name"), r.expand(parameter.Text("value"), source), parameter.Get("value"))
				layer.AsString = asString
				layers = append(layers, layer)
			}
		}
	}
	for _, parameter := range source.Items("helm", "fileParameters") {
		named := parameter.Get("path")
		f, obstacle := r.file(part, source, named)
		if obstacle != nil {
			return nil, obstacle
		}
		if !folder.Holds(r.FS.RealPath(f.tree.Top), r.FS.RealPath(f.path)) && (f.path == "" || r.Exists(f.path)) {
			return nil, recipe.Unverified(named, "it sets a value from a file that is not in the repository",
				"pipe the output of argocd app manifests to kcheck -")
		}
		text, err := r.ReadFile(f.path)
		if err != nil {
			return nil, r.Missing(f.tree, "file", f.path, named)
		}
		layers = append(layers, recipe.TextSetting(parameter.Text("name"), string(text), named))
	}
	return layers, nil
}
