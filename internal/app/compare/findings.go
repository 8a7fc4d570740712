package compare

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// identity is a finding without what moving a file, or editing around it, changes.
type identity struct{ rule, object, container, field, value, message string }

var (
	generatedSuffix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-[bcdfghkmt24-9]{10}\b`) })
	placeOrCount    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\S+\.(ya?ml|json|tpl)\S*|\b\d+\b`) })
)

// identifier remembers the JSON of the objects that have findings.
type identifier map[*object.Object]any

func (documents identifier) identify(f *check.Finding) identity {
	steady := func(text string) string { return generatedSuffix().ReplaceAllString(text, "") }
	vague := func(text string) string { return placeOrCount().ReplaceAllString(steady(text), "") }
	id := identity{rule: f.Rule, container: f.Container, field: vague(string(f.Field)), message: vague(f.Message)}
	if f.Object != nil {
		id.object, id.value = steady(f.Ref().String()), steady(documents.scalarAt(f.Object, f.Field))
	}
	return id
}

// scalarAt tells another wrong value in the same place from the old one.
func (documents identifier) scalarAt(o *object.Object, field object.Path) string {
	value, parsed := documents[o]
	if !parsed {
		_ = json.Unmarshal(o.JSON, &value) // An object that was never written has no values.
		documents[o] = value
	}
	value = field.In(value)
	switch value.(type) {
	case map[string]any, []any:
		return ""
	}
	return fmt.Sprint(value)
}

// Verdict sorts the findings of both revisions. Old has an entry for each job of Head, and Mended for each of Base.
type Verdict struct{ Old, Mended []check.Result }

// Sift leaves in the head's results only what the change brings about, or leaves unverified.
func (c *Comparison) Sift(base, head []check.Result) Verdict {
	documents := identifier{}
	before, after := documents.entries(base), documents.entries(head)
	// A finding is first looked for in its own unit, so that one overlay's old fault does not excuse another's new one.
	match(before, after, func(e *entry, ofHead bool) int {
		if !ofHead {
			return e.job
		} else if p := c.pairs[e.job]; p.base != nil {
			return p.baseIndex
		}
		return -1
	})
	// An object may have moved to another unit.
	match(c.departed(before), after, func(*entry, bool) int { return 0 })

	verdict := Verdict{Old: make([]check.Result, len(head)), Mended: make([]check.Result, len(base))}
	unread := map[int]bool{}
	for _, p := range c.pairs {
		if p.base != nil && len(p.head.Problems) > 0 && len(p.head.Objects) == 0 {
			unread[p.baseIndex] = true
		}
	}
	for _, e := range before {
		if !e.matched && e.Severity > check.Unverified && !unread[e.job] {
			verdict.Mended[e.job].Findings = append(verdict.Mended[e.job].Findings, e.Finding)
		}
	}
	touched := make([]func(*object.Object) bool, len(head))
	for i := range head {
		head[i].Findings, touched[i] = nil, c.pairs[i].touched()
	}
	for _, e := range after {
		switch {
		case e.Severity == check.Unverified && touched[e.job](e.Object), !e.matched:
			head[e.job].Findings = append(head[e.job].Findings, e.Finding)
		case e.Severity == check.Error && e.Object == nil && e.Predicts == check.Rejected:
			head[e.job].Findings = append(head[e.job].Findings, stillUnread(e.Finding))
		case e.Severity > check.Unverified:
			verdict.Old[e.job].Findings = append(verdict.Old[e.job].Findings, e.Finding)
		}
	}
	return verdict
}

// stillUnread turns an old fault in the input into the gap that it leaves: it hides whatever the change does there.
func stillUnread(f check.Finding) check.Finding {
	f.Severity, f.Doubts = check.Unverified, f.Doubts|check.NotLookedAt
	f.Message = "the change was not checked here, because of a fault that the base has too: " + f.Message
	return f
}

type entry struct {
	check.Finding
	id      identity
	job     int
	matched bool
}

func (documents identifier) entries(results []check.Result) (all []*entry) {
	for job, result := range results {
		for _, f := range result.Findings {
			all = append(all, &entry{Finding: f, id: documents.identify(&f), job: job})
		}
	}
	return all
}

// match has each finding of the base excuse one of its group that is no graver.
func match(before, after []*entry, group func(e *entry, ofHead bool) int) {
	type key struct {
		identity
		group int
	}
	waiting := map[key][]*entry{}
	for _, e := range before {
		if k := (key{e.id, group(e, false)}); !e.matched {
			waiting[k] = append(waiting[k], e)
		}
	}
	for _, e := range after {
		k := key{e.id, group(e, true)}
		i := slices.IndexFunc(waiting[k], func(old *entry) bool { return old.Severity >= e.Severity })
		if i >= 0 && !e.matched {
			e.matched, waiting[k][i].matched = true, true
			waiting[k] = slices.Delete(waiting[k], i, i+1)
		}
	}
}

// departed picks the findings of the base whose object its unit no longer has.
func (c *Comparison) departed(before []*entry) []*entry {
	type place struct {
		job int
		name
	}
	kept := map[place]bool{}
	for _, p := range c.pairs {
		for _, o := range p.head.Objects {
			kept[place{p.baseIndex, nameOf(o)}] = kept[place{p.baseIndex, nameOf(o)}] || p.base != nil
		}
	}
	return slices.DeleteFunc(slices.Clone(before), func(e *entry) bool { return e.Object != nil && kept[place{e.job, nameOf(e.Object)}] })
}

// touched reports whether the change adds or alters an object. What belongs to no object may hide any change.
func (p *pair) touched() func(*object.Object) bool {
	was := p.baseObjects()
	return func(o *object.Object) bool {
		return o == nil || was[nameOf(o)] == nil || !bytes.Equal(was[nameOf(o)].JSON, o.JSON)
	}
}

func (p *pair) baseObjects() map[name]*object.Object {
	objects := map[name]*object.Object{}
	if p.base != nil {
		for _, o := range p.base.Objects {
			objects[nameOf(o)] = o
		}
	}
	return objects
}

// AfterBoth runs a sequel on the head, and then on the base of each unit to which it added a problem.
func (c *Comparison) AfterBoth(ctx context.Context, sequel run.Sequel, base, head []check.Result) (notes []string) {
	problems := make([]int, len(head))
	for i := range head {
		problems[i] = Count(head[i].Findings)
	}
	notes = sequel(ctx, c.Head, head)
	var indexes []int
	var jobs []run.Job
	var results []check.Result
	for i, p := range c.pairs {
		if p.base != nil && Count(head[i].Findings) > problems[i] {
			indexes, jobs, results = append(indexes, p.baseIndex), append(jobs, c.Base[p.baseIndex]), append(results, base[p.baseIndex])
		}
	}
	if len(jobs) > 0 {
		sequel(ctx, jobs, results)
	}
	for i, index := range indexes {
		base[index] = results[i]
	}
	return notes
}

// Count gives the number of errors and warnings about the deploy itself.
func Count(findings []check.Finding) (count int) {
	for i := range findings {
		if findings[i].Severity > check.Unverified && !isAboutSuppression(&findings[i]) {
			count++
		}
	}
	return count
}

func isAboutSuppression(f *check.Finding) bool { return f.Predicts == check.Nothing && f.Object == nil }

// WithoutOldSuppressions drops the findings about suppressions that the base has too. They arise after Sift.
func WithoutOldSuppressions(head, base []check.Finding) []check.Finding {
	old := map[string]int{}
	for i := range base {
		if isAboutSuppression(&base[i]) {
			old[base[i].Message]++
		}
	}
	return slices.DeleteFunc(head, func(f check.Finding) bool {
		old[f.Message]--
		return isAboutSuppression(&f) && old[f.Message] >= 0
	})
}
