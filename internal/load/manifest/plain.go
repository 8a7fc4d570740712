package manifest

import "github.com/kcheck-dev/kcheck/internal/object"

// Text gives a file as UTF-8 with "\n" after every line, however it was saved.
func Text(data []byte) string {
	text, _ := decodeText("", data)
	return text
}

// Unreadable says why a file's size or encoding keeps it from being read, if so.
func Unreadable(name string, data []byte) *object.Problem {
	_, problem := decodeText(name, data)
	return problem
}

// Duplicate finds a key that the document has twice in one mapping.
func (d *Document) Duplicate() (object.Problem, bool) {
	v := d.view()
	if len(v.Duplicates) == 0 {
		return object.Problem{}, false
	}
	second := int(v.Duplicates[0].Second)
	position := v.span(second, second)
	position.Text = ""
	return object.Problem{Kind: object.DuplicateKey, Message: "the key " + v.Duplicates[0].Key + " is written twice", Position: position}, true
}
