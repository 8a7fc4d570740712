// Package fix makes the fixes of findings in the files that they came from.
// Edits are made in memory and checked again, and only then written.
package fix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/app/fix/rewrite"
	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// One fix may bring another fault to light, but not without end.
const mostRounds = 20

var (
	errNoCure = errors.New("the finding comes back after it: something else sets the field, or needs it as it is")
	errBreaks = errors.New("the chart or kustomization would then not render")
)

// Options say which fixes to make, and whether to write them.
type Options struct {
	// Unsafe takes in the fixes that guess.
	Unsafe bool
	// Preview gives a patch, and writes nothing.
	Preview bool
}

// Checked is the outcome of a check, and its input.
type Checked struct {
	Report *report.Report
	Scopes []*object.Scope
	// Drafts, which only Offer heeds, are the texts that were read in place of files.
	Drafts unsaved.Files
}

// Check checks the whole input, reading drafts in place of their files.
type Check func(unsaved.Files) (Checked, error)

// Outcome is what fixing came to.
type Outcome struct {
	// Report is about the files as they are on disk now.
	Report *report.Report
	// Patch is set by a preview.
	Patch []byte
	// Unsaved tells of the files that could not be written.
	Unsaved error
}

type session struct {
	*workspace
	Options
	// refused holds the fixes that were tried and taken back.
	refused map[identity]error
}

// identity knows a fix again in a later check.
type identity struct {
	rule, scope, edits string
	object             object.Ref
}

func identify(f *check.Finding) identity {
	// A rendered field may be traced to another file once it is edited.
	scope := f.Position.File
	if len(f.Scopes) > 0 {
		scope = f.Scopes[0]
	}
	return identity{f.Rule, scope, fmt.Sprint(f.Fix.Edits), f.Ref()}
}

// Run fixes and checks until nothing is left to fix. If the context ends first,
// no file is written.
func Run(ctx context.Context, run Check, options Options) (Outcome, error) {
	first, err := run(nil)
	if err != nil {
		return Outcome{}, err
	}
	s := &session{workspace: newWorkspace(), Options: options, refused: map[identity]error{}}
	s.writes = !s.Preview
	var final Checked
	var made []*plan
	for refusals := -1; refusals < len(s.refused); {
		refusals = len(s.refused)
		s.reset()
		if final, made, err = s.attempt(ctx, run, first); cmp.Or(ctx.Err(), err) != nil {
			return Outcome{}, cmp.Or(ctx.Err(), err)
		}
	}
	var outcome Outcome
	if s.Preview {
		outcome.Patch, final = s.patch(secretsIn(first.Scopes)), first
		s.reset()
	} else if failures := s.save(); len(failures) > 0 {
		for _, key := range slices.Sorted(maps.Keys(failures)) {
			outcome.Unsaved = errors.Join(outcome.Unsaved, fmt.Errorf("not fixed: %w", failures[key]))
		}
		made = slices.DeleteFunc(made, func(p *plan) bool { return failures[p.piece.file.key] != nil })
		if final, err = run(nil); err != nil {
			return Outcome{}, errors.Join(outcome.Unsaved, err)
		}
		s.workspace = newWorkspace()
	}
	s.offer(final, true)
	if !s.Preview && outcome.Unsaved == nil {
		outcome.Unsaved = s.staleFiles(final.Report)
	}
	outcome.Report = final.Report
	outcome.Report.Fixing, outcome.Report.Preview, outcome.Report.Fixed = true, s.Preview, listed(made)
	return outcome, nil
}

// staleFiles tells of the files that had changed before their fixes could be planned.
func (s *session) staleFiles(r *report.Report) (failures error) {
	told := map[string]bool{}
	for _, f := range withFixes(r) {
		if repair := r.Repairs[f]; repair.Left == errStale.Error() && (s.Unsafe || !repair.Unsafe) && !told[f.Position.File] {
			told[f.Position.File] = true
			failures = errors.Join(failures, fmt.Errorf("not fixed: %s has changed since kcheck read it", f.Position.File))
		}
	}
	return failures
}

func (s *session) allows(p *plan) bool { return s.Unsafe || !p.unsafe }

// attempt stops early if it refuses a fix, and must then be made anew.
func (s *session) attempt(ctx context.Context, run Check, checked Checked) (Checked, []*plan, error) {
	var made []*plan
	done := map[identity]bool{}
	for range mostRounds {
		round, known := s.newRound(), secretsIn(checked.Scopes)
		var plans []*plan
		asked := map[identity]int{}
		for _, f := range withFixes(checked.Report) {
			if id := identify(f); s.refused[id] == nil {
				plans = append(plans, round.plan(f))
				asked[id]++
			}
		}
		latest := commit(ctx, plans, func(p *plan, edited *rewrite.Document) bool {
			return s.allows(p) && (!s.Preview || p.piece.file.patchable(p.piece.splices(edited), known) == nil)
		})
		if len(latest) == 0 {
			break
		}
		for _, p := range latest {
			// A look-alike that was not made will be back, and proves nothing.
			id := identify(p.finding)
			if asked[id]--; asked[id] == 0 {
				done[id] = true
			}
		}
		next, err := run(s.drafts())
		if err != nil || s.refuse(done, latest, checked.Report, next.Report) {
			return next, nil, err
		}
		checked, made = next, append(made, latest...)
	}
	return checked, made, nil
}

// refuse notes the fixes that did not help, or did harm, and reports any.
func (s *session) refuse(done map[identity]bool, latest []*plan, before, after *report.Report) bool {
	count := len(s.refused)
	for _, f := range withFixes(after) {
		if id := identify(f); done[id] {
			s.refused[id] = errNoCure
		}
	}
	if after.Checked.Objects >= before.Checked.Objects {
		return len(s.refused) > count
	}
	suspects := slices.DeleteFunc(slices.Clone(latest), func(p *plan) bool {
		return !slices.ContainsFunc(after.Findings, func(f check.Finding) bool {
			return f.Object == nil && slices.ContainsFunc(f.Scopes, func(scope string) bool { return slices.Contains(p.finding.Scopes, scope) })
		})
	})
	if len(suspects) == 0 {
		suspects = latest
	}
	for _, p := range suspects {
		if p.position.Rendered {
			s.refused[identify(p.finding)] = errBreaks
		}
	}
	return len(s.refused) > count
}

// listed names each fix once, in the order of the files.
func listed(made []*plan) []report.Fixed {
	var all []report.Fixed
	for _, p := range made {
		f := p.finding
		all = append(all, report.Fixed{Rule: f.Rule, Title: title(f.Fix), Safe: !p.unsafe, File: p.position.File, Line: p.position.Line, Caveat: p.caveat})
	}
	slices.SortFunc(all, func(a, b report.Fixed) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, cmp.Compare(a.Title, b.Title))
	})
	return slices.Compact(all)
}

// title names the field, since the list has no excerpt to show what "it" is.
func title(fix *check.Fix) string {
	verb, rest, _ := strings.Cut(fix.Title, " it ")
	steps := fix.Edits[0].Field.Steps()
	if len(steps) == 0 || !slices.Contains([]string{"change", "put", "move", "rename"}, verb) {
		return fix.Title
	}
	name := steps[len(steps)-1]
	if _, err := strconv.Atoi(name); err == nil && len(steps) > 1 {
		name = string(object.Path(steps[len(steps)-2]).Key(name))
	}
	return verb + " " + name + " " + rest
}
