// Package templating is the part of rendering a chart that runs Helm's code. It
// reads no file and contacts nothing, so it can run in a worker.
package templating

import (
	"slices"
	"time"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// The largest charts take about two seconds.
const timeLimit = 30 * time.Second

// Render renders a chart once.
var Render = &worker.Task[Job, Output]{Name: "helm", Limit: timeLimit, Do: render, Storable: func(job Job, output Output) bool {
	return output.Failure == nil && !HoldsSecrets(job, output)
}}

// Trace finds what set some fields of a rendered chart.
var Trace = &worker.Task[Inquiry, Answers]{Name: "helm trace", Limit: 2 * timeLimit, Do: trace, Storable: func(inquiry Inquiry, _ Answers) bool {
	return !inquiry.Secret
}}

// HoldsSecrets reports whether a Secret's values went into a render, or came out of it.
func HoldsSecrets(job Job, output Output) bool {
	return slices.ContainsFunc(job.Values, func(v Values) bool { return v.Secret }) ||
		slices.ContainsFunc(output.Templates, func(t Template) bool { return manifest.HoldsSecretValues([]byte(t.Text)) })
}

// Job is a chart, and all that Helm would be told about a release of it.
type Job struct {
	// Archive is a packaged chart. Files are added to what it holds, if there is one.
	Archive worker.Blob
	Files   []File
	// Values are laid over the chart's own, the last on top.
	Values             []Values
	Release, Namespace string
	KubeVersion        string
	APIVersions        []string
	Manner
}

// Manner is how a deployer departs from a plain "helm install".
type Manner struct {
	// MoreAPIVersions are served besides those of the target.
	MoreAPIVersions []string
	// WithoutDefaults leaves out the chart's own values.yaml, though not those of its subcharts.
	WithoutDefaults      bool
	SkipCRDs, SkipSchema bool
	// Answers are all that lookup finds.
	Answers []Answer
}

// File is a file of a chart. Its name starts from the chart's folder, has slashes,
// and may lead through archives: charts/db-1.0.0.tgz/values.yaml.
type File struct {
	Name    string
	Content worker.Blob
}

// Values is one layer of values: Text, or else Set.
type Values struct {
	Text             worker.Blob
	Set              string
	AsString, Secret bool
}

// Output is a rendered chart, or why there is none.
type Output struct {
	Failure *Failure
	// Asked is what a render that failed has looked up.
	Asked []Lookup
	// Library means that the chart cannot be installed by itself.
	Library   bool
	Release   object.Release
	Templates []Template
	Unread    []Unread
}

// Template is what one template, or one file of the crds folder, gave.
type Template struct {
	// Name is what Helm calls it, and File is the name of a File.
	Name, File, Text string
	// Verbatim means that Text is the file as it is written.
	Verbatim bool
}

// Place is a position in the chart or in the given values.
type Place struct {
	// Layer counts Job.Values from 1. If it is 0, Position.File names a File.
	Layer int
	// Steps lead to the value within its layer.
	Steps    []string
	Position object.Position
}

// Cause says what could make a failed render work.
type Cause int

// The causes of a failure.
const (
	// Broken: only a change to the chart or to the text of the values.
	Broken Cause = iota
	// Unparsable is Broken, for text that is no YAML.
	Unparsable
	// WrongValues: other values.
	WrongValues
	// NoCluster: what the chart would find in a cluster.
	NoCluster
	// MissingDependency: helm dependency build.
	MissingDependency
	// Unsupported: nothing, and yet the chart may well be fine.
	Unsupported
)

// Failure is why a chart was not rendered. It quotes no value.
type Failure struct {
	Cause Cause
	// Help may be empty.
	Reason, Help string
	Place        Place
}

// Inquiry asks where fields of a job's output were set.
type Inquiry struct {
	Job Job
	// Reading is how the output was read.
	Reading manifest.Options
	// LineCounts gives the length of the output of each template that is asked about.
	LineCounts map[string]int
	Fields     []Field
	// Secret means that the job holds secrets.
	Secret bool
}

// Field is a scalar in a rendered object.
type Field struct {
	Template string
	// Part counts the documents of the template's output, and Index the objects in that one.
	Part, Index int
	Steps       []string
	Text        string
}

// Answers is the result of an Inquiry.
type Answers struct {
	// Lines gives, for each template, the line that wrote each line of its output.
	// It lacks those for which that could not be found.
	Lines map[string][]int
	// Texts holds the templates that were asked about.
	Texts map[string]string
	// Origins holds the values in each field, the likeliest culprit first.
	Origins [][]Origin
}

// Origin is a value that is part of a field.
type Origin struct {
	Place Place
	// Key is what sets it in the release's values. It is empty for the chart's appVersion.
	Key string
	// Start and End bound its text in the field.
	Start, End int
}
