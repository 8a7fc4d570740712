package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/atomicfile"
	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
)

// A forgotten argument, as in --write-baseline *.yaml, makes the next file the
// one to be written. So what is there already must be what kcheck would have left.

// written is a kind of file that kcheck writes.
type written struct {
	name string
	// mark is the key by which such a file is known. A report has none.
	mark string
}

var (
	aBaseline = written{"baseline", "kcheckBaseline"}
	aSnapshot = written{"snapshot", "kcheckSnapshot"}
	aReport   = written{name: "report"}
)

// guardOutputs refuses to write over anything that the check reads, or that is part of a deploy.
func (f *checkFlags) guardOutputs(paths []string) error {
	inputs := slices.Concat(paths, f.input.Values, f.checker.cas, []string{f.config.file, f.target.kubeconfig, f.target.Snapshot})
	if f.writeBaseline != "" {
		if err := aBaseline.mayGoTo(f.writeBaseline, inputs); err != nil {
			return fmt.Errorf("--write-baseline: %w", err)
		}
	}
	for _, file := range f.output.files() {
		if err := aReport.mayGoTo(file, append(inputs, f.baseline)); err != nil {
			return fmt.Errorf("--output: %w", err)
		}
	}
	return nil
}

func (w written) mayGoTo(file string, inputs []string) error {
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() {
		return atomicfile.Probe(file)
	}
	isInput := slices.ContainsFunc(inputs, func(input string) bool {
		other, err := os.Stat(input)
		return err == nil && os.SameFile(info, other)
	})
	data, err := vfs.Disk.ReadFile(file)
	if err != nil {
		return fmt.Errorf("cannot tell what the %s would replace: %w", w.name, err)
	}
	if isInput {
		return fmt.Errorf("%s is an input of this run, which the %s would replace", file, w.name)
	}
	if what := w.obstacle(file, data); what != "" {
		return fmt.Errorf("%s %s, which the %s would replace: name another file, or delete this one first", file, what, w.name)
	}
	return atomicfile.Probe(file)
}

// obstacle says what a file is, unless it may be replaced.
func (w written) obstacle(file string, data []byte) string {
	text := strings.TrimSpace(manifest.Text(data))
	// Not as JSON, since a baseline is often written anew after a merge has left its marks in it.
	hasKey := func(key string) bool { return strings.Contains(text[:min(len(text), 4096)], `"`+key+`":`) }
	if w.mark != "" && hasKey(w.mark) {
		return ""
	}
	if what := partOfDeploy(file); what != "" {
		return what
	}
	for _, other := range []written{aBaseline, aSnapshot} {
		if hasKey(other.mark) {
			return "holds a " + other.name
		}
	}
	read, extension := manifest.Read(file, data, manifest.Options{}), strings.ToLower(filepath.Ext(file))
	var keys map[string]json.RawMessage
	isMapping := json.Unmarshal([]byte(text), &keys) == nil
	switch {
	case text == "" || isMapping && len(keys) == 0:
		return ""
	case w.mark == "" && (keys["findings"] != nil || keys["runs"] != nil):
		return ""
	case len(read.Objects)+len(read.Tools) > 0:
		return "holds Kubernetes objects"
	case w.mark != "":
		return "holds something other than a " + w.name
	case isMapping || slices.Contains(deployExtensions, extension) || strings.HasPrefix(filepath.Base(file), "."):
		return "holds something other than a report"
	default:
		return ""
	}
}

// No report has such a name, and much that is deployed has.
var deployExtensions = []string{".yaml", ".yml", ".tpl", ".gotmpl", ".tmpl", ".j2", ".env", ".properties", ".tgz", ".lock", ".pem", ".crt", ".key"}

// partOfDeploy finds a kustomization or chart above a file that reads it, whatever it holds.
func partOfDeploy(file string) string {
	absolute, _ := filepath.Abs(file) // Without a working directory, it could not have been read.
	tree := kustomize.NewTree(filepath.Clean, vfs.Disk)
	for _, path := range []string{absolute, folder.RealPath(absolute)} {
		for below, dir := path, filepath.Dir(path); below != dir; below, dir = dir, filepath.Dir(dir) {
			if tree.Load(dir); len(tree.Owners(path)) > 0 {
				return "is part of a kustomization"
			}
			if _, err := os.Stat(filepath.Join(dir, "Chart.yaml")); err == nil && inChart(dir, filepath.Base(below)) {
				return "is part of a Helm chart"
			}
		}
	}
	return ""
}

// inChart reports whether an entry of a chart's folder belongs to it, as a report beside it does not.
func inChart(dir, name string) bool {
	templates, _ := os.ReadDir(filepath.Join(dir, "templates")) // It may have none.
	return slices.Contains([]string{"templates", "charts", "crds", "files", "values.schema.json"}, name) ||
		slices.ContainsFunc(templates, func(entry os.DirEntry) bool {
			text, _ := vfs.Disk.ReadFile(filepath.Join(dir, "templates", entry.Name()))
			return strings.Contains(string(text), `"`+name+`"`) || strings.Contains(string(text), `"`+name+`/`)
		})
}
