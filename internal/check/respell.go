package check

import (
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Respell is Guess for the name of something that holds data or rights. It gives
// nil unless the name is evidently misspelt, since a name that is merely close
// may be another workload's. Stored data, as in a claim, gets no guess at all.
func Respell(field object.Path, written, meant string) *Fix {
	if meant == "" || !suggest.Misspelt(written, meant) {
		return nil
	}
	return Guess(field, meant)
}
