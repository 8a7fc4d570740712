package object

// Source maps an object's fields back to the text that set them. It is safe
// for concurrent use, and comparable: equal sources mean the same manifest.
type Source interface {
	// Locate gives the place of a field: its value if that is a scalar, else
	// its key. A field that is not written gives its nearest written parent,
	// and the empty path gives the object's kind.
	Locate(Path) Position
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
	// Unwritable means that File is not on disk: it is inside a chart archive or
	// a remote base.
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
