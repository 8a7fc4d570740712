package templating

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// ErrBadSet does not quote the text, which may hold a password.
var ErrBadSet = errors.New("a Helm value to set must have the form key=value, such as image.tag=1.4.2")

// layer is one text of values, which is parsed only if a place in it is asked for.
type layer struct {
	// number is that of Place.Layer, and name that of a File.
	number int
	name   string
	text   []byte
	// set stands in for the text of values from the command line.
	set map[string]any
	// prefix leads to the subchart that the values belong to.
	prefix []string
	secret bool

	documents []*manifest.Document
	roots     []*yamltree.Node
}

// givenValues merges the user's values, and notes their layers.
func (r *release) givenValues() (map[string]any, *Failure) {
	merged := map[string]any{}
	for i, given := range r.Values {
		l := &layer{number: i + 1, text: given.Text.Data, secret: given.Secret}
		r.layers = append(r.layers, l)
		if given.Set != "" {
			parse := strvals.ParseInto
			if given.AsString {
				parse = strvals.ParseIntoString
			}
			if l.set = map[string]any{}; parse(given.Set, merged) != nil || parse(given.Set, l.set) != nil {
				failure := r.atChart(Unsupported, "name", "a value to set does not fit the others")
				failure.Help = ErrBadSet.Error()
				return nil, failure
			}
			continue
		}
		values, err := loader.LoadValues(bytes.NewReader(l.text))
		if err != nil {
			failure := unreadableValues("", l.text)
			if failure.Place.Layer = l.number; l.secret {
				failure.Reason, failure.Help = "Helm cannot read these values", `write them as "key: value" lines`
			}
			return nil, failure
		}
		merged = loader.MergeMaps(merged, values)
	}
	slices.Reverse(r.layers)
	return merged, nil
}

// find gives the place of a merged value in this layer, if it is written here.
func (l *layer) find(steps []string) (Place, bool) {
	tries := [][]string{steps}
	if global := slices.Index(steps, "global"); global > 0 {
		tries = append(tries, slices.Concat(l.prefix, steps[global:])) // Helm copies these into each subchart.
	}
	for _, steps := range tries {
		if len(steps) <= len(l.prefix) || !slices.Equal(steps[:len(l.prefix)], l.prefix) {
			continue
		}
		if place, found := l.locate(steps[len(l.prefix):]); found {
			return place, true
		}
	}
	return Place{}, false
}

func (l *layer) locate(steps []string) (Place, bool) {
	place := Place{Layer: l.number, Steps: steps}
	if l.set != nil {
		_, found := valueAt(l.set, steps)
		return place, found
	}
	if l.documents == nil {
		l.documents = manifest.Documents(l.name, l.text)
		for _, document := range l.documents {
			l.roots = append(l.roots, document.Value())
		}
	}
	for i, root := range slices.Backward(l.roots) {
		if trail, whole := root.Follow(steps); whole {
			place.Position = l.documents[i].Locate(PathOf(steps))
			if node := trail[len(trail)-1]; l.secret || !manifest.HoldsOnly(place.Position.Text, node) || soundsSecret(steps, node.Value) {
				place.Position.Text = ""
			}
			return place, true
		}
	}
	return place, false
}

// PathOf makes a path of steps, which may hold dots.
func PathOf(steps []string) (path object.Path) {
	for _, step := range steps {
		path = path.Key(step)
	}
	return path
}

// placeOf finds the layer that sets a merged value.
func (r *release) placeOf(steps []string) (Place, bool) {
	for _, l := range r.layers {
		if place, found := l.find(steps); found {
			return place, true
		}
	}
	return Place{}, false
}

func eachChild(value any, visit func(step string, child any)) {
	switch value := value.(type) {
	case common.Values:
		eachChild(map[string]any(value), visit)
	case map[string]any:
		for key, child := range value {
			visit(key, child)
		}
	case []any:
		for i, child := range value {
			visit(strconv.Itoa(i), child)
		}
	}
}

func copyValue(value any) any {
	switch value := value.(type) {
	case common.Values, map[string]any:
		copied := map[string]any{}
		eachChild(value, func(key string, child any) { copied[key] = copyValue(child) })
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, child := range value {
			copied[i] = copyValue(child)
		}
		return copied
	default:
		return value
	}
}

// valueAt follows steps through plain maps and lists.
func valueAt(value any, steps []string) (any, bool) {
	for _, step := range steps {
		found := false
		switch parent := value.(type) {
		case map[string]any:
			value, found = parent[step]
		case []any:
			if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(parent) {
				value, found = parent[i], true
			}
		}
		if !found {
			return nil, false
		}
	}
	return value, true
}

// setValue replaces a value that exists.
func setValue(values map[string]any, steps []string, value any) {
	last := steps[len(steps)-1]
	switch parent, _ := valueAt(values, steps[:len(steps)-1]); parent := parent.(type) {
	case map[string]any:
		parent[last] = value
	case []any:
		i, _ := strconv.Atoi(last)
		parent[i] = value
	}
}

// keyOf writes steps as Helm's --set takes them.
func keyOf(steps []string) string {
	var key strings.Builder
	for i, step := range steps {
		if _, err := strconv.Atoi(step); err == nil && i > 0 {
			fmt.Fprintf(&key, "[%s]", step)
		} else {
			key.WriteString("." + strings.ReplaceAll(step, ".", `\.`))
		}
	}
	return strings.TrimPrefix(key.String(), ".")
}

var secretKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)pass|pwd|token|credential|private|auth$|dsn|secrets?$|(?:api|access|secret|license|\.)_?key$`)
})

// soundsSecret goes by the keys, for values that no rendered Secret holds.
func soundsSecret(steps []string, text string) bool {
	path := "." + strings.Join(steps[max(0, len(steps)-2):], ".")
	return secretKey().MatchString(path) || strings.Contains(strings.ToLower(path), ".secret") || strings.Contains(text, "://") && strings.Contains(text, "@")
}

// validate holds values to the schemas of a chart and its subcharts. A schema
// that needs another document is passed over.
func (r *release) validate(c *chart.Chart, values map[string]any, prefix []string) *Failure {
	if r.SkipSchema {
		return nil
	}
	if refusal, ok := errors.AsType[*jsonschema.ValidationError](validateSchema(c.Schema, values)); ok {
		return r.refused(refusal, prefix)
	}
	for _, child := range c.Dependencies() {
		childValues, _ := values[child.Name()].(map[string]any)
		if failure := r.validate(child, childValues, append(slices.Clip(prefix), child.Name())); failure != nil {
			return failure
		}
	}
	return nil
}

func validateSchema(text []byte, values map[string]any) error {
	const url = "file:///values.schema.json"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(url, document); err != nil {
		return err
	}
	schema, err := compiler.Compile(url)
	if err != nil {
		return errors.New(err.Error()) // A fault of the schema must not pass for one of the values.
	}
	return schema.Validate(values)
}

// refused places the failure at the first refused value that the user wrote.
func (r *release) refused(refusal *jsonschema.ValidationError, prefix []string) *Failure {
	byText := map[string][]string{}
	for causes := []*jsonschema.ValidationError{refusal}; len(causes) > 0; causes = append(causes[1:], causes[0].Causes...) {
		cause := causes[0]
		if len(cause.Causes) > 0 {
			continue
		}
		steps := slices.Concat(prefix, cause.InstanceLocation)
		text := fmt.Sprintf(".%s (%s)", keyOf(steps), strings.Join(cause.ErrorKind.KeywordPath(), " "))
		switch detail := cause.ErrorKind.(type) {
		case *kind.Required:
			text = fmt.Sprintf(".%s (required)", keyOf(append(slices.Clip(steps), detail.Missing[0])))
		case *kind.AdditionalProperties:
			steps = append(steps, slices.Min(detail.Properties))
			text = fmt.Sprintf(".%s (no such key)", keyOf(steps))
		}
		byText[text] = steps
	}
	texts := slices.Sorted(maps.Keys(byText))
	failure := r.atChart(WrongValues, "name", "values.schema.json refuses the values at "+suggest.List(texts, 3))
	for _, text := range texts {
		if place, found := r.placeOf(byText[text]); found && place.Layer > 0 {
			failure.Place, failure.Place.Position.Text = place, ""
			break
		}
	}
	return failure
}
