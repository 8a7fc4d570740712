package templating

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// MaxChartSize bounds a chart with all of its subcharts unpacked, in bytes. Helm
// has the same limit, but for each archive by itself.
const MaxChartSize = 100 << 20

// FileCost is what a file counts for beside its content, so that empty ones are bounded too.
const FileCost = 512

// ErrTooLarge refuses a chart of more than MaxChartSize.
var ErrTooLarge = fmt.Errorf("with its subcharts unpacked, it is larger than the limit of %d MiB", MaxChartSize>>20)

// unpacked is a chart's files, with those of archived subcharts as if in folders.
type unpacked struct {
	files []*archive.BufferedFile
	// names gives each file's name as a File has it.
	names []string
	size  int
}

// add takes a file by its own name, and by the name under which Helm is to see it.
func (u *unpacked) add(name, seenAs string, data []byte) error {
	if u.size += len(data) + len(name) + FileCost; u.size > MaxChartSize {
		return ErrTooLarge
	}
	if isArchivedSubchart(seenAs) {
		return u.addArchive(name+"/", seenAs+".unpacked/", data)
	}
	// Helm renames files and copies charts, but a file keeps its time, which thus can carry its index.
	u.files = append(u.files, &archive.BufferedFile{Name: seenAs, Data: data, ModTime: time.Unix(int64(len(u.names)), 0)})
	u.names = append(u.names, name)
	return nil
}

func (u *unpacked) addArchive(prefix, seenBelow string, data []byte) error {
	files, err := archive.LoadArchiveFiles(bytes.NewReader(data))
	if err != nil && strings.Contains(err.Error(), "larger than") {
		return ErrTooLarge
	} else if err != nil {
		return fmt.Errorf("%s is no chart archive: %w", strings.TrimSuffix("its file "+prefix, "/"), err)
	}
	for _, file := range files {
		if err := u.add(prefix+file.Name, seenBelow+file.Name, file.Data); err != nil {
			return err
		}
	}
	return nil
}

// isArchivedSubchart matches charts/a.tgz and charts/a/charts/b.tgz, as Helm does.
func isArchivedSubchart(name string) bool {
	steps := strings.Split(name, "/")
	for i, step := range steps {
		if i%2 == 0 && step != "charts" || i%2 == 1 && strings.IndexAny(step, "_.") == 0 {
			return false
		}
	}
	return len(steps)%2 == 0 && path.Ext(name) == ".tgz"
}

func (u *unpacked) nameOf(file *common.File) string { return u.names[file.ModTime.Unix()] }

func (u *unpacked) documents(name string) []*manifest.Document {
	if i := slices.Index(u.names, name); i >= 0 {
		return manifest.Documents(name, u.files[i].Data)
	}
	return nil
}

func (r *release) load() *Failure {
	var err error
	if len(r.Archive.Data) > 0 {
		err = r.addArchive("", "", r.Archive.Data)
	}
	for _, file := range r.Files {
		if err == nil {
			err = r.add(file.Name, file.Name, file.Content.Data)
		}
	}
	if err == nil {
		r.chart, err = loader.LoadFiles(r.files)
	}
	if err != nil {
		return r.unloadable(err)
	}
	return nil
}

// atChart places a failure at a field of Chart.yaml.
func (r *release) atChart(cause Cause, field object.Path, reason string) *Failure {
	return &Failure{Cause: cause, Reason: reason, Place: Place{Position: r.locate("Chart.yaml", field)}}
}

func (r *release) locate(file string, field object.Path) object.Position {
	position := object.Position{File: file, Line: 1, Column: 1}
	for _, document := range r.documents(file) {
		if position = document.Locate(field); document.Value().Items != nil {
			break
		}
	}
	return position
}

const checkBuiltChart = "check the chart that your build makes from it"

func (r *release) unloadable(err error) *Failure {
	if errors.Is(err, ErrTooLarge) || strings.Contains(err.Error(), "unsupported chart version") {
		return r.atChart(Unsupported, "name", err.Error())
	}
	// Release pipelines often fill in a chart's version.
	for _, document := range r.documents("Chart.yaml") {
		text := document.Value().Text("version") + document.Value().Text("name")
		if _, broken := document.Fault(); broken {
			text = document.Text()
		}
		if placeholder.Find(text) != "" {
			failure := r.atChart(Unsupported, "version", "its Chart.yaml is a template")
			failure.Help = checkBuiltChart
			return failure
		}
	}
	for i, name := range r.names {
		base, data := path.Base(name), r.files[i].Data
		if base != "Chart.yaml" && base != "values.yaml" || !strings.Contains(err.Error(), "cannot load "+base) {
			continue
		}
		if _, err := loader.LoadValues(bytes.NewReader(data)); err == nil {
			continue
		}
		failure := unreadableValues(name, data)
		if bytes.Contains(data, []byte(": {{")) {
			failure.Cause, failure.Reason, failure.Help = Unsupported, "its values are a template", checkBuiltChart
		}
		return failure
	}
	reason, _, _ := strings.Cut(err.Error(), ": error ") // What follows may quote values.
	return r.atChart(Broken, "name", fmt.Sprintf("Helm cannot load this chart: %.200s", reason))
}

// wrongEncoding is nil for a file whose encoding is no fault.
func wrongEncoding(name string, data []byte) *Failure {
	encoding := manifest.WideEncoding(data)
	if encoding == "" {
		return nil
	}
	return &Failure{
		Cause: Broken, Reason: "this file is " + encoding + ", which Helm cannot read", Help: "save the file as UTF-8",
		Place: Place{Position: object.Position{File: name, Line: 1, Column: 1}},
	}
}

func unreadableValues(name string, data []byte) *Failure {
	if failure := wrongEncoding(name, data); failure != nil {
		return failure
	}
	for _, document := range manifest.Documents(name, data) {
		if fault, broken := document.Fault(); broken {
			fault.Position.Text = ""
			failure := &Failure{Cause: Unparsable, Reason: fault.Message, Help: fault.Help, Place: Place{Position: fault.Position}}
			if fault.Kind == object.NotRendered {
				failure.Cause = Unsupported
			}
			return failure
		}
	}
	return &Failure{
		Cause: Broken, Reason: "Helm cannot read these values", Help: `write them as "key: value" lines`,
		Place: Place{Position: object.Position{File: name, Line: 1, Column: 1}},
	}
}

func (r *release) missingDependencies() *Failure {
	present := map[string]bool{}
	for _, child := range r.chart.Dependencies() {
		present[child.Name()] = true
	}
	var missing []string
	for _, wanted := range r.chart.Metadata.Dependencies {
		if !present[wanted.Name] {
			missing = append(missing, wanted.Name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	return r.atChart(MissingDependency, "dependencies", "its charts folder lacks "+suggest.List(slices.Compact(missing), 5))
}
