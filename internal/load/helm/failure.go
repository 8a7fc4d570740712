package helm

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/text/shell"
	"github.com/kcheck-dev/kcheck/internal/load/helm/templating"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const pipeHelp = "render it with helm template, and pipe the result to kcheck -"

// atChart places a failure at the chart's name.
func (r *release) atChart(cause templating.Cause, reason string) *templating.Failure {
	position := object.Position{File: "Chart.yaml", Line: 1, Column: 1}
	data, _ := r.fs.ReadFile(filepath.Join(r.path, position.File)) // An archive has no line to show.
	if document := documentOf([]templating.File{{Name: position.File, Content: worker.Blob{Data: data}}}, position.File, position.File); document != nil {
		position = document.Locate("name")
	}
	return &templating.Failure{Cause: cause, Reason: reason, Place: templating.Place{Position: position}}
}

func (r *release) unsupported(reason error) object.Problem {
	return r.explain(r.atChart(templating.Unsupported, reason.Error()))
}

func (r *release) explain(failure *templating.Failure) object.Problem {
	name := filepath.ToSlash(r.options.Name(r.path))
	position, placed := r.position(failure.Place)
	if !placed {
		position, _ = r.position(r.atChart(failure.Cause, "").Place)
	}
	problem := object.Problem{Kind: object.NotRendered, Message: "chart " + name + " was not checked: " + failure.Reason, Position: r.own(position)}
	wholeMessage := "for the whole message, run: helm template " + shell.Path(name)
	if len(r.options.Values) > 0 || r.options.Declared != nil {
		wholeMessage = "for the whole message, run helm template with the same values"
	}
	switch cause := failure.Cause; {
	case cause == templating.Unparsable:
		problem.Kind, problem.Message = object.Syntax, failure.Reason
	case cause == templating.Broken:
		problem.Kind, problem.Message, problem.Help = object.RenderFailed, failure.Reason, wholeMessage
	case cause == templating.WrongValues && r.hasAllValues():
		problem.Kind, problem.Message, problem.Help = object.RenderFailed, "Helm cannot render "+name+" with these values: "+failure.Reason, wholeMessage
	case cause == templating.WrongValues && len(r.options.Values) == 0 && !r.options.Deployed:
		problem.Help = fmt.Sprintf("give the values that you deploy with: kcheck %s --values FILE, or --set KEY=VALUE", shell.Path(name))
	case cause == templating.WrongValues:
		problem.Help = "kcheck does not have all of its values: " + pipeHelp
	case cause == templating.NoCluster:
		problem.Help = "the template asks what the cluster has: render it with helm template --dry-run=server, and pipe the result to kcheck -"
	case cause == templating.MissingDependency:
		problem.Help = "run: helm dependency build " + shell.Path(name)
	default:
		problem.Help = pipeHelp
	}
	problem.Help = cmp.Or(failure.Help, problem.Help)
	return problem
}

// hasAllValues reports whether the chart was given what it will be installed with.
func (r *release) hasAllValues() bool {
	filledLater := func(v Values) bool {
		return slices.ContainsFunc([]string{"${", `$\{`, "ENC[AES"}, func(mark string) bool {
			return bytes.Contains(v.Text, []byte(mark)) || strings.Contains(v.Set, mark)
		})
	}
	return (r.options.Deployed || len(r.options.Values) > 0) && !r.options.Partial && !slices.ContainsFunc(r.options.Values, filledLater)
}

// needsValues recognises a chart that is never installed with its defaults: they
// leave an image blank, which may even break the YAML.
func (r *release) needsValues(broken bool) bool {
	if len(r.options.Values) > 0 || r.hasAllValues() {
		return false
	}
	if broken && slices.ContainsFunc(r.output.Templates, func(t templating.Template) bool { return !t.Verbatim && blankImage().MatchString(t.Text) }) {
		return true
	}
	for i, s := range r.sources {
		if bytes.Contains(r.objects[i].JSON, []byte(`ontainers":[`)) && hasBlankImage(manifest.Written(s.rendered)) {
			return true
		}
	}
	return false
}

var blankImage = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^[ -]*image: +\S*: *$`) })

func hasBlankImage(root *yamltree.Node) bool {
	return root.Any(func(node *yamltree.Node) bool {
		return (node.Key == "containers" || node.Key == "initContainers") && slices.ContainsFunc(node.Children(), func(container *yamltree.Node) bool {
			image := container.Text("image")
			blank := image == "" || strings.Trim(image, ":/") != image || strings.Contains(image, "/:") || strings.Contains(image, "<nil>")
			return container.Get("image") != nil && blank
		})
	})
}
