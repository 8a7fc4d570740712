package argo

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/gobwas/glob"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
)

func (e *expansion) git(generator recipe.Field) (all []parameters) {
	patterns := slices.Concat(generator.Items("directories"), generator.Items("files"))
	if len(patterns) == 0 {
		return nil
	}
	tree, obstacle := open(e.Reader, generator.Get("repoURL"), generator.Get("revision"), patterns[0].Text("path"))
	if obstacle != nil {
		obstacle.At = generator.Get("repoURL")
		e.note(obstacle)
		return nil
	}
	if len(generator.Items("directories")) > 0 {
		all = e.directories(tree, generator)
	} else {
		all = e.files(tree, generator)
	}
	if len(all) == 0 && !tree.Whole {
		e.cannot(patterns[0].Get("path"), "its git generator matches nothing in this checkout", "run kcheck on the revision that it deploys")
	}
	for i := range all {
		all[i] = e.withValues(all[i], generator)
	}
	return all
}

// chosen gives, in order, the candidates that some pattern includes and none excludes.
func chosen(patterns []recipe.Field, candidates func(pattern string) []string, matcher func(pattern string) func(string) bool) []string {
	found := map[string]bool{}
	for _, exclude := range []bool{false, true} {
		for _, entry := range patterns {
			pattern := strings.TrimPrefix(entry.Text("path"), "./")
			if entry.True("exclude") != exclude {
				continue
			}
			matches := matcher(pattern)
			if exclude {
				maps.DeleteFunc(found, func(name string, _ bool) bool { return matches(name) })
				continue
			}
			for _, name := range candidates(pattern) {
				if matches(name) {
					found[name] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func (e *expansion) directories(tree recipe.Tree, generator recipe.Field) (all []parameters) {
	// A pattern matches step by step, so only the folders on its way are read.
	candidates := func(pattern string) []string {
		level := []string{"."}
		for step := range strings.SplitSeq(pattern, "/") {
			var next []string
			for _, dir := range level {
				e.Read = append(e.Read, tree.Join(dir))
				entries, _ := e.FS.ReadDir(tree.Join(dir))
				for _, entry := range entries {
					if matches, _ := path.Match(step, entry.Name()); matches && entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
						next = append(next, path.Join(dir, entry.Name()))
					}
				}
			}
			level = next
		}
		return level
	}
	matcher := func(pattern string) func(string) bool {
		return func(name string) bool {
			matches, _ := path.Match(pattern, name)
			return matches
		}
	}
	for _, dir := range chosen(generator.Items("directories"), candidates, matcher) {
		// Git holds no empty folder.
		if entries, _ := e.FS.ReadDir(tree.Join(dir)); len(entries) > 0 {
			all = append(all, parameters{values: e.pathParameters(dir, "", generator.Text("pathParamPrefix"))})
		}
	}
	return all
}

func (e *expansion) files(tree recipe.Tree, generator recipe.Field) (all []parameters) {
	candidates := func(pattern string) (names []string) {
		base, _ := doublestar.SplitPattern(pattern)
		for _, file := range filesIn(e.Reader, tree.Join(base), strings.ContainsAny(pattern, "*?[")) {
			name, _ := filepath.Rel(tree.Top, file)
			names = append(names, filepath.ToSlash(name))
		}
		return names
	}
	// By default Argo CD asks git ls-files, to which a "*" also matches a slash.
	matcher := func(pattern string) func(string) bool {
		compiled, err := glob.Compile(strings.NewReplacer("{", `\{`, "}", `\}`).Replace(pattern))
		return func(name string) bool { return err == nil && compiled.Match(name) }
	}
	for _, name := range chosen(generator.Items("files"), candidates, matcher) {
		text, _ := e.ReadFile(tree.Join(name))
		content := recipe.Parse([]byte("{}"), recipe.Whole{Of: generator})
		for _, document := range slices.Backward(manifest.Documents(e.Name(tree.Join(name)), text)) {
			if !document.Value().Is(yamltree.Null) {
				if content = recipe.InDocument(document); tree.Declared != nil {
					content = recipe.Parse(content.JSON(), recipe.Whole{Of: tree.Declared})
				}
			}
		}
		elements := []recipe.Field{content}
		if content.Node.Is(yamltree.Sequence) {
			elements = content.Items()
		}
		for _, element := range elements {
			values := e.inDialect(element.Node.Map())
			maps.Copy(values, e.pathParameters(path.Dir(name), path.Base(name), generator.Text("pathParamPrefix")))
			all = append(all, parameters{values: values, origins: []recipe.Field{element}, files: []string{tree.Join(name)}})
		}
	}
	return all
}

func (e *expansion) pathParameters(dir, file, prefix string) map[string]any {
	about := map[string]any{"basename": path.Base(dir), "basenameNormalized": normalize(path.Base(dir))}
	if file != "" {
		about["filename"], about["filenameNormalized"] = file, normalize(file)
	}
	values := map[string]any{"path": about}
	if prefix != "" {
		values, prefix = map[string]any{prefix: values}, prefix+"."
	}
	if e.engine != nil {
		about["path"], about["segments"] = dir, strings.Split(dir, "/")
		return values
	}
	values = e.inDialect(values)
	values[prefix+"path"] = dir
	for i, step := range strings.Split(dir, "/") {
		values[fmt.Sprintf("%spath[%d]", prefix, i)] = step
	}
	return values
}
