package argo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/kcheck-dev/kcheck/internal/load/gotemplate"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// maxApplications bounds one ApplicationSet, and each generator in it.
const maxApplications = 10_000

// expansion is the work on one ApplicationSet.
type expansion struct {
	*recipe.Reader
	set  *object.Object
	spec recipe.Field
	// engine is nil unless the set uses Go templates.
	engine    *gotemplate.Engine
	strict    bool
	obstacles []*recipe.Obstacle
}

// Generated is an Application that a set makes.
type Generated struct {
	Object *object.Object
	// Read lists the files that hold its parameters.
	Read []string
}

// Expand gives the Applications of an ApplicationSet, and what kept it from giving the rest.
func Expand(reader *recipe.Reader, set *object.Object) (applications []Generated, obstacles []*recipe.Obstacle) {
	spec := recipe.FieldsOf(set).Get("spec")
	e := &expansion{Reader: reader, set: set, spec: spec, strict: slices.Contains(spec.Texts("goTemplateOptions"), "missingkey=error")}
	if spec.True("goTemplate") {
		e.engine = gotemplate.New(template.FuncMap{"normalize": normalize, "slugify": slugify})
	}
	for _, generator := range spec.Items("generators") {
		model := spec.Get("template").Node.Map()
		for _, kind := range generator.Items() {
			mergeInto(model, kind.Get("template").Node.Map(), true)
		}
		for _, given := range e.generate(generator) {
			application, err := e.application(model, given, generator)
			if err != nil {
				e.cannot(spec.Get("template"), "its template fails: "+err.Error(), "check it with argocd appset generate")
				break
			}
			applications = append(applications, Generated{application, given.files})
		}
	}
	return applications, e.obstacles
}

func (e *expansion) cannot(at object.Source, reason, remedy string) {
	e.note(recipe.Unverified(at, reason, remedy))
}

func (e *expansion) note(obstacle *recipe.Obstacle) {
	if !slices.ContainsFunc(e.obstacles, func(other *recipe.Obstacle) bool { return other.Reason == obstacle.Reason }) {
		e.obstacles = append(e.obstacles, obstacle)
	}
}

func (e *expansion) application(model map[string]any, given parameters, generator recipe.Field) (*object.Object, error) {
	filled, err := e.fill(model, given.values)
	if err != nil {
		return nil, err
	}
	fields, _ := filled.(map[string]any)
	fields["apiVersion"], fields["kind"] = group+"/v1alpha1", "Application"
	mergeInto(fields, map[string]any{"metadata": map[string]any{"namespace": e.set.Namespace()}}, false)
	text, err := json.Marshal(fields)
	if patch := e.spec.Text("templatePatch"); patch != "" && err == nil {
		text, err = e.patch(text, patch, given.values)
	}
	if err != nil {
		return nil, err
	}
	read := manifest.Read("", text, manifest.Options{Rendered: true})
	if len(read.Objects) != 1 {
		return nil, fmt.Errorf("it gives %d Applications for one set of parameters", len(read.Objects))
	}
	application := read.Objects[0]
	application.Problems, application.Producer = nil, e.set
	application.Source = &generated{spec: e.spec, generator: generator, origins: given.origins}
	return application, nil
}

func (e *expansion) patch(application []byte, patch string, values map[string]any) ([]byte, error) {
	patch, err := e.replace(patch, values)
	if err != nil {
		return nil, err
	}
	changes, err := yaml.YAMLToJSON([]byte(patch))
	if string(changes) == "null" {
		return application, nil
	}
	if err == nil {
		application, err = jsonpatch.MergePatch(application, changes)
	}
	if err != nil {
		return nil, &gotemplate.Error{Reason: "its templatePatch gives no mapping"}
	}
	return application, nil
}

// fill copies a value, with the parameters put into each key and each text.
func (e *expansion) fill(value any, values map[string]any) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return e.replace(value, values)
	case []any:
		items := make([]any, len(value))
		for i := 0; i < len(value) && err == nil; i++ {
			items[i], err = e.fill(value[i], values)
		}
		return items, err
	case map[string]any:
		entries := make(map[string]any, len(value))
		for key, entry := range value {
			name, err := e.replace(key, values)
			if err == nil {
				entries[name], err = e.fill(entry, values)
			}
			if err != nil {
				return nil, err
			}
		}
		return entries, nil
	}
	return value, nil
}

var (
	tag       = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\{\{(.*?)\}\}`) })
	notInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^-a-z0-9.]`) })
)

// replace leaves an unknown {{name}} as it is, unless the set uses Go templates.
func (e *expansion) replace(text string, values map[string]any) (string, error) {
	if e.engine != nil {
		return e.engine.Render(text, values, e.strict)
	}
	return tag().ReplaceAllStringFunc(text, func(written string) string {
		if value, ok := values[strings.TrimSpace(written[2:len(written)-2])].(string); ok {
			return value
		}
		return written
	}), nil
}

func normalize(name string) string {
	const longest = 253
	name = notInName().ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(name[:min(len(name), longest)], "-.")
}

// slugify takes an optional length, an optional switch for cutting between words, and a name.
func slugify(arguments ...any) string {
	longest, betweenWords, name := 50, true, ""
	for _, argument := range arguments {
		switch argument := argument.(type) {
		case int:
			longest = max(argument, 1)
		case bool:
			betweenWords = argument
		case string:
			name = argument
		}
	}
	slug := strings.Join(strings.FieldsFunc(normalize(name), func(r rune) bool { return r == '-' || r == '.' }), "-")
	if len(slug) <= longest {
		return slug
	}
	if end := strings.LastIndexByte(slug[:longest+1], '-'); betweenWords && end > 0 {
		return slug[:end]
	}
	return slug[:longest]
}

// mergeInto lays maps over each other, and copies what it takes.
func mergeInto(below, above map[string]any, skipEmpty bool) {
	for key, value := range above {
		if inner, ok := value.(map[string]any); ok {
			merged := map[string]any{}
			if own, ok := below[key].(map[string]any); ok {
				mergeInto(merged, own, false)
			}
			mergeInto(merged, inner, skipEmpty)
			below[key] = merged
		} else if !skipEmpty || value != nil && value != "" {
			below[key] = value
		}
	}
}

// generated locates the fields of an Application in the set that makes it.
type generated struct {
	spec, generator recipe.Field
	origins         []recipe.Field
}

// Locate implements object.Source. A field that is only a parameter is placed where that is written.
func (g *generated) Locate(path object.Path) object.Position {
	model := g.spec.Get("template")
	for _, kind := range g.generator.Items() {
		if _, whole := kind.Get("template").Node.Follow(path.Steps()); whole && kind.Has("template") {
			model = kind.Get("template")
		}
	}
	position := model.Locate(path)
	if trail, _ := model.Node.Follow(path.Steps()); len(trail) > 0 && trail[len(trail)-1] != nil {
		if names := tag().FindAllStringSubmatch(trail[len(trail)-1].Value, 2); len(names) == 1 {
			name, _, _ := strings.Cut(strings.Trim(names[0][1], " -."), " ")
			for _, origin := range g.origins {
				if parameter := origin.Get(name).Or(origin.Get(strings.Split(name, ".")...)); parameter.Has() {
					via := position
					position = parameter.Locate("")
					position.Via = cmp.Or(position.Via, &via)
					break
				}
			}
		}
	}
	position.Rendered, position.Shared = true, true
	return position
}
