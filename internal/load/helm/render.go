// Package helm renders charts, and traces the fields of the result back to the
// values and templates that set them.
package helm

import (
	"context"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/load/helm/templating"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Tasks are what a worker must be able to do for this package.
func Tasks() []worker.Handler { return []worker.Handler{templating.Render, templating.Trace} }

// Options says how to render a chart.
type Options struct {
	// Options.Namespace is the release's namespace.
	manifest.Options
	// Release defaults to the chart's name.
	Release string
	// Values are laid over the chart's own, the last on top.
	Values []Values
	// Deployed means that Values are all that the release gets, even if there are
	// none. Like any given values, it makes a failure to render an error.
	Deployed bool
	// Partial means that some values are missing or made up, so a failure proves nothing.
	Partial bool
	// KubeVersion and APIVersions describe the target. Without them, templates
	// see the built-in kinds of the newest release that kcheck knows.
	KubeVersion string
	APIVersions []string
	templating.Manner

	// Name gives the name by which positions call an absolute path.
	Name func(path string) string
	// FS holds the chart. The default is the disk.
	FS vfs.FS
	// Workers may be nil.
	Workers *worker.Pool
	// Fetch, if set, gets a dependency that the charts folder lacks. It gives the
	// path in FS of its archive or folder, or else why there is none.
	Fetch func(context.Context, Dependency) (path string, problem *object.Problem)
	// Lookup, if set, gives the JSON of an object of the cluster, or nil. It is asked only if the chart fails for want of one.
	Lookup func(object.Ref) []byte
	// Declared is set for a chart that is not the user's own. It is where the user
	// asks for it, and stands for every place inside it.
	Declared *object.Position
}

// Values is one layer of values: Text, or else Set.
type Values struct {
	// Text is YAML or JSON, and File its name.
	Text []byte
	File string
	// Source, if set, locates the values in place of File.
	Source object.Source
	// Set has the form of Helm's --set, or of --set-string if AsString is true.
	Set      string
	AsString bool
	// Secret keeps their lines out of excerpts, and the render out of the cache.
	Secret bool
}

// CheckSet reports whether text has the form of Helm's --set. Its error does
// not quote the text, which may hold a password.
func CheckSet(text string) error {
	if _, err := strvals.Parse(text); err != nil {
		return templating.ErrBadSet
	}
	return nil
}

// Result is a rendered chart.
type Result struct {
	manifest.File
	// Rendered is false for a library chart, and if there are only problems.
	Rendered bool
	// Sources lists the templates that gave objects, by their names.
	Sources []string
	// Read lists the absolute paths of the files that were read, and of the folders
	// that were listed, even if the render failed. The given values are not among them.
	Read []string
	// Release is set if it was rendered.
	Release *object.Release
}

// release is one rendering of a chart.
type release struct {
	options Options
	*gathered
	job     templating.Job
	objects []*object.Object
	tracer
}

// Render renders the chart folder or archive at an absolute path. Unless it is
// given a way to fetch, it contacts nothing. It is safe for concurrent use.
func Render(ctx context.Context, chartPath string, options Options) *Result {
	if options.Rendered, options.KeepNulls = true, true; options.FS == nil {
		options.FS = vfs.Disk
	}
	r := &release{options: options, gathered: &gathered{fs: options.FS, path: chartPath}}
	result := r.render(ctx)
	// Sources keep the release, which must not keep all that its caller has.
	result.Read, r.options.Fetch = r.read, nil
	return result
}

func (r *release) render(ctx context.Context) *Result {
	if problem := r.gather(ctx); problem != nil {
		return failed(*problem)
	}
	options := r.options
	r.job = templating.Job{
		Archive: r.archive, Files: r.files, Release: options.Release, Namespace: options.Namespace,
		KubeVersion: options.KubeVersion, APIVersions: options.APIVersions, Manner: options.Manner,
	}
	for _, v := range options.Values {
		r.job.Values = append(r.job.Values, templating.Values{Text: worker.NewBlob(v.Text), Set: v.Set, AsString: v.AsString, Secret: v.Secret})
	}
	output, err := r.run(ctx)
	switch {
	case err != nil:
		return failed(r.unsupported(err))
	case output.Failure != nil:
		return failed(r.explain(output.Failure))
	case output.Library:
		return &Result{}
	}
	// Findings are placed after loading has ended.
	r.ctx, r.output = context.WithoutCancel(ctx), output
	result, faults := r.readObjects()
	if r.needsValues(len(faults) > 0) {
		return failed(r.explain(r.atChart(templating.WrongValues, "its default values leave an image blank")))
	}
	r.placeProblems(result, faults)
	for _, value := range output.Unread {
		at, _ := r.position(value.Place)
		result.Release.Unread = append(result.Release.Unread, object.UnreadValue{Key: value.Key, Meant: value.Meant, Position: r.own(at)})
	}
	return result
}

// run tries again while the chart fails for want of objects that can be had.
func (r *release) run(ctx context.Context) (templating.Output, error) {
	const mostRounds = 8
	for round := 0; ; round++ {
		output, err := templating.Render.Run(ctx, r.options.Workers, r.job)
		if err != nil || output.Failure == nil || output.Failure.Cause != templating.NoCluster || r.options.Lookup == nil || round == mostRounds {
			return output, err
		}
		known := len(r.job.Answers)
		for _, asked := range output.Asked {
			if slices.ContainsFunc(r.job.Answers, func(answer templating.Answer) bool { return answer.Lookup == asked }) {
				continue
			}
			if found := r.options.Lookup(object.Ref(asked)); found != nil {
				r.job.Answers = append(r.job.Answers, templating.Answer{Lookup: asked, Object: found})
			}
		}
		if len(r.job.Answers) == known {
			return output, nil
		}
	}
}

func failed(problem object.Problem) *Result {
	return &Result{File: manifest.File{Problems: []object.Problem{problem}}}
}

// fault is a problem at a line of a template's output.
type fault struct {
	object.Problem
	template *templating.Template
}

func (r *release) readObjects() (*Result, []fault) {
	result := &Result{Rendered: true, Release: &r.output.Release}
	var faults []fault
	for i := range r.output.Templates {
		template, before := &r.output.Templates[i], len(result.Objects)
		for i, part := range templating.Split(template.Text) {
			file := part.Read(r.options.Options)
			for j, o := range file.Objects {
				if !isTest(o) {
					result.Objects = append(result.Objects, o)
					s := &source{release: r, template: template, part: i, index: j, linesBefore: part.LinesBefore, rendered: o.Source}
					o.Source, r.sources = s, append(r.sources, s)
				}
			}
			for _, problem := range file.Problems {
				problem.Position.Line += part.LinesBefore
				faults = append(faults, fault{Problem: problem, template: template})
			}
			result.Skipped += file.Skipped
		}
		if len(result.Objects) > before {
			path, _ := r.pathOf(template.File)
			result.Sources = append(result.Sources, r.options.Name(path))
		}
	}
	r.objects = slices.Clone(result.Objects)
	return result, faults
}

func (r *release) placeProblems(result *Result, faults []fault) {
	for _, f := range faults {
		r.expectLines(f.template)
	}
	manifest.PlaceProblems(result.Objects)
	for _, f := range faults {
		f.Message, f.Position = "once rendered, "+f.Message, r.own(r.templateLine(f.template, f.Position.Line, f.Position.Text != ""))
		result.Problems = append(result.Problems, f.Problem)
	}
}

// isTest reports whether only "helm test" creates the object.
func isTest(o *object.Object) bool {
	hooks := o.Value.GetAnnotations()["helm.sh/hook"]
	return hooks != "" && !slices.ContainsFunc(strings.Split(hooks, ","), func(hook string) bool {
		return !strings.HasPrefix(strings.TrimSpace(hook), "test")
	})
}
