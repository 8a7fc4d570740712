package argo

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func (r *reading) part(source recipe.Field) (recipe.Part, *recipe.Obstacle) {
	if source.Has("plugin") {
		return recipe.Part{}, needsPlugin(source)
	}
	if chart := r.remoteChart(source); chart != nil {
		return r.chart(recipe.Part{}, source, chart)
	}
	revision := source.Get("targetRevision")
	if source.Text("tagPrefix") != "" && strings.ContainsAny(revision.Text(), "*^~<>=x") {
		return recipe.Part{}, recipe.Unverified(source.Get("tagPrefix"),
			"kcheck does not pick a tag by its prefix", "run kcheck on the revision that it deploys")
	}
	tree, obstacle := open(r.Reader, source.Get("repoURL"), revision, source.Text("path"))
	if obstacle != nil {
		return recipe.Part{}, obstacle
	}
	part := recipe.Part{Tree: tree, Path: tree.Join(source.Text("path"))}
	if !vfs.IsDir(r.FS, part.Path) {
		return part, r.Missing(tree, "path", part.Path, source.Get("path"))
	}
	source = r.withOverrides(source, part.Path)
	said := func(tool string) bool { return len(source.Items(tool)) > 0 }
	switch {
	case source.Has("plugin"):
		return part, needsPlugin(source)
	case said("directory") && source.Text("directory", "recurse") != "false", !r.IsChart(part.Path) && !r.HasKustomization(part.Path):
		return r.directory(part, source.Get("directory"))
	case r.IsChart(part.Path) && (!said("kustomize") || !r.HasKustomization(part.Path)):
		return r.chart(part, source, nil)
	}
	part.Kustomize = r.kustomize(source, part.Path)
	return part, nil
}

func needsPlugin(source recipe.Field) *recipe.Obstacle {
	return recipe.Unverified(source.Get("plugin"), "it needs a plug-in, and kcheck runs none", "pipe the plug-in's output to kcheck -")
}

func (r *reading) remoteChart(source recipe.Field) *recipe.RemoteChart {
	address, name := strings.TrimRight(source.Text("repoURL"), "/"), source.Text("chart")
	if strings.HasPrefix(address, "oci://") && source.Has("helm") && name == "" {
		slash := strings.LastIndexByte(address, '/')
		address, name = address[:slash], address[slash+1:]
	}
	if name == "" {
		return nil
	}
	if !strings.Contains(address, "://") {
		address = "oci://" + address
	}
	chart := remote.Chart{Repository: address, Name: name, Version: source.Text("targetRevision"), Login: login(r.Reader, source.Text("repoURL"))}
	if chart.Version == "HEAD" {
		chart.Version = ""
	}
	named := source.Get("chart").Or(source.Get("repoURL"))
	return &recipe.RemoteChart{Chart: chart, Name: named, Version: source.Get("targetRevision").Or(named)}
}

// open finds a Git repository or an OCI artifact.
func open(reader *recipe.Reader, address, revision recipe.Field, path string) (recipe.Tree, *recipe.Obstacle) {
	url, version := address.Text(), revision.Text()
	if !strings.HasPrefix(url, "oci://") {
		repository := recipe.Repository{Revision: remote.Revision{URL: url, Ref: version}, At: address, RefAt: revision.Or(address)}
		if reader.FetchesGit {
			repository.Login = login(reader, url)
		}
		return reader.Open(repository, path)
	}
	if placeholder.Find(url+version) != "" {
		return recipe.Tree{}, recipe.Unfilled(revision)
	}
	artifact := remote.Artifact{URL: url, Login: login(reader, url)}
	switch {
	case strings.HasPrefix(version, "sha256:"):
		artifact.Digest = version
	case strings.ContainsAny(version, "*^~<>= ") || strings.HasSuffix(version, ".x"):
		artifact.Range = version
	default:
		artifact.Tag = version
	}
	fetched, failure := reader.Fetcher.Folder(reader.Context, artifact)
	if failure != nil {
		return recipe.Tree{}, recipe.NotFetched(failure, address, revision)
	}
	tree := recipe.Tree{Top: fetched.Path, Whole: true, Label: recipe.Label(url, fetched.Version), Declared: revision.Or(address)}
	// A chart's archive has one folder, which Argo CD takes for the top.
	if entries, _ := reader.FS.ReadDir(tree.Top); len(entries) == 1 && reader.IsChart(filepath.Join(tree.Top, entries[0].Name())) {
		tree.Top = filepath.Join(tree.Top, entries[0].Name())
	}
	return tree, nil
}

// withOverrides merges in the files that Argo CD's image updater and others write beside the manifests.
func (r *reading) withOverrides(source recipe.Field, dir string) recipe.Field {
	for _, suffix := range []string{"", "-" + r.object.Name(), "-" + r.object.Namespace() + "_" + r.object.Name()} {
		path := filepath.Join(dir, ".argocd-source"+suffix+".yaml")
		if !r.Exists(path) {
			continue
		}
		text, _ := r.ReadFile(path)
		for _, document := range manifest.Documents(r.Name(path), text) {
			override := recipe.InDocument(document)
			if merged, err := jsonpatch.MergePatch(source.JSON(), override.JSON()); err == nil && len(override.Items()) > 0 {
				source = recipe.Parse(merged, overridden{source, override})
			}
		}
	}
	return source
}

// overridden locates a field in the file that overrides it, if that has it.
type overridden struct{ below, above recipe.Field }

// Locate implements object.Source.
func (o overridden) Locate(path object.Path) object.Position {
	if _, whole := o.above.Node.Follow(path.Steps()); whole && path != "" {
		return o.above.Locate(path)
	}
	return o.below.Locate(path)
}

func (r *reading) directory(part recipe.Part, settings recipe.Field) (recipe.Part, *recipe.Obstacle) {
	matches := func(name string, otherwise bool) func(string) bool {
		if settings.Text(name) == "" {
			return func(string) bool { return otherwise }
		}
		pattern, err := glob.Compile(settings.Text(name))
		return func(path string) bool { return err == nil && pattern.Match(path) }
	}
	included, excluded := matches("include", true), matches("exclude", false)
	var obstacle *recipe.Obstacle
	for _, path := range filesIn(r.Reader, part.Path, settings.True("recurse")) {
		relative, _ := filepath.Rel(part.Path, path)
		extension := filepath.Ext(path)
		known := slices.Contains([]string{".yaml", ".yml", ".json", ".jsonnet"}, extension) || settings.True("disableExtensionFilter")
		if relative = filepath.ToSlash(relative); !known || !included(relative) || excluded(relative) || r.Excluded(path) {
			continue
		}
		if text, _ := r.FS.ReadFile(path); bytes.Contains(text, []byte("+argocd:skip-file-rendering")) {
			continue
		}
		if extension == ".jsonnet" {
			obstacle = recipe.Unverified(nil, "its folder holds Jsonnet, which kcheck does not run", "pipe the output of argocd app manifests to kcheck -")
		}
		part.Files = append(part.Files, path)
	}
	r.Read = append(r.Read, part.Path)
	return part, obstacle
}

// filesIn lists files in the order of their names. It follows no link to a folder.
func filesIn(reader *recipe.Reader, dir string, recurse bool) (files []string) {
	entries, _ := reader.FS.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case entry.IsDir() && recurse && entry.Name() != ".git":
			files = append(files, filesIn(reader, path, true)...)
		case entry.Type().IsRegular(), !entry.IsDir() && reader.Exists(path) && !vfs.IsDir(reader.FS, path):
			files = append(files, path)
		}
	}
	return files
}
