package flux

import (
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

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
		for _, artifact := range r.artifactsOf(spec, s.Namespace) {
			if artifact.Text("name") == s.Name {
				return r.followCopies(spec, artifact, s.Namespace, clean(wanted))
			}
		}
	}
	// Artifacts are commonly cut from this repository with their paths kept.
	if tree, found := r.Nearby(wanted); found {
		r.recipe.Guessed = true
		return place{tree: tree, path: tree.Join(wanted)}, nil
	}
	return place{}, recipe.Unverified(s.reference.Get("name"), "no ArtifactGenerator in the input makes its ExternalArtifact",
		"run kcheck on the folder that it deploys")
}

var capture = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{(\w+)\}`) })

// artifactsOf gives a generator's artifacts, once for each folder that its pathPattern matches if it has one.
func (r *reading) artifactsOf(spec recipe.Field, namespace string) (all []recipe.Field) {
	if !spec.Has("pathPattern") {
		return spec.Items("artifacts")
	}
	alias, pattern, _ := strings.Cut(strings.TrimPrefix(spec.Text("pathPattern"), "@"), "/")
	fixed, _, _ := strings.Cut(pattern, "{")
	fixed = fixed[:strings.LastIndexByte(fixed, '/')+1]
	top, obstacle := r.openAlias(spec, alias, namespace, fixed)
	if obstacle != nil {
		return nil
	}
	for _, captured := range r.captures(top.path, strings.Split(clean(pattern[len(fixed):]), "/"), nil) {
		fill := strings.NewReplacer(captured...)
		for _, artifact := range spec.Items("artifacts") {
			name, _ := json.Marshal(strings.ToLower(fill.Replace(artifact.Text("name")))) // Text always encodes.
			all = append(all, recipe.Parse(fmt.Appendf(nil, `{"name":%s,"copy":%s}`, name, fill.Replace(string(artifact.Get("copy").JSON()))), artifact))
		}
	}
	return all
}

// captures gives, for each folder that the steps of a pattern lead to, each {name} followed by what it stands for.
func (r *reading) captures(dir string, steps, above []string) (all [][]string) {
	if len(steps) == 0 {
		return [][]string{above}
	}
	names := capture().FindAllString(steps[0], -1)
	literals := capture().Split(steps[0], -1)
	for i := range literals {
		literals[i] = regexp.QuoteMeta(literals[i])
	}
	step := regexp.MustCompile("^" + strings.Join(literals, `([\w.-]+)`) + "$")
	entries, _ := r.FS.ReadDir(dir)
	for _, entry := range entries {
		if match := step.FindStringSubmatch(entry.Name()); match != nil && entry.IsDir() {
			captured := slices.Clone(above)
			for i, name := range names {
				captured = append(captured, name, match[i+1])
			}
			all = append(all, r.captures(filepath.Join(dir, entry.Name()), steps[1:], captured)...)
		}
	}
	return all
}

func (r *reading) openAlias(spec recipe.Field, alias, namespace, path string) (place, *recipe.Obstacle) {
	for _, entry := range spec.Items("sources") {
		if entry.Text("alias") == alias && entry.Text("kind") != "ExternalArtifact" {
			return r.open(r.source(entry, namespace), path)
		}
	}
	return place{}, recipe.Unverified(spec.Get("sources"), "its artifact is cut from another artifact", "run kcheck on the folder that it deploys")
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
	if len(origins) != 1 || !origins[0].whole {
		return place{}, recipe.Unverified(artifact.Get("copy"), "its artifact is put together from several places, or from a part of one",
			"run kcheck on those folders")
	}
	// What the path refers to may have been copied from somewhere else.
	r.recipe.Guessed = r.recipe.Guessed || len(copies) > 1
	return r.openAlias(spec, origins[0].alias, namespace, origins[0].from)
}
