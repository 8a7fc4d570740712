// Package helmfile reads the releases of a helmfile, in each of its environments. It
// runs no program.
package helmfile

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/load/gotemplate"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const defaultEnvironment = "default"

// Is reports whether helmfile would read a file without being told to.
func Is(path string) bool {
	name := strings.TrimSuffix(filepath.Base(path), ".gotmpl")
	extension := filepath.Ext(name)
	return (extension == ".yaml" || extension == ".yml") && (name == "helmfile"+extension || filepath.Base(filepath.Dir(path)) == "helmfile.d")
}

// Release is one release in one environment.
type Release struct {
	// Environment is empty for helmfile's default one.
	Environment string
	*recipe.Recipe
	// Read lists the files that it depends on.
	Read []string
}

// Read gives the releases of each environment. A file that cannot be read counts as one release, with an obstacle.
func Read(reader *recipe.Reader, path string) (releases []Release) {
	defined := map[string]bool{}
	inDefault := readFor(reader, path, defaultEnvironment, defined)
	// Where there are others, the default one is seldom meant to be used.
	if len(defined) == 0 || defined[defaultEnvironment] {
		releases = inDefault
	}
	for _, name := range slices.Sorted(maps.Keys(defined)) {
		if name != defaultEnvironment {
			releases = append(releases, readFor(reader, path, name, map[string]bool{})...)
		}
	}
	return releases
}

// run is the work on one helmfile and those that it includes, in one environment.
type run struct {
	*renderer
	environment string
	// defined collects the names of environments.
	defined  map[string]bool
	files    int
	releases []Release
}

// state is what one helmfile says, with its bases.
type state struct {
	path string
	// layers are its documents, of which the later win.
	layers []recipe.Field
	// values are the environment's, and overrides those from the helmfile that includes this one.
	defaults, values, overrides map[string]any
}

func readFor(reader *recipe.Reader, path, environment string, defined map[string]bool) []Release {
	r := &run{renderer: newRenderer(reader), environment: environment, defined: defined}
	r.helmfile(path, nil)
	return r.releases
}

func (r *run) add(made *recipe.Recipe, read []string) {
	release := Release{Recipe: made, Read: read}
	if r.environment != defaultEnvironment {
		release.Environment = r.environment
	}
	r.releases = append(r.releases, release)
}

func (r *run) helmfile(path string, overrides map[string]any) {
	s, start := &state{path: path, overrides: overrides}, len(r.Read)
	obstacle := r.load(s, path)
	read := slices.Clone(r.Read[start:])
	if obstacle != nil {
		r.add(&recipe.Recipe{Ref: object.Ref{Kind: "helmfile", Name: r.Name(path)}, At: line{r.Name(path), 1}, Obstacle: obstacle}, read)
		return
	}
	// helmfile passes over a file that has environments, but not this one.
	if r.environment != defaultEnvironment && len(s.items("environments")) > 0 && !r.defines(s) {
		return
	}
	for _, entry := range s.items("helmfiles") {
		r.include(s, entry)
	}
	for _, entry := range s.items("releases") {
		start := len(r.Read)
		if made := r.release(s, entry); made != nil {
			r.add(made, slices.Concat(read, r.Read[start:]))
		}
	}
}

func (r *run) defines(s *state) bool {
	return slices.ContainsFunc(s.items("environments"), func(entry recipe.Field) bool { return entry.Node.Key == r.environment })
}

func (r *run) include(s *state, entry recipe.Field) {
	named := entry.Get("path").Or(entry)
	overrides, obstacle := r.stateValues(s, entry.Items("values"), false)
	paths := r.glob(filepath.Dir(s.path), named.Text())
	if len(paths) == 0 && !strings.Contains(named.Text(), "*") {
		obstacle = recipe.Unverified(named, "it is not in this repository", "run kcheck where that helmfile is")
	}
	if obstacle != nil {
		name := strings.TrimSuffix(recipe.Label(named.Text(), ""), "@")
		r.add(&recipe.Recipe{Ref: object.Ref{Kind: "helmfile", Name: name}, At: named, Obstacle: obstacle}, []string{s.path})
		return
	}
	for _, path := range paths {
		if !vfs.IsDir(r.FS, path) {
			r.helmfile(path, overrides)
			continue
		}
		for _, inner := range slices.Concat(r.glob(path, "helmfile.y*"), r.glob(path, "helmfile.d/*")) {
			if Is(inner) {
				r.helmfile(inner, overrides)
			}
		}
	}
}

// glob gives the files and folders of the repository that a pattern matches.
func (r *run) glob(dir, pattern string) []string {
	if filepath.IsAbs(pattern) || strings.Contains(pattern, "://") {
		return nil
	}
	level := []string{dir}
	for step := range strings.SplitSeq(filepath.ToSlash(pattern), "/") {
		var next []string
		for _, parent := range level {
			if !strings.ContainsAny(step, "*?[") {
				next = append(next, filepath.Join(parent, step))
				continue
			}
			entries, _ := r.FS.ReadDir(parent)
			for _, entry := range entries {
				if matches, _ := filepath.Match(step, entry.Name()); matches {
					next = append(next, filepath.Join(parent, entry.Name()))
				}
			}
		}
		level = next
	}
	return slices.DeleteFunc(level, func(path string) bool { return !r.Exists(path) || inRepository(r.Reader, dir, path) == "" })
}

// line is a place in a file, for every path.
type line struct {
	file   string
	number int
}

// Locate implements object.Source.
func (l line) Locate(object.Path) object.Position {
	return object.Position{File: l.file, Line: l.number, Column: 1}
}

var environmentsBlock = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^environments:.*\n(?:(?:[ #].*)?\n)*`) })

// load adds a file's documents to a state. Each may use the values that those before it bring.
func (r *run) load(s *state, path string) *recipe.Obstacle {
	const mostFiles = 2000
	if r.files++; r.files > mostFiles {
		return recipe.Unverified(line{r.Name(path), 1}, "it includes itself, or more than the limit of 2,000 files", "end the loop")
	}
	data, err := r.ReadFile(path)
	if err != nil {
		return recipe.Unverified(nil, r.Name(path)+" cannot be read", "make it a file that kcheck may read")
	}
	text, before := manifest.Text(data), 0
	lines := strings.Split(text, "\n")
	for part := range strings.SplitSeq(text, "\n---\n") {
		// Before version 1, helmfile let a document use the environments that it defines itself.
		if block := environmentsBlock().FindString(part + "\n"); block != "" && strings.Contains(part, "{{") {
			if early, obstacle := r.document(s, path, block, lines, before); obstacle == nil {
				_ = r.takeValues(s, early) // The whole document comes next, and reports it.
			}
		}
		layer, obstacle := r.document(s, path, part, lines, before)
		if obstacle == nil {
			obstacle = r.addLayer(s, layer)
		}
		if obstacle != nil {
			return obstacle
		}
		before += strings.Count(part, "\n") + 2
	}
	return nil
}

// document reads one part of a file. Version 1 runs only .gotmpl files as templates, and
// earlier versions ran all, so another file is run if it can be.
func (r *run) document(s *state, path, part string, lines []string, before int) (recipe.Field, *recipe.Obstacle) {
	output, err := r.render(part, filepath.Dir(s.path), r.data(s))
	if err != nil && filepath.Ext(path) != ".gotmpl" {
		if field, obstacle := r.parse(path, part, part, lines, before); obstacle == nil {
			return field, nil
		}
	}
	if err != nil {
		return recipe.Field{}, r.failed(path, before, err)
	}
	return r.parse(path, part, output, lines, before)
}

func (r *run) failed(path string, before int, err error) *recipe.Obstacle {
	at := line{r.Name(path), before + 1}
	if failure, ok := errors.AsType[*gotemplate.Error](err); ok && failure.Line > 0 {
		at.number = before + failure.Line
	}
	return recipe.Unverified(at, "a template fails: "+err.Error(), "pass the variables that it needs with --var, or "+pipeHelp)
}

func (r *run) parse(path, written, output string, lines []string, before int) (recipe.Field, *recipe.Obstacle) {
	padding := ""
	if output == written {
		padding = strings.Repeat("\n", before)
	}
	for _, document := range manifest.Documents(r.Name(path), []byte(padding+output+"\n")) {
		if _, broken := document.Fault(); broken {
			return recipe.Field{}, recipe.Unverified(line{r.Name(path), before + 1}, r.Name(path)+" gives no valid YAML", "see what helmfile build says of it")
		}
		if document.Value().Is(yamltree.Null) {
			continue
		}
		if output == written {
			return recipe.InDocument(document), nil
		}
		return recipe.Parse(recipe.InDocument(document).JSON(), &templated{output: document, file: r.Name(path), lines: lines, before: before}), nil
	}
	return recipe.Field{}, nil
}

func (r *run) addLayer(s *state, layer recipe.Field) *recipe.Obstacle {
	for _, base := range layer.Items("bases") {
		paths := r.glob(filepath.Dir(s.path), base.Text())
		if len(paths) == 0 {
			return recipe.Unverified(base, "one of its bases is not in this repository", "pipe the output of helmfile template to kcheck -")
		}
		if obstacle := r.load(s, paths[0]); obstacle != nil {
			return obstacle
		}
	}
	s.layers = append(s.layers, layer)
	return r.takeValues(s, layer)
}

func (r *run) takeValues(s *state, layer recipe.Field) *recipe.Obstacle {
	for _, entry := range layer.Items("environments") {
		r.defined[entry.Node.Key] = true
	}
	environment := layer.Get("environments", r.environment)
	defaults, obstacle := r.stateValues(s, layer.Items("values"), false)
	s.defaults = merged(s.defaults, defaults)
	values, unusable := r.stateValues(s, environment.Items("values"), lenient(environment))
	s.values = merged(s.values, values)
	for _, secret := range environment.Items("secrets") {
		r.guessed = true
		for _, path := range r.glob(filepath.Dir(s.path), secret.Text()) {
			text, _ := r.ReadFile(path)
			s.values = merged(s.values, recipe.Parse(recipe.Masked(text), nil).Node.Map())
		}
	}
	return cmp.Or(obstacle, unusable)
}

func lenient(settings recipe.Field) bool {
	return settings.Has("missingFileHandler") && settings.Text("missingFileHandler") != "Error"
}

// stateValues merges a list of mappings and files.
func (r *run) stateValues(s *state, entries []recipe.Field, optional bool) (values map[string]any, obstacle *recipe.Obstacle) {
	for _, entry := range entries {
		if entry.Node.Is(yamltree.Mapping) {
			values = merged(values, entry.Node.Map())
			continue
		}
		data := r.data(&state{defaults: s.defaults, values: merged(s.values, values), overrides: s.overrides, layers: s.layers})
		layers, obstacle := r.valuesFiles(s, entry, entry.Text(), optional, data)
		if obstacle != nil {
			return nil, obstacle
		}
		for _, layer := range layers {
			values = merged(values, recipe.Parse(layer.Text, nil).Node.Map())
		}
	}
	return values, nil
}

func merged(below, above map[string]any) map[string]any {
	all := map[string]any{}
	maps.Copy(all, below)
	for key, value := range above {
		if inner, ok := value.(map[string]any); ok {
			own, _ := all[key].(map[string]any)
			value = merged(own, inner)
		}
		all[key] = value
	}
	return all
}

// data is what a template sees.
func (r *run) data(s *state) map[string]any {
	values, context := merged(merged(s.defaults, s.values), s.overrides), s.get("environments", r.environment, "kubeContext").Text()
	return map[string]any{
		"Values": values, "StateValues": values, "Namespace": s.get("namespace").Text(), "KubeContext": context,
		"Environment": map[string]any{"Name": r.environment, "Values": values, "KubeContext": context},
	}
}

func (s *state) get(keys ...string) recipe.Field {
	var found recipe.Field
	for _, layer := range s.layers {
		found = layer.Get(keys...).Or(found)
	}
	return found
}

func (s *state) items(key string) (all []recipe.Field) {
	for _, layer := range s.layers {
		all = append(all, layer.Items(key)...)
	}
	return all
}
