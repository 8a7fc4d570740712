package object

// Source maps an object's fields back to the text that set them. It is safe
// for concurrent use, and comparable: equal sources mean the same manifest.
type Source interface {
	// Locate gives the place of a field: its value if that is a scalar, else
	// its key. A field that is not written gives its nearest written parent,
	// and the empty path gives the object's kind.
	Locate(Path) Position
}

// Traced is a Source of rendered objects, for which placing many fields at once
// costs about as much as placing one.
type Traced interface {
	Source
	// Expect says that Locate will be asked for this path.
	Expect(Path)
	// FromTemplate reports whether a Helm template made the object.
	FromTemplate() bool
}

// Expect lets a source place all the paths that it is told of together.
func Expect(source Source, path Path) {
	if traced, ok := source.(Traced); ok {
		traced.Expect(path)
	}
}

// FromTemplate reports whether a Helm template made the object. It renders nothing.
func FromTemplate(o *Object) bool {
	traced, ok := o.Source.(Traced)
	return ok && traced.FromTemplate()
}

// ChartValue is a value of a Helm chart that went into a field.
type ChartValue struct {
	// Key sets it, as in image.tag. It is empty for the chart's appVersion.
	Key string
	// Start and End bound its text within the field's, in bytes.
	Start, End int
	// Became is set if it was written without quotes, and so became a number with another
	// spelling: 1.10 became 1.1. Position.Number is what was written, and Meant the whole field with that.
	Became, Meant string
	// Others are the places of the field's further values.
	Others []Position
}

// Position is a place in a file. Lines and columns count from 1, and columns
// count Unicode code points. The zero Position is nowhere.
type Position struct {
	File         string
	Line, Column int
	// EndColumn is the column just past the offending text, on the same line.
	EndColumn int
	// Text is the source line, to be shown as an excerpt. It is empty where
	// the line might hold a Secret's value.
	Text string
	// Number is the spelling of the value here, if that is a number.
	Number string
	// Value is set if this is where a chart got a field's value.
	Value *ChartValue
	// Via is a second place that leads to this one, such as the template that
	// uses a line of Helm values.
	Via *Position
	// Rendered means that kustomize or Helm made the field from this place, so
	// the text here need not be the field's value, nor lie at the field's path.
	Rendered bool
	// Template means that the place is in a Helm template, which is not YAML.
	Template bool
	// Shared means that several kustomize roots use this file.
	Shared bool
	// Unwritable means that no fix can be made here: the place is inside a chart
	// archive or a remote base, or only stands for one.
	Unwritable bool
	// Advice is a sentence on how to change a field that is not written here. It joins a finding's help.
	Advice string
}

// ProblemKind classifies a fault in reading a manifest.
type ProblemKind int

// The faults that reading can find.
const (
	// Syntax: the document does not parse, or is no usable object.
	Syntax ProblemKind = iota
	// WrongType: a value that the API server cannot decode into its field.
	WrongType
	// MisplacedField: a real field, at the wrong depth.
	MisplacedField
	// MisspeltField: a near miss of a field that is valid here.
	MisspeltField
	// UnknownField: a field that kcheck does not know. A newer cluster may.
	UnknownField
	// DuplicateKey: a key written twice in one mapping. kubectl takes the last
	// and says nothing.
	DuplicateKey
	// Placeholder: a variable, such as ${REPLICAS}, in a typed field.
	Placeholder
	// RenderFailed: kustomize or Helm refuses this input.
	RenderFailed
	// NotRendered: kcheck could not render this input, which may well be fine.
	NotRendered
	// SourceMissing: a chart, version, path or set of values that a deployer names does not exist.
	SourceMissing
)

// Problem is a fault in reading a manifest. Its texts never hold a Secret's
// value.
type Problem struct {
	Kind          ProblemKind
	Message, Help string
	Position      Position
	// Cause is what like problems share, so that they are told as one.
	Cause string
	// Doubt, if set, is a sentence on why the deploy gets past the problem.
	Doubt string
	// Field is the offending field, if the document parsed.
	Field Path
	// Intended is where a misplaced or misspelt field belongs.
	Intended Path
	// Meant is the scalar of the wrong type that only needs its quotes added or,
	// if Bare, removed.
	Meant string
	Bare  bool
}
