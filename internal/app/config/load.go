package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	kjson "sigs.k8s.io/json"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var workDir = sync.OnceValue(func() string {
	dir, _ := os.Getwd() // Without one, reading the input fails and says so.
	return dir
})

func absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(workDir(), path)
}

// Find looks upward from a path, as far as the top of its Git checkout. It
// returns "" if there is no file.
func Find(path string) string {
	for dir := absolute(path); ; dir = filepath.Dir(dir) {
		for _, name := range []string{".kcheck.yaml", ".kcheck.yml"} {
			if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
				if relative, err := filepath.Rel(workDir(), dir); err == nil && !filepath.IsAbs(path) {
					return filepath.Join(relative, name)
				}
				return filepath.Join(dir, name)
			}
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil || dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// Load reads a file. The rule names are those that it may mention.
func Load(file string, ruleNames []string) (*Config, error) {
	data, err := os.ReadFile(file)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", file, failure.Err)
	}
	return Parse(file, data, ruleNames)
}

// Parse refuses all that it does not understand, and says where that stands.
func Parse(file string, data []byte, ruleNames []string) (*Config, error) {
	c := &Config{Dir: filepath.Dir(absolute(file))}
	if problem := manifest.Unreadable(file, data); problem != nil {
		return nil, at(problem.Position, problem.Message)
	}
	var value *yamltree.Node
	for _, document := range manifest.Documents(file, data) {
		if problem, broken := document.Fault(); broken {
			return nil, at(problem.Position, problem.Message)
		}
		if document.Value().Is(yamltree.Null) {
			continue
		}
		if value != nil {
			return nil, at(document.Locate(""), "a configuration is one document, and this is a second")
		}
		if duplicate, found := document.Duplicate(); found {
			return nil, at(duplicate.Position, duplicate.Message)
		}
		c.source, value = document, document.Value()
	}
	if value == nil {
		return c, nil
	}
	if version := value.Text("version"); version != "" && version != "1" {
		return nil, c.fault("version", "version %s is not one that this kcheck reads: it reads version %d, so upgrade kcheck", version, Version)
	}
	if faults := c.shape(value, reflect.TypeFor[Config](), ""); len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(value.AppendJSON(nil), c); err != nil {
		return nil, at(c.Locate(""), err.Error())
	}
	if err := c.validate(ruleNames); err != nil {
		return nil, err
	}
	c.anchorFiles()
	return c, nil
}

func at(position object.Position, message string) error {
	return fmt.Errorf("%s:%d:%d: %s", position.File, position.Line, position.Column, message)
}

func (c *Config) fault(field object.Path, format string, arguments ...any) error {
	return at(c.Locate(field), fmt.Sprintf(format, arguments...))
}

// shape finds unknown keys and wrong types, with the positions that the JSON
// decoder does not give.
func (c *Config) shape(node *yamltree.Node, want reflect.Type, path object.Path) (faults []error) {
	composite := slices.Contains([]reflect.Kind{reflect.Struct, reflect.Map, reflect.Slice}, want.Kind()) && want.Name() != "Quantity"
	switch {
	case node.Is(yamltree.Null):
	case !composite:
		if kjson.UnmarshalCaseSensitivePreserveInts(node.AppendJSON(nil), reflect.New(want).Interface()) != nil {
			return []error{c.fault(path, "%s must be %s", path, typeWords(want))}
		}
	case node.Is(yamltree.Sequence) != (want.Kind() == reflect.Slice) || node.IsScalar():
		return []error{c.fault(path, "%s must be %s", orWhole(path), typeWords(want))}
	default:
		for i := range node.Items {
			faults = append(faults, c.shapeItem(&node.Items[i], i, want, path)...)
		}
	}
	return faults
}

func (c *Config) shapeItem(item *yamltree.Node, i int, parent reflect.Type, path object.Path) []error {
	switch parent.Kind() {
	case reflect.Slice:
		return c.shape(item, parent.Elem(), path.Index(i))
	case reflect.Map:
		return c.shape(item, parent.Elem(), path.Key(item.Key))
	}
	fields, names := Fields(parent)
	if field, known := fields[item.Key]; known {
		return c.shape(item, field, path.Child(item.Key))
	}
	if near := suggest.Nearest(item.Key, names); near != "" {
		return []error{c.fault(path.Key(item.Key), "unknown setting %q: did you mean %s?", item.Key, near)}
	}
	return []error{c.fault(path.Key(item.Key), "unknown setting %q: the settings here are %s", item.Key, strings.Join(names, ", "))}
}

// Fields gives a struct's settings by name, and their names in order.
func Fields(of reflect.Type) (map[string]reflect.Type, []string) {
	fields, names := map[string]reflect.Type{}, []string{}
	for _, field := range reflect.VisibleFields(of) {
		// A taint's timeAdded means nothing here.
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" && name != "timeAdded" {
			fields[name], names = field.Type, append(names, name)
		}
	}
	return fields, names
}

func orWhole(path object.Path) string {
	if path == "" {
		return "the configuration"
	}
	return string(path)
}

func typeWords(want reflect.Type) string {
	switch kind := want.Kind(); {
	case want.Name() == "Quantity":
		return "a quantity, such as 4 or 16Gi"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Struct, kind == reflect.Map:
		return "a mapping"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Int:
		return "a whole number"
	}
	return "text: quote it"
}

func (c *Config) anchorFiles() {
	anchor := func(file *string) {
		if *file != "" && !filepath.IsAbs(*file) {
			*file = filepath.Join(c.Dir, filepath.FromSlash(*file))
		}
	}
	anchor(&c.Baseline)
	for i := range c.RegistryCA {
		anchor(&c.RegistryCA[i])
	}
	for _, deploy := range c.Deploys() {
		anchor(&deploy.Target.Snapshot)
		for i := range deploy.Values {
			anchor(&deploy.Values[i])
		}
	}
}
