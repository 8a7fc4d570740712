package helm

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func (r *release) name() string { return filepath.ToSlash(r.options.Name(r.path)) }

func (r *release) unchecked() string { return "chart " + r.name() + " was not checked: " }

func (r *release) valuesHelp() string {
	return fmt.Sprintf("give the values that you deploy with: kcheck %s --values FILE, or --set KEY=VALUE", r.name())
}

// chartProblem places a problem at a field of Chart.yaml.
func (r *release) chartProblem(kind object.ProblemKind, field object.Path, message, help string) *object.Problem {
	position := object.Position{File: r.options.Name(r.path), Line: 1, Column: 1}
	for _, document := range r.documents("Chart.yaml") {
		if position = document.Locate(field); document.Value().Items != nil {
			break
		}
	}
	position.Unwritable = !folder.Exists(r.path)
	return &object.Problem{Kind: kind, Message: message, Help: help, Position: position}
}

func (r *release) documents(name string) []*manifest.Document {
	path := filepath.Join(r.path, name)
	if r.chart != nil {
		for _, file := range r.chart.Raw {
			if file.Name == name {
				return manifest.Documents(r.options.Name(path), file.Data)
			}
		}
	}
	data, _ := os.ReadFile(path) //nolint:gosec // A file of the user's chart.
	return manifest.Documents(r.options.Name(path), data)
}

func (r *release) unloadable(err error) *object.Problem {
	// Release pipelines often fill in a chart's version.
	for _, document := range r.documents("Chart.yaml") {
		if _, broken := document.Fault(); placeholder.Find(document.Value().Text("version")+document.Value().Text("name")) != "" || broken && placeholder.Find(document.Text()) != "" {
			return r.chartProblem(object.NotRendered, "version", r.unchecked()+"its Chart.yaml is a template", "check the chart that your build makes from it")
		}
	}
	for _, document := range slices.Concat(r.documents("Chart.yaml"), r.documents("values.yaml")) {
		if fault, broken := document.Fault(); broken {
			if fault.Position.Text = ""; strings.Contains(document.Text(), ": {{") {
				fault.Kind, fault.Message, fault.Help = object.NotRendered, r.unchecked()+"its values are a template", "check the chart that your build makes from it"
			}
			return &fault
		}
	}
	reason, _, _ := strings.Cut(err.Error(), ": error ") // What follows may quote values.
	reason = strings.ReplaceAll(reason, r.path, r.name())
	kind := object.RenderFailed
	if strings.Contains(reason, "larger than") || strings.Contains(reason, "unsupported chart version") {
		kind = object.NotRendered
	}
	return r.chartProblem(kind, "name", fmt.Sprintf("Helm cannot load %s: %.200s", r.name(), reason), "for the whole message, run: helm lint "+r.name())
}

func (r *release) missingDependencies() *object.Problem {
	var missing []string
	var visit func(*chart.Chart)
	visit = func(c *chart.Chart) {
		for _, wanted := range c.Metadata.Dependencies {
			if child := subchart(c, wanted.Name); child == nil {
				missing = append(missing, wanted.Name)
			} else if _, local := r.homes[child]; local {
				visit(child)
			}
		}
	}
	if visit(r.chart); len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	return r.chartProblem(object.NotRendered, "dependencies", r.unchecked()+"its charts folder lacks "+suggest.List(slices.Compact(missing), 5), "run: helm dependency build "+r.name())
}

var errorPlace = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([^\s("]+/templates/[^\s:]+):(\d+)(?::\d+)?\)?:?`) })

// explain tells a template that no values could mend from one that may only
// lack values, or a cluster to look things up in.
func (r *release) explain(err error) object.Problem {
	text := err.Error()
	problem := *r.chartProblem(object.NotRendered, "name", "", r.valuesHelp())
	reason := text
	for _, match := range errorPlace().FindAllStringSubmatchIndex(text, -1) {
		if file, known := r.files[text[match[2]:match[3]]]; known {
			line, _ := strconv.Atoi(text[match[4]:match[5]])
			problem.Position, reason = r.lineOf(file, line, !bytes.Contains(bytes.ToLower(file.Data), []byte("secret"))), text[match[1]:]
		}
	}
	if _, after, found := strings.Cut(reason, " at <"); found {
		reason = strings.Replace(after, ">:", ":", 1)
	}
	reason = r.scrub(strings.Join(strings.Fields(reason), " "))
	if strings.HasPrefix(text, "parse error") || strings.Contains(text, "no template \"") {
		problem.Kind, problem.Message, problem.Help = object.RenderFailed, "Helm cannot render this template: "+reason, "for the whole message, run: helm template "+r.name()
	} else {
		problem.Message = r.unchecked() + reason
	}
	return problem
}

// scrub removes the values that a template's own message may quote.
func (r *release) scrub(text string) string {
	const shortest = 4
	leaves := leavesOf(r.top["Values"], nil)
	slices.SortFunc(leaves, func(a, b leaf) int { return len(b.text) - len(a.text) })
	for _, l := range leaves {
		_, isBool := l.value.(bool)
		given := slices.ContainsFunc(r.given, func(w written) bool { return w.find(l) != nil })
		if value := strings.Join(strings.Fields(l.text), " "); !isBool && len(value) >= shortest && (given || l.soundsSecret()) {
			text = strings.ReplaceAll(text, value, "***")
		}
	}
	return fmt.Sprintf("%.300s", text)
}

// validate holds values to the schemas of a chart and its subcharts. A schema
// that needs another document is passed over.
func (r *release) validate(c *chart.Chart, values map[string]any, prefix string) *object.Problem {
	if refusal, ok := errors.AsType[*jsonschema.ValidationError](validateSchema(c.Schema, values)); ok {
		var places []string
		for causes := []*jsonschema.ValidationError{refusal}; len(causes) > 0; causes = append(causes[1:], causes[0].Causes...) {
			if cause := causes[0]; len(cause.Causes) == 0 {
				places = append(places, fmt.Sprintf(".%s%s (%s)", prefix, strings.Join(cause.InstanceLocation, "."), strings.Join(cause.ErrorKind.KeywordPath(), " ")))
			}
		}
		slices.Sort(places)
		reason := "values.schema.json refuses the values at " + suggest.List(slices.Compact(places), 3)
		if len(r.options.Values) == 0 || strings.Contains(reason, "(required)") || strings.Contains(reason, "(minLength)") {
			return r.chartProblem(object.NotRendered, "name", r.unchecked()+reason, r.valuesHelp())
		}
		return r.chartProblem(object.RenderFailed, "name", reason, "for the whole message, run helm template with the same values")
	}
	for _, child := range c.Dependencies() {
		childValues, _ := values[child.Name()].(map[string]any)
		if problem := r.validate(child, childValues, prefix+child.Name()+"."); problem != nil {
			return problem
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

// needsValues recognises a chart that is never installed with its defaults: they
// leave an image blank, which may even break the YAML.
func (r *release) needsValues(result *Result) *object.Problem {
	if len(r.options.Values) > 0 {
		return nil
	}
	problem := r.chartProblem(object.NotRendered, "name", r.unchecked()+"its default values leave an image blank", r.valuesHelp())
	for name, output := range r.output {
		if len(result.Problems) > 0 && blankImage().MatchString(output) && strings.HasPrefix(r.files[name].Name, "templates/") {
			return problem
		}
	}
	for _, o := range result.Objects {
		if traced, ok := o.Source.(*source); ok && hasBlankImage(manifest.Written(traced.rendered)) {
			return problem
		}
	}
	return nil
}

var blankImage = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^[ -]*image: +\S*: *$`) })

func hasBlankImage(root *yamltree.Node) bool {
	return root.Any(func(node *yamltree.Node) bool {
		return (node.Key == "containers" || node.Key == "initContainers") && slices.ContainsFunc(node.Children(), func(container *yamltree.Node) bool {
			image := container.Text("image")
			return container.Get("image") != nil && (image == "" || strings.Trim(image, ":/") != image || strings.Contains(image, "/:") || strings.Contains(image, "<nil>"))
		})
	})
}
