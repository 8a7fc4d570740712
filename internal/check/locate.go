package check

import (
	"cmp"
	"runtime"
	"sort"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Locate gives findings their source positions, and sorts them by place.
func Locate(findings []Finding) {
	// A source parses its text again, so all of an object's findings go together.
	var pending [][]*Finding
	places := map[*object.Object]int{}
	for i := range findings {
		if f := &findings[i]; f.Position.File == "" && f.Object != nil && f.Object.Source != nil {
			place, seen := places[f.Object]
			if !seen {
				place, places[f.Object], pending = len(pending), len(pending), append(pending, nil)
			}
			pending[place] = append(pending[place], f)
			f.expect()
		}
	}
	parallel.Map(pending, runtime.GOMAXPROCS(0), func(ofObject []*Finding) struct{} {
		for _, f := range ofObject {
			f.Position = f.Object.Source.Locate(f.Field)
			f.pointAtCulprit()
			f.adviseQuotes()
		}
		return struct{}{}
	})
	for i := range findings {
		if f := &findings[i]; f.Position.Advice != "" {
			f.Help, f.Position.Advice = strings.TrimPrefix(f.Help+"\n"+f.Position.Advice, "\n"), ""
		}
	}
	Sort(findings)
}

// expect announces the fields that the finding and its fix will ask for.
func (f *Finding) expect() {
	if object.Expect(f.Object.Source, f.Field); f.Fix != nil {
		for _, edit := range f.Fix.Edits {
			object.Expect(f.Object.Source, edit.Field)
		}
	}
}

// Sort puts findings in their stable order: by place, object and rule.
func Sort(findings []Finding) { sort.Sort(byPlace(findings)) }

// byPlace compares findings where they lie, since they are large to copy.
type byPlace []Finding

func (s byPlace) Len() int      { return len(s) }
func (s byPlace) Swap(i, j int) { s[i], s[j] = s[j], s[i] }

func (s byPlace) Less(i, j int) bool {
	a, b := &s[i], &s[j]
	order := cmp.Or(
		strings.Compare(a.Position.File, b.Position.File),
		cmp.Compare(a.Position.Line, b.Position.Line),
		cmp.Compare(a.Position.Column, b.Position.Column),
	)
	if order == 0 && a.Object != b.Object {
		order = strings.Compare(a.Ref().String(), b.Ref().String())
	}
	if order == 0 {
		order = cmp.Or(cmp.Compare(a.Field, b.Field), strings.Compare(a.Rule, b.Rule), strings.Compare(a.Message, b.Message))
	}
	return order < 0
}

// Ref names the finding's object. It is zero if there is none.
func (f *Finding) Ref() object.Ref {
	if f.Object == nil {
		return object.Ref{}
	}
	return f.Object.Ref()
}
