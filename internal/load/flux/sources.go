package flux

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// source is an object of Flux's source controller. Its spec is empty if it was not found.
type source struct {
	object.Ref
	spec          recipe.Field
	found, absent bool
	// reference is where it is referred to.
	reference recipe.Field
}

func (r *reading) source(reference recipe.Field, namespace string) source {
	s := source{reference: reference}
	s.Ref = object.Ref{Kind: reference.Text("kind"), Namespace: cmp.Or(reference.Text("namespace"), namespace), Name: reference.Text("name")}
	found, absent := r.Find(s.Ref)
	if s.absent = absent; found != nil {
		if s.found, s.spec = true, recipe.FieldsOf(found).Get("spec"); found.Source == nil {
			s.spec = recipe.Parse(s.spec.JSON(), recipe.Whole{Of: reference.Get("name")}) // It is the cluster's.
		}
	}
	return s
}

func (s source) missing() *recipe.Obstacle {
	if s.absent {
		return recipe.Absent(s.reference.Get("name"), fmt.Sprintf("its source, %s, does not exist", s.Ref),
			"correct the name or the namespace, or add that source")
	}
	return recipe.Unverified(s.reference.Get("name"), fmt.Sprintf("its source, %s, is not in the input", s.Ref),
		"check the folder that holds it too, or pass --cluster")
}

func (r *reading) login(s source) remote.Login {
	name := s.spec.Text("secretRef", "name")
	if name == "" {
		return remote.Login{}
	}
	return r.Login(object.Ref{Kind: "Secret", Namespace: s.Namespace, Name: name}, s.Ref, s.spec.Text("url"))
}

func (r *reading) artifact(s source) remote.Artifact {
	ref := s.spec.Get("ref")
	return remote.Artifact{
		URL: s.spec.Text("url"), Digest: ref.Text("digest"), Range: ref.Text("semver"), Filter: ref.Text("semverFilter"), Tag: ref.Text("tag"),
		MediaType: s.spec.Text("layerSelector", "mediaType"), Login: r.login(s),
	}
}

// version gives the field that decides an OCIRepository's version.
func (s source) version() recipe.Field {
	ref := s.spec.Get("ref")
	return ref.Get("digest").Or(ref.Get("semver")).Or(ref.Get("tag")).Or(s.spec.Get("url"))
}

// place is a path within a source.
type place struct {
	tree recipe.Tree
	path string
	// ignore is the source's own list of what it leaves out, if it has one.
	ignore recipe.Field
}

// open finds a path in a source that holds files.
func (r *reading) open(s source, path string) (place, *recipe.Obstacle) {
	switch s.Kind {
	case "GitRepository":
		return r.openGit(s, path)
	case "ExternalArtifact":
		return r.openGenerated(s, path)
	}
	// A pipeline commonly pushes this very repository to a registry or a bucket.
	if tree, found := r.Nearby(path); found {
		return place{tree: tree, path: tree.Join(path)}, nil
	}
	switch {
	case !s.found:
		return place{}, s.missing()
	case s.Kind != "OCIRepository":
		return place{}, recipe.Unverified(nil, "kcheck does not fetch from a "+s.Kind, "run kcheck on the folder that it deploys")
	case placeholder.Find(s.spec.Text("url")+s.version().Text()) != "":
		return place{}, recipe.Unfilled(s.version())
	}
	fetched, failure := r.Fetcher.Folder(r.Context, r.artifact(s))
	if failure != nil {
		return place{}, recipe.NotFetched(failure, s.spec.Get("url"), s.version())
	}
	tree := recipe.Tree{Top: fetched.Path, Whole: true, Label: recipe.Label(s.spec.Text("url"), fetched.Version), Declared: s.version()}
	return place{tree: tree, path: tree.Join(path), ignore: s.spec.Get("ignore")}, nil
}

func (r *reading) openGit(s source, path string) (place, *recipe.Obstacle) {
	for _, include := range s.spec.Items("include") {
		to := clean(cmp.Or(include.Text("toPath"), include.Text("repository", "name")))
		if rest, inside := below(clean(path), to); inside {
			reference := fmt.Appendf(nil, `{"kind":"GitRepository","name":%q}`, include.Text("repository", "name"))
			included := r.source(recipe.Parse(reference, include.Get("repository")), s.Namespace)
			if included.spec.Has("include") {
				return place{}, recipe.NotHere()
			}
			return r.openGit(included, include.Text("fromPath")+"/"+rest)
		}
	}
	ref := s.spec.Get("ref")
	revision := ref.Get("commit").Or(ref.Get("name")).Or(ref.Get("semver")).Or(ref.Get("tag")).Or(ref.Get("branch"))
	repository := recipe.Repository{At: s.spec.Get("url"), RefAt: revision.Or(s.spec.Get("url"))}
	repository.URL, repository.Ref = s.spec.Text("url"), revision.Text()
	if r.FetchesGit {
		repository.Login = r.login(s)
	}
	tree, obstacle := r.Open(repository, path)
	if s.spec.Has("include") {
		// The artifact holds more than the repository does.
		tree.Whole, r.recipe.Guessed = false, true
	}
	return place{tree: tree, path: tree.Join(path), ignore: s.spec.Get("ignore")}, obstacle
}

func clean(path string) string {
	var steps []string
	for step := range strings.SplitSeq(path, "/") {
		if step != "" && step != "." {
			steps = append(steps, step)
		}
	}
	return strings.Join(steps, "/")
}

// below gives what follows a folder in a path. Both are clean.
func below(path, dir string) (rest string, inside bool) {
	if dir == "" {
		return path, true
	}
	rest, inside = strings.CutPrefix(path+"/", dir+"/")
	return clean(rest), inside
}
