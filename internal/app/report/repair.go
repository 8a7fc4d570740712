package report

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
)

// Repair is what a finding's fix comes to in the files as they are.
type Repair struct {
	// Unsafe means that it needs --unsafe-fixes.
	Unsafe bool
	// Caveat says what else it changes, such as a base that overlays share.
	Caveat string
	// Left says why kcheck cannot make it. There are then no replacements.
	Left string
	// Replacements are in the order of their places, and do not overlap. There
	// are none if they might show a Secret's value.
	Replacements []Replacement
}

// Replacement puts text in the place of a stretch of a file. Lines and columns
// count from 1, columns in code points, and the end is just past the stretch.
type Replacement struct {
	File      string `json:"file"`
	Line      int    `json:"line"`
	Column    int    `json:"column"`
	EndLine   int    `json:"endLine"`
	EndColumn int    `json:"endColumn"`
	Text      string `json:"text"`
}

// Fixed is a fix that was made.
type Fixed struct {
	Rule   string `json:"rule"`
	Title  string `json:"title"`
	Safe   bool   `json:"safe"`
	File   string `json:"file"`
	Line   int    `json:"line"`
	Caveat string `json:"caveat,omitempty"`
}

// repair gives the finding's fix, if kcheck can make it.
func (r *Report) repair(f *check.Finding) (Repair, bool) {
	repair, ok := r.Repairs[f]
	return repair, ok && repair.Left == ""
}

func (r Repair) flags() string {
	if r.Unsafe {
		return "--fix --unsafe-fixes"
	}
	return "--fix"
}

// offer says how to get a finding's fix, or why it was left. It may be empty.
func (r *Report) offer(f *check.Finding) string {
	repair, ok := r.repair(f)
	switch {
	case ok && repair.Caveat != "":
		return fmt.Sprintf("%s can %s (%s)", repair.flags(), f.Fix.Title, repair.Caveat)
	case ok:
		return repair.flags() + " can " + f.Fix.Title
	case repair.Left != "" && r.Fixing:
		return "not made, as " + repair.Left
	}
	return ""
}

// fixable counts the fixes on offer, in one sentence. It may be empty.
func (r *Report) fixable() string {
	safe, unsafe := 0, 0
	for f := range r.Repairs {
		if repair, ok := r.repair(f); ok && repair.Unsafe {
			unsafe++
		} else if ok {
			safe++
		}
	}
	preview := " Use --diff in place of --fix to preview."
	if r.Preview {
		preview = ""
	}
	switch {
	case safe > 0 && unsafe > 0:
		return fmt.Sprintf("--fix can fix %s, and %d more with --unsafe-fixes.", suggest.Count(safe, "finding"), unsafe) + preview
	case safe > 0:
		return fmt.Sprintf("--fix can fix %s.", suggest.Count(safe, "finding")) + preview
	case unsafe > 0:
		return fmt.Sprintf("--fix --unsafe-fixes has a guess for %s.", suggest.Count(unsafe, "finding")) + preview
	}
	return ""
}

// fixedNote sums up what --fix did, or --diff showed.
func (r *Report) fixedNote() string {
	files := map[string]bool{}
	for _, fixed := range r.Fixed {
		files[fixed.File] = true
	}
	count := fmt.Sprintf("%s in %s", suggest.Count(len(r.Fixed), "finding"), suggest.Count(len(files), "file"))
	switch {
	case len(r.Fixed) == 0:
		return "No file was changed."
	case r.Preview:
		return "The patch fixes " + count + ". No file was changed."
	}
	return "Fixed " + count + "."
}
