package helm

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// tracer holds what a release needs to place its fields. Each part is worked
// out when it is first asked for.
type tracer struct {
	// given and defaults list the values' texts, the winning one first.
	given, defaults []written

	linesOnce sync.Once
	lines     map[string][]int

	mutex  sync.Mutex
	leaves []leaf
	// trials holds the output with one value changed, or nil if that failed.
	trials map[string]map[string]string
}

// source traces a rendered object. Helm keeps no record of where output came
// from, so a value is taken to set a field if the field holds its text, and
// changes when the chart is rendered with that value changed.
type source struct {
	*release
	template               string
	part, index, firstLine int
	rendered               object.Source
}

// Locate implements object.Source.
func (s *source) Locate(path object.Path) object.Position {
	root := manifest.Written(s.rendered)
	wanted, whole := root.Follow(path.Steps())
	output := s.rendered.Locate(path)
	secret := manifest.Confidential(wanted)
	template := s.templateLine(s.template, s.firstLine+output.Line, output.Text != "" && !secret)
	field := wanted[len(wanted)-1]
	if !whole || !field.IsScalar() {
		return template
	}
	position, found := s.traceValue(path, field)
	if !found {
		return template
	}
	if position.Rendered, position.Via = true, &template; secret {
		position.Text = ""
	}
	return position
}

// suspect is a value whose text is in a field.
type suspect struct {
	leaf
	// layer indexes the given values and then the defaults.
	layer int
	// end is where its text ends in the field, and likeness counts the last
	// steps of its path that are also the field's.
	end, likeness int
}

func (s *source) traceValue(path object.Path, field *yamltree.Node) (object.Position, bool) {
	const mostSuspects = 6
	s.mutex.Lock()
	defer s.mutex.Unlock()
	layers := slices.Concat(s.given, s.defaults)
	suspects := s.suspects(layers, path.Steps(), field)
	for _, suspect := range suspects[:min(len(suspects), mostSuspects)] {
		if !s.influences(suspect.leaf, path, field) {
			continue
		}
		if version := s.chart.Metadata.AppVersion; suspect.layer >= len(s.given) && suspect.end < len(field.Value) && version != "" && strings.HasSuffix(field.Value, version) {
			return s.chartProblem(0, "appVersion", "", "").Position, true
		}
		return s.placeValue(layers[suspect.layer], suspect.leaf)
	}
	return object.Position{}, false
}

// suspects puts first the user's own values, and then those that end the field,
// since an image's tag is likelier to be wrong than its registry.
func (s *source) suspects(layers []written, steps []string, field *yamltree.Node) []suspect {
	if s.leaves == nil {
		s.leaves, s.trials = leavesOf(s.top["Values"], nil), map[string]map[string]string{}
	}
	var found []suspect
	for _, l := range s.leaves {
		start := strings.LastIndex(field.Value, l.text)
		if start < 0 || l.text != field.Value && !standsApart(field.Value, start, start+len(l.text)) {
			continue
		}
		candidate := suspect{leaf: l, end: start + len(l.text), layer: slices.IndexFunc(layers, func(w written) bool { return w.find(l) != nil })}
		for _, step := range l.steps {
			if slices.ContainsFunc(steps, func(s string) bool { return strings.Contains(strings.ToLower(s), strings.ToLower(step)) }) || strings.Contains(s.template, step) {
				candidate.likeness++
			}
		}
		if candidate.layer >= 0 {
			found = append(found, candidate)
		}
	}
	slices.SortFunc(found, func(a, b suspect) int {
		return cmp.Or(cmp.Compare(min(a.layer, len(s.given)), min(b.layer, len(s.given))), b.end-a.end, len(b.text)-len(a.text), b.likeness-a.likeness, slices.Compare(a.steps, b.steps))
	})
	return found
}

// standsApart keeps "1" from being a suspect in every version number.
func standsApart(text string, start, end int) bool {
	const separators = ":/@-_= "
	return (start == 0 || strings.IndexByte(separators+"v", text[start-1]) >= 0) && (end == len(text) || strings.IndexByte(separators, text[end]) >= 0)
}

// find gives the steps that lead to a leaf within these values, or nil.
func (w written) find(l leaf) []string {
	tries := [][]string{l.steps}
	if global := slices.Index(l.steps, "global"); global > 0 {
		tries = append(tries, slices.Concat(w.prefix, l.steps[global:])) // Helm copies these into each subchart.
	}
	for _, steps := range tries {
		if len(steps) > len(w.prefix) && slices.Equal(steps[:len(w.prefix)], w.prefix) {
			if _, whole := w.root.Follow(steps[len(w.prefix):]); whole {
				return steps[len(w.prefix):]
			}
		}
	}
	return nil
}

func (s *source) influences(l leaf, path object.Path, field *yamltree.Node) bool {
	const mostTrials, telling = 100, 4
	key := strings.Join(l.steps, "\x00")
	output, tried := s.trials[key]
	if !tried {
		if len(s.trials) >= mostTrials {
			return false
		}
		values, _ := copyWith(s.top["Values"], l.steps, l.changed()).(map[string]any)
		if all, err := s.render(context.Background(), s.chart, values); err == nil {
			output = map[string]string{}
			for name, text := range all {
				if text != s.output[name] {
					output[name] = text
				}
			}
		}
		s.trials[key] = output
	}
	if output == nil {
		return len(l.text) >= telling // The chart vets this value, so it does use it.
	}
	parts := splitOutput(output[s.template])
	if s.part >= len(parts) {
		return false
	}
	objects := s.readPart(parts[s.part]).Objects
	if s.index >= len(objects) {
		return false
	}
	trail, whole := manifest.Written(objects[s.index].Source).Follow(path.Steps())
	return whole && trail[len(trail)-1].Value != field.Value
}

func (s *source) placeValue(layer written, l leaf) (object.Position, bool) {
	if layer.source == nil {
		return object.Position{}, false
	}
	steps := layer.find(l)
	var path object.Path
	for _, step := range steps {
		path = path.Key(step)
	}
	position := layer.source.Locate(path)
	position.Unwritable = position.Unwritable || layer.archived
	if trail, _ := layer.root.Follow(steps); !manifest.HoldsOnly(position.Text, trail[len(trail)-1]) || l.soundsSecret() || s.inSecret(l.text) {
		position.Text = ""
	}
	return position, true
}

func (r *release) inSecret(text string) bool {
	for _, o := range r.objects {
		if secret, ok := o.Value.(*corev1.Secret); ok {
			for _, value := range secret.Data {
				if bytes.Contains(value, []byte(text)) {
					return true
				}
			}
		}
	}
	return false
}
