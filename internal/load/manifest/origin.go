package manifest

import "github.com/kcheck-dev/kcheck/internal/object"

// Origin gives the document in which an object is written, and the steps that
// lead to it there. The document is nil for a rendered object.
func Origin(source object.Source) (*Document, []string) {
	switch source := source.(type) {
	case *Document:
		return source, nil
	case *listItem:
		return source.document, source.steps
	default:
		return nil, nil
	}
}

// File gives the name by which positions call the document's file.
func (d *Document) File() string { return d.file }

// Start gives the line and column at which the document's Text begins.
func (d *Document) Start() (line, column int) { return d.line, d.column }
