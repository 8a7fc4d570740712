package templating

import (
	"encoding/json"
	"slices"
)

// Lookup is a template's question for one object of the cluster.
type Lookup struct{ Kind, Namespace, Name string }

// Answer is the object that a Lookup finds, as JSON.
type Answer struct {
	Lookup
	Object []byte
}

// lookup finds only what the job holds, and notes each question.
func (r *release) lookup(_, kind, namespace, name string) map[string]any {
	asked, found := Lookup{kind, namespace, name}, map[string]any{}
	if !slices.Contains(r.asked, asked) {
		r.asked = append(r.asked, asked)
	}
	for _, answer := range r.Answers {
		if answer.Lookup == asked {
			_ = json.Unmarshal(answer.Object, &found) // What is no object is not found.
		}
	}
	return found
}
