package helmfile

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"text/template"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/load/gotemplate"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// renderer runs helmfile's templates. It runs no program, and takes the user's own
// variables for the environment's.
type renderer struct {
	*recipe.Reader
	engine *gotemplate.Engine
	// dir is where the paths of the current template count from.
	dir string
	// guessed says that a variable had no value, and blind that a program or a vault would have given one.
	guessed, blind bool
}

func newRenderer(reader *recipe.Reader) *renderer {
	r := &renderer{Reader: reader}
	hidden := func(...any) string {
		r.blind = true
		return recipe.Hidden
	}
	r.engine = gotemplate.New(template.FuncMap{
		"env": func(name string) string { return r.variable(name, "") }, "requiredEnv": func(name string) string { return r.variable(name, "${"+name+"}") },
		"exec": hidden, "envExec": hidden, "fetchSecretValue": hidden, "expandSecretRefs": func(values map[string]any) map[string]any { return values },
		"isFile":   func(name string) bool { return r.Exists(r.path(name)) && !vfs.IsDir(r.FS, r.path(name)) },
		"isDir":    func(name string) bool { return vfs.IsDir(r.FS, r.path(name)) },
		"readFile": r.readFile, "readDir": r.readDir, "readDirEntries": func(name string) ([]fs.DirEntry, error) { return r.FS.ReadDir(r.path(name)) },
		"tpl":      func(text string, data any) (string, error) { return r.engine.Render(text, data, true) },
		"required": required, "get": get, "getOrNil": func(path string, from any) (any, error) { return get(path, nil, from) },
		"sprigGet": func(from map[string]any, key string) any { return from[key] }, "setValueAtPath": setValueAtPath,
	})
	return r
}

// An action that only prints a variable expects it to be set.
var printsVariable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\{\{-?\s*)env(\s+"\w+"\s*(?:\|\s*s?quote\s*)?-?\}\})`)
})

func (r *renderer) render(text, dir string, data map[string]any) (string, error) {
	r.dir = dir
	return r.engine.Render(printsVariable().ReplaceAllString(text, "${1}requiredEnv$2"), data, true)
}

func (r *renderer) variable(name, otherwise string) string {
	if value, given := r.Variables[name]; given {
		return value
	}
	r.guessed = true
	return otherwise
}

// path gives "" for a path outside the repository, which a template may not read.
func (r *renderer) path(name string) string { return inRepository(r.Reader, r.dir, name) }

func inRepository(reader *recipe.Reader, dir, name string) string {
	path, above := filepath.FromSlash(name), folder.UpFrom(reader.Home)
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if top := above[len(above)-1]; !folder.Holds(top, path) || reader.Exists(path) && !folder.Holds(reader.FS.RealPath(top), reader.FS.RealPath(path)) {
		return ""
	}
	return path
}

func (r *renderer) readFile(name string) (string, error) {
	text, err := r.ReadFile(r.path(name))
	return string(text), err
}

func (r *renderer) readDir(name string) (files []string, err error) {
	entries, err := r.FS.ReadDir(r.path(name))
	for _, entry := range entries {
		if !entry.IsDir() {
			files = append(files, filepath.ToSlash(filepath.Join(name, entry.Name())))
		}
	}
	return files, err
}

func required(warning string, value any) (any, error) {
	if value == nil || value == "" {
		return nil, errors.New(warning)
	}
	return value, nil
}

// get takes a path with dots, an optional default, and a mapping.
func get(path string, arguments ...any) (any, error) {
	if len(arguments) == 0 {
		return nil, errors.New("get needs a mapping")
	}
	value := arguments[len(arguments)-1]
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		found := false
		switch entries := value.(type) {
		case map[string]any:
			value, found = entries[key]
		case map[string]string:
			value, found = entries[key]
		}
		if !found && len(arguments) > 1 {
			return arguments[0], nil
		}
		if !found {
			return nil, fmt.Errorf("map has no entry for key %q", key)
		}
	}
	return value, nil
}

func setValueAtPath(path string, value any, values map[string]any) (map[string]any, error) {
	parent, key := "", path
	if dot := strings.LastIndexByte(path, '.'); dot >= 0 {
		parent, key = path[:dot], path[dot+1:]
	}
	holder, err := get(parent, values)
	if entries, ok := holder.(map[string]any); ok {
		entries[key] = value
	}
	return values, err
}

// templated locates what a template gave at the line of the template that is most like it.
type templated struct {
	output object.Source
	file   string
	// lines are the template's, of which some come before the part that gave the output.
	lines  []string
	before int
}

// Locate implements object.Source.
func (t *templated) Locate(path object.Path) object.Position {
	made := t.output.Locate(path)
	key, _, _ := strings.Cut(made.Text, ":")
	best, bestDistance := t.before, 2*len(t.lines)+made.Line
	for i := t.before; i < len(t.lines) && made.Text != ""; i++ {
		distance := max(i-t.before+1-made.Line, made.Line-i+t.before-1)
		if t.lines[i] != made.Text {
			if !strings.HasPrefix(t.lines[i], key+":") || !strings.Contains(t.lines[i], "{{") {
				continue
			}
			distance += len(t.lines)
		}
		if distance < bestDistance {
			best, bestDistance = i, distance
		}
	}
	position := object.Position{File: t.file, Line: best + 1, Column: 1, Rendered: true, Template: true}
	if best < len(t.lines) && bestDistance < 2*len(t.lines)+made.Line {
		position.Text, position.Column = t.lines[best], min(made.Column, len(t.lines[best]))
		position.EndColumn = len([]rune(t.lines[best])) + 1
	}
	return position
}
