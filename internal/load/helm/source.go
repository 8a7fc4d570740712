package helm

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/load/helm/templating"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// tracer gathers the questions about a release, and asks them together when the
// first answer is needed.
type tracer struct {
	ctx     context.Context
	output  templating.Output
	sources []*source

	mutex sync.Mutex
	// pending holds the fields that are expected and not yet traced, and origins all that ever were.
	pending          []field
	pendingTemplates map[string]int
	origins          map[field][]templating.Origin
	// templates holds each that was asked about, even if there was no answer.
	templates map[string]tracedTemplate
}

type field struct {
	*source
	path object.Path
}

type tracedTemplate struct {
	text  string
	lines []int
}

// source is a rendered object.
type source struct {
	*release
	template                 *templating.Template
	part, index, linesBefore int
	rendered                 object.Source
}

// FromTemplate implements object.Traced.
func (s *source) FromTemplate() bool { return !s.template.Verbatim }

// Expect implements object.Traced.
func (s *source) Expect(path object.Path) {
	s.expectLines(s.template)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if _, known := s.origins[field{s, path}]; !known && s.scalar(path) != nil {
		if s.origins == nil {
			s.origins = map[field][]templating.Origin{}
		}
		s.origins[field{s, path}], s.pending = nil, append(s.pending, field{s, path})
	}
}

func (r *release) expectLines(template *templating.Template) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if _, known := r.templates[template.Name]; !known && !template.Verbatim {
		r.ask(template)
	}
}

func (t *tracer) ask(template *templating.Template) {
	if t.pendingTemplates == nil {
		t.pendingTemplates = map[string]int{}
	}
	if _, asked := t.pendingTemplates[template.Name]; !asked {
		t.pendingTemplates[template.Name] = strings.Count(template.Text, "\n")
	}
}

// scalar gives the field if a value may have set it, and else nil.
func (s *source) scalar(path object.Path) *yamltree.Node {
	trail, whole := manifest.Written(s.rendered).Follow(path.Steps())
	if node := trail[len(trail)-1]; whole && node.IsScalar() && !s.template.Verbatim {
		return node
	}
	return nil
}

// answer traces all that is pending. If that fails, findings lie at their templates' first lines.
func (r *release) answer() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var fields []templating.Field
	for _, f := range r.pending {
		r.ask(f.template)
		fields = append(fields, templating.Field{Template: f.template.Name, Part: f.part, Index: f.index, Steps: f.path.Steps(), Text: f.scalar(f.path).Value})
	}
	if len(r.pendingTemplates) == 0 {
		return
	}
	answers, _ := templating.Trace.Run(r.ctx, r.options.Workers, templating.Inquiry{
		Job: r.job, Reading: r.options.Options, LineCounts: r.pendingTemplates, Fields: fields, Secret: templating.HoldsSecrets(r.job, r.output),
	})
	for i, origins := range answers.Origins {
		r.origins[r.pending[i]] = origins
	}
	if r.templates == nil {
		r.templates = map[string]tracedTemplate{}
	}
	for name := range r.pendingTemplates {
		if r.templates[name].lines == nil {
			r.templates[name] = tracedTemplate{text: answers.Texts[name], lines: answers.Lines[name]}
		}
	}
	r.pending, r.pendingTemplates = nil, nil
}

// originsOf gives the values that a field holds.
func (s *source) originsOf(path object.Path) []templating.Origin {
	s.mutex.Lock()
	_, expected := s.origins[field{s, path}]
	_, linesKnown := s.templates[s.template.Name]
	_, linesExpected := s.pendingTemplates[s.template.Name]
	s.mutex.Unlock()
	// Whoever asks this unannounced is likely to ask the same of the other objects.
	if !s.template.Verbatim && (!expected && s.scalar(path) != nil || !linesKnown && !linesExpected) {
		for _, other := range s.sources {
			if other == s || path == "" || other.scalar(path) != nil {
				other.Expect(path)
			}
		}
	}
	s.answer()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.origins[field{s, path}]
}

// templateLine gives the line of a template that wrote a line of its output.
func (r *release) templateLine(template *templating.Template, line int, show bool) place {
	text := template.Text
	if !template.Verbatim {
		r.answer()
		r.mutex.Lock()
		traced := r.templates[template.Name]
		r.mutex.Unlock()
		if text = traced.text; line >= 1 && line <= len(traced.lines) {
			line = traced.lines[line-1]
		} else {
			line = 1
		}
	}
	at, _ := r.position(templating.Place{Position: templating.LineOf(template.File, text, line)})
	if at.Template = !template.Verbatim; !show {
		at.Text = ""
	}
	return at
}

// Locate implements object.Source.
func (s *source) Locate(path object.Path) object.Position {
	origins := s.originsOf(path)
	wanted, _ := manifest.Written(s.rendered).Follow(path.Steps())
	node, output, secret := wanted[len(wanted)-1], s.rendered.Locate(path), manifest.Confidential(wanted)
	template := s.templateLine(s.template, s.linesBefore+output.Line, output.Text != "" && !secret)
	positions := make([]object.Position, len(origins))
	for i, origin := range origins {
		text := node.Value[origin.Start:origin.End]
		at, placed := s.position(origin.Place)
		if !placed {
			at = template // It was set on the command line.
		} else {
			at.Rendered, at.Via = true, &template.Position
		}
		value := &object.ChartValue{Key: origin.Key, Start: origin.Start, End: origin.End}
		if secret || s.inSecret(text) {
			at.Text, at.Number = "", ""
		}
		if node.Kind == yamltree.String && at.Number != "" && at.Number != text {
			value.Became, value.Meant = text, node.Value[:origin.Start]+at.Number+node.Value[origin.End:]
		}
		positions[i] = s.own(at)
		if positions[i].Value = value; at.declared != nil && origin.Key != "" {
			positions[i].Advice = "This is the chart's default: set " + origin.Key + " in the release's values."
		}
	}
	if len(positions) == 0 {
		position := s.own(template)
		if template.declared != nil {
			position.Advice = "No single value sets this in the chart's template: see its values.yaml, patch the result, or use another version."
		}
		return position
	}
	// A number that lost its spelling is the likeliest culprit of all.
	first := max(0, slices.IndexFunc(positions, func(p object.Position) bool { return p.Value.Became != "" }))
	best := positions[first]
	best.Value.Others = slices.Delete(positions, first, first+1)
	return best
}

// place is a position that may lie in somebody else's chart.
type place struct {
	object.Position
	// declared is where the user asks for that chart.
	declared *object.Position
}

// own gives the user's own line for a place.
func (r *release) own(at place) object.Position {
	if at.declared == nil {
		return at.Position
	}
	position := *at.declared
	// The line names a chart, so no fix of a field belongs there.
	position.Via, position.Rendered, position.Unwritable, position.Number = &at.Position, true, true, ""
	return position
}

// position is false for a value that has no line.
func (r *release) position(p templating.Place) (place, bool) {
	at := place{Position: p.Position}
	if p.Layer == 0 {
		path, declared := r.pathOf(at.File)
		if at.declared = declared; r.options.Declared != nil {
			at.declared = r.options.Declared
		}
		at.Unwritable = len(r.archive.Data) > 0 || strings.Contains(at.File, ".tgz/") || at.declared != nil
		at.File = r.options.Name(path)
		return at, true
	}
	values := r.options.Values[p.Layer-1]
	if values.Source == nil {
		at.File = values.File
		return at, values.Set == ""
	}
	if at.Position = values.Source.Locate(templating.PathOf(p.Steps)); !showsOnly(at.Text, p.Position.Text) {
		at.Text = ""
	}
	if at.Number == "" {
		at.Number = p.Position.Number
	}
	return at, true
}

// showsOnly reports whether a line is the one that was found fit to be shown, but for its indentation.
func showsOnly(line, vetted string) bool { return strings.TrimSpace(line) == strings.TrimSpace(vetted) }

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
