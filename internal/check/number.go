package check

import (
	"fmt"
	"slices"
)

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
