package flux

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kcheck-dev/kcheck/internal/base/files/ignore"
	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func (r *reading) kustomization() (recipe.Part, *recipe.Obstacle) {
	r.recipe.At, r.recipe.Namespace, r.recipe.Waits = r.spec.Get("path"), r.spec.Text("targetNamespace"), r.spec.True("wait")
	r.recipe.Excuse = excuseMetadata
	// The variables come first, so that all which the Kustomization lacks is known at once.
	unusable := r.substitution()
	at, obstacle := r.open(r.source(r.spec.Get("sourceRef"), r.object.Namespace()), r.spec.Text("path"))
	if obstacle = cmp.Or(obstacle, unusable); obstacle != nil {
		return recipe.Part{}, obstacle
	}
	if !vfs.IsDir(r.FS, at.path) {
		return recipe.Part{}, r.Missing(at.tree, "path", at.path, r.spec.Get("path"))
	}
	part := recipe.Part{Tree: at.tree, Path: at.path, Kustomize: &recipe.Kustomize{Fields: r.spec, Unrestricted: true}}
	if slices.ContainsFunc(amendments, func(name string) bool { return r.spec.Has(name) }) {
		part.Kustomize.Amend = amend(r.spec, r.Components(at.path, r.spec.Get("components"), r.spec.True("ignoreMissingComponents")))
	}
	if r.hasKustomization(at.path) {
		return part, nil
	}
	files, folders := r.scan(at.path, r.ignored(at), 0)
	if part.Kustomize.Amend == nil && len(folders) == 0 || len(files)+len(folders) == 0 {
		// kustomize would change nothing, and files that are read directly can be fixed in place.
		part.Kustomize, part.Files = nil, files
		return part, nil
	}
	for _, path := range slices.Sorted(slices.Values(append(files, folders...))) {
		relative, _ := filepath.Rel(at.path, path)
		part.Kustomize.Resources = append(part.Kustomize.Resources, "./"+filepath.ToSlash(relative))
	}
	return part, nil
}

// hasKustomization is false for a file of that name which holds Flux's own kind.
func (r *reading) hasKustomization(dir string) bool {
	text, _ := r.FS.ReadFile(filepath.Join(dir, "kustomization.yaml"))
	return r.HasKustomization(dir) && !strings.Contains(recipe.Parse(text, nil).Text("apiVersion"), "fluxcd.io")
}

var amendments = []string{"targetNamespace", "namePrefix", "nameSuffix", "patches", "components", "images", "patchesStrategicMerge", "patchesJson6902"}

// amend makes the changes of a Kustomization, or of a HelmRelease's post-renderer.
func amend(spec recipe.Field, components []string) func(*types.Kustomization) {
	return func(k *types.Kustomization) {
		for name, setting := range map[string]*string{"targetNamespace": &k.Namespace, "namePrefix": &k.NamePrefix, "nameSuffix": &k.NameSuffix} {
			*setting = cmp.Or(spec.Text(name), *setting)
		}
		k.Patches, k.Components = append(k.Patches, recipe.Patches(spec.Get("patches"))...), append(k.Components, components...)
		// These two are fields of the beta versions.
		for _, patch := range spec.Items("patchesStrategicMerge") {
			k.Patches = append(k.Patches, types.Patch{Patch: string(patch.JSON())})
		}
		for i, patch := range recipe.Patches(spec.Get("patchesJson6902")) {
			patch.Patch = string(spec.Items("patchesJson6902")[i].Get("patch").JSON())
			k.Patches = append(k.Patches, patch)
		}
		for _, entry := range spec.Items("images") {
			at := slices.IndexFunc(k.Images, func(image types.Image) bool { return image.Name == entry.Text("name") })
			if at < 0 {
				at, k.Images = len(k.Images), append(k.Images, types.Image{Name: entry.Text("name")})
			}
			image := &k.Images[at]
			if image.NewName = cmp.Or(entry.Text("newName"), image.NewName); entry.Has("newTag") || entry.Has("digest") {
				image.NewTag, image.Digest = entry.Text("newTag"), entry.Text("digest")
			}
		}
	}
}

// Of what Flux leaves out of every artifact, these might pass for manifests.
const alwaysIgnored = ".git/\n.github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\ncloudbuild.yaml\n" +
	"codeship-services.yml\ncodeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml\n"

const ignoreFile = ".sourceignore"

// ignoring holds what keeps files out of an artifact: the .sourceignore files, and then the source's own list.
type ignoring struct{ files, source ignore.Rules }

func (r *reading) ignored(at place) ignoring {
	rules := ignoring{files: ignore.Rules{}.With(at.tree.Top, alwaysIgnored), source: ignore.Rules{}.With(at.tree.Top, at.ignore.Text())}
	relative, _ := filepath.Rel(at.tree.Top, at.path)
	dir := at.tree.Top
	for step := range strings.SplitSeq(clean(filepath.ToSlash(relative)), "/") {
		text, _ := r.FS.ReadFile(filepath.Join(dir, ignoreFile))
		rules.files, dir = rules.files.With(dir, string(text)), filepath.Join(dir, step)
	}
	return rules
}

// scan finds what Flux puts into the kustomization that it makes for a plain folder. It
// stops at each folder that has a kustomization of its own.
func (r *reading) scan(dir string, rules ignoring, depth int) (files, folders []string) {
	const deepest = 64
	r.Read = append(r.Read, dir)
	text, _ := r.FS.ReadFile(filepath.Join(dir, ignoreFile))
	rules.files = rules.files.With(dir, string(text))
	all := slices.Concat(rules.files, rules.source)
	entries, _ := r.FS.ReadDir(dir)
	for _, entry := range entries {
		path, extension := filepath.Join(dir, entry.Name()), filepath.Ext(entry.Name())
		switch {
		case entry.Name() == ".git", r.Excluded(path):
		case entry.IsDir() && r.hasKustomization(path):
			if !all.Hide(filepath.Join(path, "kustomization.yaml")) {
				folders = append(folders, path)
			}
		case entry.IsDir() && depth < deepest:
			moreFiles, moreFolders := r.scan(path, rules, depth+1)
			files, folders = append(files, moreFiles...), append(folders, moreFolders...)
		case entry.Type().IsRegular() && (extension == ".yaml" || extension == ".yml") && !all.Hide(path):
			if text, _ := r.FS.ReadFile(path); bytes.Contains(text, []byte("kind")) || bytes.IndexByte(text, 0) >= 0 {
				files = append(files, path)
			}
		}
	}
	return files, folders
}

// excuseMetadata knows that Flux sets its own labels through a getter which gives
// nothing if one value is not text.
func excuseMetadata(problem object.Problem) string {
	if problem.Kind == object.WrongType && problem.Field.Within("metadata.labels") {
		return "Flux applies the object all the same, but without any of its labels."
	}
	return ""
}
