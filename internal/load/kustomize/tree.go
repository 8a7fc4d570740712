// Package kustomize builds kustomizations, and traces the fields of the result
// back to the lines that set them.
package kustomize

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// FileNames are the names that make a folder a kustomization.
var FileNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// Kustomization is one folder's kustomization file. All paths are absolute.
type Kustomization struct {
	Dir, File string
	// Component means that it cannot be built by itself.
	Component bool
	// Includes holds its bases and components, and IncludedBy the reverse.
	Includes, IncludedBy []*Kustomization

	document *manifest.Document
	fields   *yamltree.Node
	source   object.Source
	// generated is the text of one that is in no file.
	generated []byte
	fs        vfs.FS
	uses      []use
	// plugin is where it first asks for a program to be run.
	plugin object.Path
}

// use is a mention of a file, a folder or a URL.
type use struct {
	field   object.Path
	written string
	// path is empty for a URL.
	path string
}

func (u use) isResource() bool { return u.field.Within("resources") || u.field.Within("bases") }

// Tree holds the kustomizations that have been loaded, and reads each file once.
// Its methods are safe for concurrent use, but IncludedBy and Roots change with each Load.
type Tree struct {
	name func(path string) string
	fs   vfs.FS

	mutex  sync.Mutex
	byDir  map[string]*Kustomization
	owners map[string][]*Kustomization

	files     memo.Map[string, *file]
	entries   memo.Map[string, entry]
	realPaths memo.Map[string, string]
	layers    memo.Map[*Kustomization, layer]
}

// NewTree makes a tree whose positions call an absolute path by name(path).
func NewTree(name func(path string) string, files vfs.FS) *Tree {
	return &Tree{name: name, fs: files, byDir: map[string]*Kustomization{}, owners: map[string][]*Kustomization{}}
}

// Load reads the kustomization in a folder and all that it includes. It gives
// nil if there is none.
func (t *Tree) Load(dir string) *Kustomization {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.load(dir)
}

// Generate makes a kustomization in memory, as Flux does for a folder that has
// none. Its resources are named from dir, and at stands for all of its lines.
func (t *Tree) Generate(dir string, resources []string, at object.Source) *Kustomization {
	text, _ := json.Marshal(map[string][]string{"resources": append([]string{}, resources...)}) // Strings always encode.
	k := &Kustomization{Dir: dir, File: filepath.Join(dir, FileNames[0]), generated: text, document: manifest.Documents("", text)[0], source: wholly{at}}
	k.fields, k.fs = k.document.Value(), t.fs
	k.findUses()
	for _, used := range k.uses {
		if included := t.Load(used.path); included != nil {
			k.Includes = append(k.Includes, included)
		}
	}
	return k
}

// wholly gives one place for every path.
type wholly struct{ object.Source }

func (w wholly) Locate(object.Path) object.Position { return w.Source.Locate("") }

func (t *Tree) load(dir string) *Kustomization {
	if k, known := t.byDir[dir]; known {
		return k
	}
	k := t.open(dir)
	if t.byDir[dir] = k; k == nil {
		return nil
	}
	t.owners[k.File] = append(t.owners[k.File], k)
	k.findUses()
	// Reading a transformer's configuration may add uses.
	for i := 0; i < len(k.uses); i++ {
		used := k.uses[i]
		if used.path == "" {
			continue
		}
		files := []string{used.path}
		if vfs.IsDir(t.fs, used.path) {
			files = t.include(k, used.path)
		} else {
			t.owners[used.path] = append(t.owners[used.path], k)
		}
		if slices.Contains(pluginFields, used.field.Steps()[0]) && len(used.field.Steps()) == 2 {
			for _, file := range files {
				k.configure(used.field, t.documents(file))
			}
		}
	}
	return k
}

// include gives the resource files of the included folder.
func (t *Tree) include(k *Kustomization, dir string) (files []string) {
	included := t.load(dir)
	if included == nil {
		return nil
	}
	k.Includes, included.IncludedBy = append(k.Includes, included), append(included.IncludedBy, k)
	for _, below := range included.Closure() {
		for _, used := range below.uses {
			if used.isResource() {
				files = append(files, used.path)
			}
		}
	}
	return files
}

func (t *Tree) open(dir string) *Kustomization {
	for _, name := range FileNames {
		file := filepath.Join(dir, name)
		if info, err := t.fs.Stat(file); err != nil || info.IsDir() {
			continue
		}
		documents := t.documents(file)
		if len(documents) == 0 {
			return nil
		}
		first := max(0, slices.IndexFunc(documents, func(d *manifest.Document) bool { return !d.Value().Is(yamltree.Null) }))
		root := documents[first].Value()
		if strings.Contains(root.Text("apiVersion"), "fluxcd.io") {
			return nil // Flux has a custom resource of the same name.
		}
		document := documents[first]
		return &Kustomization{Dir: dir, File: file, Component: root.Text("kind") == "Component", document: document, fields: root, source: document, fs: t.fs}
	}
	return nil
}

// Knows reports whether a folder's kustomization has been loaded.
func (t *Tree) Knows(dir string) bool { return t.loaded(dir) != nil }

func (t *Tree) loaded(dir string) *Kustomization {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.byDir[dir]
}

// CommentsOut reports whether the kustomization beside a file lists it only in
// a comment.
func (t *Tree) CommentsOut(path string) bool {
	k := t.loaded(filepath.Dir(path))
	if k == nil {
		return false
	}
	for line := range strings.Lines(k.document.Text()) {
		words := strings.Fields(strings.ReplaceAll(line, "#", "# "))
		if len(words) > 2 && words[0] == "#" && words[1] == "-" && filepath.Clean(words[2]) == filepath.Base(path) {
			return true
		}
	}
	return false
}

// Owners gives the loaded kustomizations that name a file, or are that file.
func (t *Tree) Owners(path string) []*Kustomization {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return slices.Clip(t.owners[path])
}

// Closure gives k and all that it includes, outermost first.
func (k *Kustomization) Closure() []*Kustomization {
	return reach(k, func(k *Kustomization) []*Kustomization { return k.Includes })
}

// Roots gives the loaded kustomizations that lead to k and that no other
// includes. It may give k.
func (k *Kustomization) Roots() []*Kustomization {
	above := reach(k, func(k *Kustomization) []*Kustomization { return k.IncludedBy })
	if roots := slices.DeleteFunc(above, func(k *Kustomization) bool { return len(k.IncludedBy) > 0 }); len(roots) > 0 {
		return roots
	}
	return []*Kustomization{k} // A cycle, which building reports.
}

func reach(start *Kustomization, next func(*Kustomization) []*Kustomization) []*Kustomization {
	found, seen := []*Kustomization{start}, map[*Kustomization]bool{start: true}
	for i := 0; i < len(found); i++ {
		for _, k := range next(found[i]) {
			if !seen[k] {
				found, seen[k] = append(found, k), true
			}
		}
	}
	return found
}

// Files gives every file that building k reads.
func (k *Kustomization) Files() []string {
	var files []string
	for _, included := range k.Closure() {
		if included.generated == nil {
			files = append(files, included.File)
		}
		for _, used := range included.uses {
			if used.path != "" && !slices.ContainsFunc(included.Includes, func(k *Kustomization) bool { return k.Dir == used.path }) {
				files = append(files, used.path)
			}
		}
	}
	return files
}

// ChartPaths gives the folders of the charts that building k may render, and their values files.
func (k *Kustomization) ChartPaths() (charts, values []string) {
	for _, included := range k.Closure() {
		home := filepath.Join(included.Dir, cmp.Or(included.fields.Text("helmGlobals", "chartHome"), "charts"))
		for _, entry := range included.fields.Children("helmCharts") {
			name := entry.Text("name")
			charts = append(charts, filepath.Join(home, name), filepath.Join(home, name+"-"+entry.Text("version"), name))
			for _, file := range append(slices.Clip(entry.Children("additionalValuesFiles")), entry.Get("valuesFile")) {
				if file != nil && file.Value != "" {
					values = append(values, filepath.Join(included.Dir, file.Value))
				}
			}
		}
	}
	return charts, values
}

var pluginFields = []string{"generators", "transformers", "validators"}

func (k *Kustomization) findUses() {
	root := k.fields
	for _, name := range append([]string{"resources", "bases", "components", "crds", "configurations", "patchesStrategicMerge"}, pluginFields...) {
		for i, item := range root.Children(name) {
			if field := object.Path(name).Index(i); !isInline(item.Value) {
				k.addUse(field, item.Value)
			} else if slices.Contains(pluginFields, name) {
				k.configure(field, manifest.Documents("", []byte(item.Value)))
			}
		}
	}
	for _, name := range []string{"patches", "patchesJson6902", "replacements", "configMapGenerator", "secretGenerator"} {
		for i, item := range root.Children(name) {
			k.addFilesOf(object.Path(name).Index(i), item)
		}
	}
	k.addFilesOf("openapi", root.Get("openapi"))
	if len(root.Children("helmChartInflationGenerator")) > 0 {
		k.plugin = "helmChartInflationGenerator"
	}
}

func isInline(text string) bool {
	return strings.Contains(text, "\n") || strings.Contains(text, ": ") || strings.HasPrefix(text, "{")
}

// addFilesOf notes the files that a patch, generator or transformer names.
func (k *Kustomization) addFilesOf(field object.Path, node *yamltree.Node) {
	for _, name := range []string{"path", "env", "targetFilePath"} {
		k.addUse(field.Child(name), node.Text(name))
	}
	for _, name := range []string{"paths", "files", "envs"} {
		for i, item := range node.Children(name) {
			written := item.Value
			if _, file, keyed := strings.Cut(written, "="); keyed && name == "files" {
				written = file
			}
			if !isInline(written) {
				k.addUse(field.Child(name).Index(i), written)
			}
		}
	}
}

// configure reads the configuration of generators or transformers.
func (k *Kustomization) configure(field object.Path, documents []*manifest.Document) {
	for _, document := range documents {
		root := document.Value()
		if version := root.Text("apiVersion"); version != "builtin" && version != "" || root.Text("kind") == "HelmChartInflationGenerator" {
			k.plugin = field
		}
		k.addFilesOf(field, root)
		for _, replacement := range root.Children("replacements") {
			k.addFilesOf(field, replacement)
		}
	}
}

// What kustomize takes for a URL or a Git repository.
var remotePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:git::|[a-z][a-z0-9+.-]*://|https?:|[a-z][a-z0-9-]*@|github\.com[/:])`)
})

func (k *Kustomization) addUse(field object.Path, written string) {
	if written == "" {
		return
	}
	used := use{field: field, written: written, path: filepath.Join(k.Dir, written)}
	if filepath.IsAbs(written) {
		used.path = filepath.Clean(written)
	}
	if remotePattern().MatchString(written) {
		// Only a file can be local under such a name: app@.yaml.
		if info, err := k.fs.Stat(used.path); err != nil || info.IsDir() || strings.Contains(written, ":") {
			used.path = ""
		}
	}
	k.uses = append(k.uses, used)
}
