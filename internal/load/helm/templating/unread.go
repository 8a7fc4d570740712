package templating

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
)

// Unread is a given value that the chart never reads, and whose key is nearly one that it does.
type Unread struct {
	Key, Meant string
	Place      Place
}

// unread compares the given values with the chart's defaults. Only a near miss makes it search the templates.
func (r *release) unread(output []Template) (found []Unread) {
	var walk func(given map[string]any, parent []string)
	walk = func(given map[string]any, parent []string) {
		merged, _ := valueAt(map[string]any(r.topValues()), append(slices.Clip(parent), "enabled"))
		known := defaultKeys(r.chart, parent)
		if merged == false || len(known) == 0 {
			return
		}
		for _, key := range slices.Sorted(maps.Keys(given)) {
			steps := append(slices.Clip(parent), key)
			if slices.Contains(known, key) {
				children, _ := given[key].(map[string]any)
				walk(children, steps)
				continue
			}
			meant := suggest.Nearest(key, known)
			if _, alsoGiven := given[meant]; meant == "" || alsoGiven || given[key] == nil || r.reads(key) || !r.reads(meant) {
				continue
			}
			// A chart may pass on a whole section, with keys that it does not name.
			passedOn := len(parent) > 0 && slices.ContainsFunc(output, func(t Template) bool { return !t.Verbatim && hasWord(t.Text, "", key) })
			place, _ := r.placeOf(steps)
			if passedOn || place.Layer == 0 || r.Values[place.Layer-1].Secret {
				continue
			}
			if r.Values[place.Layer-1].Set != "" {
				place = r.atChart(WrongValues, "name", "").Place // It has no line of its own.
			}
			found = append(found, Unread{Key: keyOf(steps), Meant: keyOf(append(slices.Clip(parent), meant)), Place: place})
		}
	}
	if len(r.given) > 0 {
		walk(r.given, nil)
	}
	return found
}

func (r *release) topValues() common.Values {
	if values, ok := r.top["Values"].(common.Values); ok {
		return values
	}
	values, _ := r.top["Values"].(map[string]any)
	return values
}

// defaultKeys lists the keys that a chart and its subcharts have below some steps.
func defaultKeys(c *chart.Chart, steps []string) []string {
	section, _ := valueAt(c.Values, steps)
	defaults, _ := section.(map[string]any)
	keys := slices.Collect(maps.Keys(defaults))
	for _, child := range c.Dependencies() {
		switch {
		case len(steps) == 0:
			keys = append(keys, child.Name())
		case steps[0] == child.Name():
			keys = append(keys, defaultKeys(child, steps[1:])...)
		case steps[0] == "global":
			keys = append(keys, defaultKeys(child, steps)...)
		}
	}
	return keys
}

// reads reports that a template, or a value that may become one, names the key.
func (r *release) reads(key string) bool {
	names := func(text []byte) bool {
		return hasWord(string(text), ".", key) || bytes.Contains(text, []byte(`"`+key+`"`))
	}
	for _, file := range r.byName {
		if isTemplate(file) && names(file.Data) {
			return true
		}
	}
	return slices.ContainsFunc(r.layers, func(l *layer) bool { return bytes.Contains(l.text, []byte("{{")) && hasWord(string(l.text), ".", key) })
}

// hasWord reports that a text has the word after a mark, and not as the start of a longer one.
func hasWord(text, mark, word string) bool {
	for {
		_, rest, found := strings.Cut(text, mark+word)
		next, _ := utf8.DecodeRuneInString(rest)
		if !found || !unicode.IsLetter(next) && !unicode.IsDigit(next) && next != '_' {
			return found
		}
		text = rest
	}
}
