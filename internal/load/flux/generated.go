package flux

import (
	"path"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/load/recipe"
)

// openGenerated follows a path of an ExternalArtifact back to the source that an
// ArtifactGenerator copies it from.
func (r *reading) openGenerated(s source, wanted string) (place, *recipe.Obstacle) {
	generators, _ := r.List("ArtifactGenerator")
	for _, generator := range generators {
		if generator.Namespace() != s.Namespace {
			continue
		}
		spec := r.Fields(generator).Get("spec")
		for _, artifact := range spec.Items("artifacts") {
			if artifact.Text("name") == s.Name {
				return r.followCopies(spec, artifact, s.Namespace, clean(wanted))
			}
		}
	}
	return place{}, recipe.Unverified(s.reference.Get("name"), "no ArtifactGenerator in the input makes its ExternalArtifact", "run kcheck on the folder that it deploys")
}

// copying puts a file or folder of a source at a path of the artifact.
type copying struct {
	alias, from, to string
	// whole is false for a pattern, a list of exclusions or a merge.
	whole bool
}

func copyingOf(entry recipe.Field) copying {
	alias, from, _ := strings.Cut(strings.TrimPrefix(entry.Text("from"), "@"), "/")
	c := copying{alias: alias, to: clean(strings.TrimPrefix(entry.Text("to"), "@artifact"))}
	folder, contents := strings.CutSuffix("/"+from, "/**")
	if c.from = clean(folder); !contents {
		c.to = clean(c.to + "/" + path.Base(c.from)) // As cp does, it keeps the name.
	}
	c.whole = !strings.ContainsAny(c.from, "*?[{") && !entry.Has("exclude") && (!entry.Has("strategy") || entry.Text("strategy") == "Overwrite")
	if !c.whole {
		c.to = clean(strings.TrimPrefix(entry.Text("to"), "@artifact"))
	}
	return c
}

func (r *reading) followCopies(spec, artifact recipe.Field, namespace, wanted string) (place, *recipe.Obstacle) {
	var origins []copying
	copies := artifact.Items("copy")
	for _, entry := range copies {
		c := copyingOf(entry)
		if rest, inside := below(wanted, c.to); inside {
			c.from = path.Join(c.from, rest)
			origins = append(origins, c)
		} else if _, holds := below(c.to, wanted); holds {
			origins = append(origins, c) // Flux looks through the folders above it, which hold nothing else.
		}
	}
	composed := recipe.Unverified(artifact.Get("copy"), "its artifact is put together from several places, or from a part of one", "run kcheck on those folders")
	if len(origins) != 1 || !origins[0].whole {
		return place{}, composed
	}
	// What the path refers to may have been copied from somewhere else.
	r.recipe.Guessed = r.recipe.Guessed || len(copies) > 1
	for _, entry := range spec.Items("sources") {
		if entry.Text("alias") == origins[0].alias && entry.Text("kind") != "ExternalArtifact" {
			return r.open(r.source(entry, namespace), origins[0].from)
		}
	}
	return place{}, composed
}
