package helmfile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const pipeHelp = "pipe the output of helmfile template to kcheck -"

// release is one entry of releases, with the templates that it inherits.
type release struct {
	*run
	state *state
	// layers has the templates first. The first to set a field wins, and lists are joined.
	layers []inherited
	data   map[string]any
	recipe *recipe.Recipe
	// failure is the first template that failed.
	failure *recipe.Obstacle
}

type inherited struct {
	recipe.Field
	except []string
}

func (s *state) inherit(entry recipe.Field, except []string, depth int) (layers []inherited) {
	const deepest = 8
	parents := entry.Items("inherit")
	if single := entry.Get("inherit"); single.Node.Is(yamltree.Mapping) {
		parents = []recipe.Field{single}
	}
	if depth == 0 {
		defaults := s.get("defaultInherit")
		for _, name := range append(defaults.Texts(), defaults.Text()) {
			if name != "" && !slices.ContainsFunc(parents, func(parent recipe.Field) bool { return parent.Text("template") == name }) {
				layers = append(layers, s.inherit(s.get("templates", name), nil, 1)...)
			}
		}
	}
	for _, parent := range parents[:min(len(parents), deepest)] {
		if depth < deepest && len(layers) < deepest*deepest {
			layers = append(layers, s.inherit(s.get("templates", parent.Text("template")), slices.Concat(except, parent.Texts("except")), depth+1)...)
		}
	}
	return append(layers, inherited{entry, except})
}

func (r *release) get(key string) (found recipe.Field) {
	for _, layer := range slices.Backward(r.layers) {
		found = layer.Get(key).Or(found)
	}
	return found
}

func (r *release) items(keys ...string) (all []recipe.Field) {
	for _, key := range keys {
		for _, layer := range r.layers {
			if !slices.Contains(layer.except, key) {
				all = append(all, layer.Items(key)...)
			}
		}
	}
	return all
}

// setting falls back on helmDefaults.
func (r *release) setting(key string) recipe.Field {
	return r.get(key).Or(r.state.get("helmDefaults", key))
}

// text gives a field that may itself be a template about the release.
func (r *release) text(field recipe.Field) string {
	text, err := r.render(field.Text(), filepath.Dir(r.state.path), r.data)
	if err != nil {
		r.failure = cmp.Or(r.failure, recipe.Unverified(field, "a template fails: "+err.Error(), pipeHelp))
	}
	return text
}

// release gives nil for one that is not installed in this environment.
func (r *run) release(s *state, entry recipe.Field) *recipe.Recipe {
	defer func(blind bool) { r.blind = blind }(r.blind)
	e := &release{run: r, state: s, layers: s.inherit(entry, nil, 0), data: r.data(s)}
	about := e.describe()
	if !e.installed() {
		return nil
	}
	name, namespace := about["Name"], about["Namespace"]
	e.recipe = &recipe.Recipe{
		Ref: object.Ref{Kind: "release", Namespace: namespace, Name: name}, At: e.get("chart").Or(entry), Namespace: namespace,
		Cluster: e.get("kubeContext").Text(), Waits: e.setting("wait").True() || e.setting("atomic").True(),
	}
	for _, need := range e.items("needs") {
		steps := strings.Split(namespace+"/"+e.text(need), "/")
		e.recipe.After = append(e.recipe.After, object.Ref{Kind: "release", Namespace: steps[len(steps)-2], Name: steps[len(steps)-1]})
	}
	if namespace != "" && e.setting("createNamespace").Text() != "false" {
		e.recipe.Implied = append(e.recipe.Implied, fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, namespace))
	}
	part, obstacle := e.part(about)
	if e.recipe.Obstacle = cmp.Or(e.failure, obstacle); e.recipe.Obstacle == nil {
		e.recipe.Parts = []recipe.Part{part}
	}
	e.noteUnseen()
	return e.recipe
}

// describe works out the fields that templates know as .Release, which may use each other.
func (r *release) describe() map[string]string {
	const rounds = 4
	labels := r.state.get("commonLabels").TextMap()
	for _, label := range r.items("labels") {
		labels[label.Node.Key] = label.Text()
	}
	fields := map[string]recipe.Field{
		"Name": r.get("name"), "Namespace": r.state.get("namespace").Or(r.get("namespace")), "Chart": r.get("chart").Or(r.get("directory")),
		"ChartVersion": r.get("version"), "KubeContext": r.setting("kubeContext"),
	}
	about, seen := map[string]string{}, map[string]any{"Labels": labels}
	for key, field := range fields {
		seen[key] = field.Text()
	}
	r.data["Release"], r.data["Chart"] = seen, r.state.get("chart").Text()
	for range rounds {
		for key, field := range fields {
			about[key] = r.text(field)
			seen[key] = about[key]
		}
	}
	return about
}

func (r *release) installed() bool {
	if strings.TrimSpace(r.text(r.get("installedTemplate").Or(r.get("installed")))) == "false" {
		return false
	}
	condition := r.text(r.get("conditionTemplate").Or(r.get("condition")))
	enabled, _ := get(condition, false, r.data["Values"])
	return condition == "" || condition == "true" || enabled == true
}

func (r *release) noteUnseen() {
	r.recipe.Guessed = r.recipe.Guessed || r.guessed || r.setting("reuseValues").True()
	unseen := func(at object.Source, reason string) {
		r.recipe.Unseen = append(r.recipe.Unseen, *recipe.Unverified(at, reason, pipeHelp))
	}
	if r.blind {
		unseen(nil, "it takes values from a program or a vault, which kcheck does not ask")
	}
	if renderer := r.setting("postRenderer"); renderer.Has() {
		unseen(renderer, "it has a post-renderer, and kcheck runs no program")
	}
	for _, key := range []string{"transformers", "dependencies"} {
		if items := r.items(key); len(items) > 0 {
			unseen(items[0], "kcheck does not apply its "+key)
		}
	}
	if secrets := r.items("secrets"); len(secrets) > 0 {
		unseen(secrets[0], "some of its values are encrypted")
	}
}

func (r *release) part(about map[string]string) (recipe.Part, *recipe.Obstacle) {
	named, dir := r.get("chart").Or(r.get("directory")), filepath.Dir(r.state.path)
	chart := &recipe.Chart{
		Release: about["Name"], SkipSchema: r.setting("skipSchemaValidation").True(), SkipCRDs: r.setting("skipCRDs").True(),
		KubeVersion: r.get("kubeVersion").Or(r.state.get("kubeVersion")).Text(), MoreAPIVersions: r.get("apiVersions").Or(r.state.get("apiVersions")).Texts(),
	}
	part := recipe.Part{Tree: recipe.Tree{Top: dir}, Chart: chart}
	var obstacle *recipe.Obstacle
	switch path := inRepository(r.Reader, dir, about["Chart"]); {
	case about["Chart"] == "":
		return part, recipe.Unverified(nil, "it names no chart", "see what helmfile build says of it")
	case path != "" && r.IsChart(path):
		part.Path = path
	case path != "" && r.HasKustomization(path):
		return recipe.Part{Tree: part.Tree, Path: path, Kustomize: &recipe.Kustomize{}}, r.plainOnly()
	case path != "" && vfs.IsDir(r.FS, path):
		return recipe.Part{Tree: part.Tree, Path: path, Files: slices.Concat(r.glob(path, "*.y*ml"), r.glob(path, "*/*.y*ml"))}, r.plainOnly()
	case strings.HasPrefix(about["Chart"], "."):
		return part, r.Missing(recipe.Tree{Top: dir, Whole: path != "" && len(r.items("hooks"))+len(r.state.items("hooks")) == 0},
			"chart", cmp.Or(path, dir), named)
	default:
		chart.Remote, obstacle = r.remote(named, about["Chart"], about["ChartVersion"])
	}
	values, unusable := r.values()
	chart.Values, chart.PostRenderers = values, r.patches()
	return part, cmp.Or(obstacle, unusable)
}

func (r *release) plainOnly() *recipe.Obstacle {
	if changes := r.items("values", "jsonPatches", "strategicMergePatches"); len(changes) > 0 {
		return recipe.Unverified(changes[0], "kcheck does not apply values or patches to a folder that is no chart", pipeHelp)
	}
	return nil
}

func (r *release) remote(named recipe.Field, name, version string) (*recipe.RemoteChart, *recipe.Obstacle) {
	alias, rest, _ := strings.Cut(name, "/")
	chart := remote.Chart{Repository: r.Fetcher.Alias(alias), Name: rest, Version: version}
	for _, repository := range r.state.items("repositories") {
		if repository.Text("name") != alias {
			continue
		}
		if chart.Repository = repository.Text("url"); repository.True("oci") {
			chart.Repository = "oci://" + strings.TrimPrefix(chart.Repository, "oci://")
		}
		if login := (remote.Login{Username: repository.Text("username"), Password: repository.Text("password")}); !strings.Contains(login.Password, "${") {
			chart.Login = login
		}
	}
	if slash := strings.LastIndexByte(name, '/'); alias == "oci:" {
		chart.Repository, chart.Name = name[:slash], name[slash+1:]
	}
	if chart.Repository == "" {
		return nil, recipe.Unverified(named, "its chart is in no repository that the helmfile or Helm's configuration lists",
			"list the repository, or "+pipeHelp)
	}
	if chart.Version = cmp.Or(r.locked(chart), version); chart.Version == "" && r.setting("devel").True() {
		chart.Version = ">0.0.0-0"
	}
	return &recipe.RemoteChart{Chart: chart, Name: named, Version: r.get("version").Or(named)}, nil
}

// locked gives the version that "helmfile deps" has picked for a range, or "".
func (r *release) locked(chart remote.Chart) string {
	name := strings.TrimSuffix(filepath.Base(r.state.path), ".gotmpl")
	path := inRepository(r.Reader, filepath.Dir(r.state.path), cmp.Or(r.state.get("lockFilePath").Text(), strings.TrimSuffix(name, filepath.Ext(name))+".lock"))
	if !r.Exists(path) {
		return ""
	}
	text, _ := r.ReadFile(path)
	for _, entry := range recipe.Parse(text, nil).Items("dependencies") {
		if entry.Text("name") == chart.Name && remote.Satisfies(entry.Text("version"), chart.Version) {
			return entry.Text("version")
		}
	}
	return ""
}

func (r *release) values() (layers []recipe.Values, obstacle *recipe.Obstacle) {
	optional := slices.ContainsFunc(r.layers, func(layer inherited) bool { return lenient(layer.Field) }) || slices.ContainsFunc(r.state.layers, lenient)
	templates, dir := r.items("valuesTemplate"), filepath.Dir(r.state.path)
	for i, entry := range append(templates, r.items("values")...) {
		more := r.Inline(entry)
		switch {
		case entry.Node.Is(yamltree.String):
			more, obstacle = r.valuesFiles(r.state, entry, filepath.Join(r.get("valuesPathPrefix").Text(), r.text(entry)), optional, r.data)
		case i < len(templates) && len(more) > 0:
			more[0].Text = r.fill(entry)
		}
		if layers = append(layers, more...); obstacle != nil {
			return nil, obstacle
		}
	}
	for _, entry := range r.items("secrets") {
		for _, path := range r.glob(dir, r.text(entry)) {
			text, _ := r.ReadFile(path)
			layer := recipe.Values{}
			layer.Text, layer.Source = recipe.Masked(text), recipe.Whole{Of: entry}
			layers = append(layers, layer)
		}
	}
	settings, obstacle := r.settings(dir)
	return append(layers, settings...), obstacle
}

// fill runs each text of a mapping as a template, and gives JSON.
func (r *release) fill(field recipe.Field) []byte {
	var copyOf func(field recipe.Field) yamltree.Node
	copyOf = func(field recipe.Field) yamltree.Node {
		node := *field.Node
		if node.Items = nil; node.Kind == yamltree.String {
			node.Value = r.text(field)
		}
		for _, item := range field.Items() {
			node.Items = append(node.Items, copyOf(item))
		}
		return node
	}
	filled := copyOf(field)
	return filled.AppendJSON(nil)
}

func (r *release) settings(dir string) (layers []recipe.Values, obstacle *recipe.Obstacle) {
	templates, plain := len(r.items("setTemplate")), len(r.items("setTemplate", "set"))
	for i, entry := range r.items("setTemplate", "set", "setString") {
		text := func(field recipe.Field) string {
			if i < templates {
				return r.text(field)
			}
			return field.Text()
		}
		name, value := text(entry.Get("name")), text(entry.Get("value"))
		layer := recipe.Setting(name, recipe.Literal.Replace(value), entry.Get("value"))
		switch {
		case value != "":
			layer.AsString = i >= plain
		case entry.Has("file"):
			content, err := r.ReadFile(inRepository(r.Reader, dir, text(entry.Get("file"))))
			if err != nil {
				return nil, recipe.Unverified(entry.Get("file"), "it sets a value from a file that is not in this repository", pipeHelp)
			}
			layer = recipe.TextSetting(name, string(content), entry.Get("file"))
		case entry.Has("values"):
			var items []string
			for _, item := range entry.Items("values") {
				items = append(items, recipe.Literal.Replace(text(item)))
			}
			layer = recipe.Setting(name, "{"+strings.Join(items, ",")+"}", entry.Get("values"))
		default:
			continue
		}
		layers = append(layers, layer)
	}
	return layers, nil
}

// valuesFiles reads the files that a pattern matches, and runs those that are templates.
func (r *run) valuesFiles(s *state, at recipe.Field, pattern string, optional bool, data map[string]any) (layers []recipe.Values, obstacle *recipe.Obstacle) {
	dir := filepath.Dir(s.path)
	paths, path := r.glob(dir, pattern), inRepository(r.Reader, dir, pattern)
	switch {
	case strings.Contains(at.Text(), "://"), strings.HasSuffix(pattern, ".hcl"), path == "" && !optional:
		return nil, recipe.Unverified(at, "it takes values that are not YAML in this repository", pipeHelp)
	case len(paths) == 0 && !optional:
		return nil, r.Missing(recipe.Tree{Top: dir, Whole: !r.guessed && !r.Ignored(path)}, "values file", path, at)
	}
	for _, path := range paths {
		text, _ := r.ReadFile(path)
		var layer recipe.Values
		if layer.Text, layer.File = text, r.Name(path); filepath.Ext(path) == ".gotmpl" {
			written := manifest.Text(text)
			output, err := r.render(written, filepath.Dir(path), data)
			if err != nil {
				return nil, r.failed(path, 0, err)
			}
			layer.Text = []byte(output)
			if layer.Source, obstacle = r.parse(path, written, output, strings.Split(written, "\n"), 0); obstacle != nil {
				return nil, obstacle
			}
		}
		layers = append(layers, layer)
	}
	return layers, nil
}

// patches are what helmfile has kustomize do to the rendered chart.
func (r *release) patches() (all []recipe.Kustomize) {
	for _, entry := range r.items("jsonPatches", "strategicMergePatches") {
		written := entry
		if entry.Node.Is(yamltree.String) {
			files, obstacle := r.valuesFiles(r.state, entry, r.text(entry), false, r.data)
			if r.failure = cmp.Or(r.failure, obstacle); len(files) == 0 {
				continue
			}
			written = recipe.Parse(files[0].Text, nil)
		}
		patch := types.Patch{Patch: string(written.JSON())}
		if written.Has("target") {
			patch = recipe.Patches(recipe.Parse(fmt.Appendf(nil, `[{"target":%s}]`, written.Get("target").JSON()), nil))[0]
			patch.Patch = string(written.Get("patch").JSON())
		}
		all = append(all, recipe.Kustomize{Fields: entry, Amend: func(k *types.Kustomization) { k.Patches = append(k.Patches, patch) }})
	}
	return all
}
