package check

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/parallel"
)

// Locate gives findings their source positions, and sorts them by place.
func Locate(findings []Finding) {
	pending := make([]*Finding, 0, len(findings))
	for i := range findings {
		if f := &findings[i]; f.Position.File == "" && f.Object != nil && f.Object.Source != nil {
			pending = append(pending, f)
		}
	}
	parallel.Map(pending, runtime.GOMAXPROCS(0), func(f *Finding) struct{} {
		f.Position = f.Object.Source.Locate(f.Field)
		return struct{}{}
	})
	Sort(findings)
}

// Sort puts findings in their stable order: by place, object and rule.
func Sort(findings []Finding) {
	slices.SortFunc(findings, func(a, b Finding) int {
		if byPlace := cmp.Or(
			cmp.Compare(a.Position.File, b.Position.File),
			cmp.Compare(a.Position.Line, b.Position.Line),
			cmp.Compare(a.Position.Column, b.Position.Column),
		); byPlace != 0 {
			return byPlace
		}
		return cmp.Or(
			cmp.Compare(a.Ref().String(), b.Ref().String()),
			cmp.Compare(a.Field, b.Field),
			cmp.Compare(a.Rule, b.Rule),
			cmp.Compare(a.Message, b.Message),
		)
	})
}

// Ref names the finding's object. It is zero if there is none.
func (f *Finding) Ref() object.Ref {
	if f.Object == nil {
		return object.Ref{}
	}
	return f.Object.Ref()
}
