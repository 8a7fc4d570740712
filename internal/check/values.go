package check

import (
	"fmt"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// pointAtCulprit moves a finding to the one of a field's values that is at fault, such as the tag rather than the repository.
func (f *Finding) pointAtCulprit() {
	if f.Culprit == 0 || f.Position.Value == nil {
		return
	}
	all := append([]object.Position{f.Position}, f.Position.Value.Others...)
	if i := slices.IndexFunc(all, func(p object.Position) bool { return p.Value.Start <= f.Culprit && f.Culprit < p.Value.End }); i >= 0 {
		f.Position = all[i]
	}
}

// adviseQuotes mends the advice of a finding whose field holds a value that YAML took for a
// number. Rules see only the rendered text, so what they guess from that would mislead.
func (f *Finding) adviseQuotes() {
	value, written := f.Position.Value, f.Position.Number
	if value == nil || value.Became == "" || written == "" || f.Severity == Unverified {
		return
	}
	advice := fmt.Sprintf("without quotes, %s is a number, which Helm writes as %s. Put it in quotes: %q", written, value.Became, written)
	if f.Fix != nil && !slices.ContainsFunc(f.Fix.Edits, func(edit Edit) bool { return edit.Field == f.Field }) {
		f.Help += "\nAlso, " + advice
		return
	}
	if f.Fix == nil && f.Help != "" {
		advice += "\nIf that is not the cause, " + f.Help
	}
	f.Help, f.Fix = advice, &Fix{Title: "put it in quotes", Safe: true, Edits: []Edit{{Field: f.Field, Value: value.Meant}}}
}
