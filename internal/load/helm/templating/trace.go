package templating

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Helm keeps no record of where output came from. A value is a suspect if a field
// holds its text. One trial render gives every suspect a stand-in of its own, and
// the stand-ins that turn up in the field tell which values set it. Further trials,
// with fewer stand-ins, are only for the fields that those disturbed.

// mostRanks is how many of an unsettled field's suspects are tried one by one.
const mostRanks = 4

// leaf is one scalar of the merged values, or a chart's appVersion.
type leaf struct {
	steps []string
	value any
	// appVersionOf is nil for a value.
	appVersionOf *chart.Chart
}

// span is a part of a field's text.
type span struct{ start, end int }

// question is a Field, and what is known of it so far.
type question struct {
	Field
	// pieces holds the parts of its text that some value has.
	pieces map[string]span
	// culprits is final once it is settled.
	culprits []*leaf
	settled  bool
}

type tracer struct {
	*release
	Inquiry
	// byText holds the leaves by each way in which a template may print them.
	byText map[string][]*leaf
	places memo.Map[*leaf, *Place]
	open   []*question
	lines  map[string][]int
}

func trace(inquiry Inquiry) Answers {
	t := &tracer{release: &release{Job: inquiry.Job}, Inquiry: inquiry, byText: map[string][]*leaf{}, lines: map[string][]int{}}
	if t.load() != nil || t.prepare() != nil {
		return Answers{}
	}
	t.addLeaves(t.top["Values"], nil)
	t.addAppVersions(t.chart)
	questions := make([]*question, len(inquiry.Fields))
	for i, field := range inquiry.Fields {
		questions[i] = &question{Field: field, pieces: piecesOf(field.Text)}
		maps.DeleteFunc(questions[i].pieces, func(text string, _ span) bool { return t.byText[text] == nil })
		if len(questions[i].pieces) > 0 {
			t.open = append(t.open, questions[i])
		}
	}
	t.settle()
	answers := Answers{Lines: t.lines, Texts: map[string]string{}}
	for name := range inquiry.LineCounts {
		if file := t.byName[name]; file != nil {
			answers.Texts[name] = string(file.Data)
		}
	}
	for _, q := range questions {
		answers.Origins = append(answers.Origins, t.origins(q))
	}
	return answers
}

func (t *tracer) settle() {
	t.try(trial{suspects: t.suspects(), narrow: true, complete: true})
	if len(t.open) > 0 {
		// A number or a switch is likelier than a string to change the shape of the output.
		t.try(trial{suspects: slices.DeleteFunc(t.suspects(), func(l *leaf) bool { _, isText := l.value.(string); return !isText })})
	}
	ranked := map[*question][]*leaf{}
	for _, q := range t.open {
		ranked[q] = t.rank(q, t.suspectsOf(q.pieces))
	}
	for rank := range mostRanks {
		var suspects []*leaf
		for _, q := range t.open {
			if rank < len(ranked[q]) {
				suspects = append(suspects, ranked[q][rank])
			}
		}
		if len(suspects) > 0 {
			t.try(trial{suspects: suspects})
		}
	}
	if len(t.lines) < len(t.LineCounts) {
		t.try(trial{})
	}
}

func (t *tracer) addLeaves(value any, steps []string) {
	switch value.(type) {
	case string, bool, int64, float64:
		t.addLeaf(&leaf{steps: steps, value: value})
	}
	eachChild(value, func(step string, child any) { t.addLeaves(child, append(slices.Clip(steps), step)) })
}

func (t *tracer) addAppVersions(c *chart.Chart) {
	t.addLeaf(&leaf{value: c.Metadata.AppVersion, appVersionOf: c})
	for _, child := range c.Dependencies() {
		t.addAppVersions(child)
	}
}

func (t *tracer) addLeaf(l *leaf) {
	for _, text := range spellings(l.value) {
		t.byText[text] = append(t.byText[text], l)
	}
}

// spellings allows for a large number, which a template prints as 1.234567e+06, and toYaml in full.
func spellings(value any) []string {
	if number, ok := value.(float64); ok {
		return slices.Compact([]string{fmt.Sprint(number), strconv.FormatFloat(number, 'f', -1, 64)})
	}
	return []string{fmt.Sprint(value)}
}

// piecesOf cuts only at separators, which keeps "1" from being a suspect in every version number.
func piecesOf(text string) map[string]span {
	const separators, mostCuts = ":/@-_=, ", 40
	starts, ends := []int{0}, []int{len(text)}
	for i := 0; i < len(text) && len(starts) < mostCuts; i++ {
		if strings.IndexByte(separators, text[i]) >= 0 {
			starts, ends = append(starts, i+1), append(ends, i)
		} else if text[i] == 'v' && starts[len(starts)-1] == i {
			starts = append(starts, i+1)
		}
	}
	pieces := map[string]span{}
	for _, start := range starts {
		for _, end := range ends {
			if start < end {
				pieces[text[start:end]] = span{start, end}
			}
		}
	}
	return pieces
}

func (t *tracer) suspects() []*leaf {
	all := map[string]span{}
	for _, q := range t.open {
		maps.Copy(all, q.pieces)
	}
	return t.suspectsOf(all)
}

func (t *tracer) suspectsOf(pieces map[string]span) (suspects []*leaf) {
	for text := range pieces {
		suspects = append(suspects, t.byText[text]...)
	}
	return suspects
}

// spanOf finds a leaf's text in the field.
func (q *question) spanOf(l *leaf) (span, bool) {
	for _, text := range spellings(l.value) {
		if at, found := q.pieces[text]; found {
			return at, true
		}
	}
	return span{}, false
}

// likeness counts the steps of a leaf's path that are also in the field's.
func (q *question) likeness(l *leaf) (count int) {
	field := strings.ToLower(q.Template + "/" + strings.Join(q.Steps, "/"))
	for _, step := range l.steps {
		if strings.Contains(field, strings.ToLower(step)) {
			count++
		}
	}
	return count
}

// rank puts first the user's own values, and then those that end the field,
// since an image's tag is likelier to be wrong than its registry.
func (t *tracer) rank(q *question, leaves []*leaf) []*leaf {
	type grade struct {
		given, likeness int
		span
	}
	grades := make(map[*leaf]grade, len(leaves))
	for _, l := range leaves {
		if place := t.place(l); place != nil {
			at, _ := q.spanOf(l)
			grades[l] = grade{given: min(place.Layer, 1), likeness: q.likeness(l), span: at}
		}
	}
	return slices.SortedFunc(maps.Keys(grades), func(x, y *leaf) int {
		a, b := grades[x], grades[y]
		return cmp.Or(b.given-a.given, b.end-a.end, a.start-b.start, b.likeness-a.likeness, slices.Compare(x.steps, y.steps))
	})
}

// place is nil for a value that no layer has, as one that was imported from a subchart.
func (t *tracer) place(l *leaf) *Place {
	return t.places.Get(l, func() *Place {
		if l.appVersionOf == nil {
			if place, found := t.placeOf(l.steps); found {
				return &place
			}
			return nil
		}
		i := slices.IndexFunc(l.appVersionOf.Raw, func(file *common.File) bool { return file.Name == "Chart.yaml" })
		return &Place{Position: t.locate(t.nameOf(l.appVersionOf.Raw[i]), "appVersion")}
	})
}

func (t *tracer) origins(q *question) (origins []Origin) {
	for _, l := range t.rank(q, q.culprits) {
		at, _ := q.spanOf(l)
		origins = append(origins, Origin{Place: *t.place(l), Key: keyOf(l.steps), Start: at.start, End: at.end})
	}
	return origins
}

// trial is one render with stand-ins, and with line numbers in the templates that are asked about.
type trial struct {
	suspects []*leaf
	// narrow leaves out the templates that are unlikely to matter.
	narrow bool
	// complete means that all suspects take part, so a field that stays the same holds no value.
	complete bool
}

func (t *tracer) try(attempt trial) {
	standIns := newStandIns(attempt.suspects, t.byText)
	values := t.values()
	for l, standIn := range standIns.of {
		if l.appVersionOf == nil {
			setValue(values, l.steps, standIn)
		}
	}
	marked, err := t.execute(t.trialChart(standIns, attempt.narrow), values, standIns.functions())
	if err != nil {
		return
	}
	parts, sameShape := map[string][]Part{}, map[string]bool{}
	for name, count := range t.LineCounts {
		plain, lines := readMarks(marked[name])
		parts[name], sameShape[name] = Split(plain), strings.Count(plain, "\n") == count
		if sameShape[name] && t.lines[name] == nil {
			t.lines[name] = lines
		}
	}
	var objects memo.Map[*Part, []*object.Object]
	t.open = slices.DeleteFunc(t.open, func(q *question) bool {
		// In output of another shape, the same path may lead to another item.
		if q.Part >= len(parts[q.Template]) || attempt.complete && !sameShape[q.Template] {
			return false
		}
		part := &parts[q.Template][q.Part]
		if found := objects.Get(part, func() []*object.Object { return part.Read(t.Reading).Objects }); q.Index < len(found) {
			trail, whole := manifest.Written(found[q.Index].Source).Follow(q.Steps)
			if whole {
				q.judge(trail[len(trail)-1].Value, standIns, attempt.complete)
			}
		}
		return q.settled
	})
}

func (q *question) judge(text string, standIns *standIns, complete bool) {
	q.culprits = slices.DeleteFunc(standIns.in(text), func(l *leaf) bool {
		_, holds := q.spanOf(l)
		return !holds || text == q.Text
	})
	q.settled = len(q.culprits) > 0 || complete && text == q.Text
}

func (t *tracer) trialChart(standIns *standIns, narrow bool) *chart.Chart {
	return rewritten(t.chart, func(original, copied *chart.Chart) {
		for l, standIn := range standIns.of {
			if l.appVersionOf == original {
				copied.Metadata.AppVersion = fmt.Sprint(standIn)
			}
		}
		copied.Templates = nil
		for _, file := range original.Templates {
			if _, asked := t.LineCounts[path.Join(original.ChartFullPath(), file.Name)]; asked {
				file = &common.File{Name: file.Name, Data: []byte(markLines(string(file.Data)))}
			} else if narrow && !isHelper(file.Name) && !mayBeUsed(file, original.Templates) {
				continue
			}
			copied.Templates = append(copied.Templates, file)
		}
	})
}

// mayBeUsed reports whether another template may include this one, or what it defines.
func mayBeUsed(file *common.File, all []*common.File) bool {
	name := []byte(strings.TrimPrefix(file.Name, "templates") + `"`)
	return bytes.Contains(file.Data, []byte(`define "`)) || slices.ContainsFunc(all, func(other *common.File) bool { return bytes.Contains(other.Data, name) })
}
