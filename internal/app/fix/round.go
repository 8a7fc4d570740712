package fix

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/app/fix/rewrite"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var (
	errEncrypted  = errors.New("SOPS signs this document: edit it with sops")
	errScattered  = errors.New("its fields are set in different places")
	errOverridden = errors.New("the source says so already, and something later overrides it")
)

// round turns the findings of one check into edits.
type round struct {
	*workspace
	pieces map[pieceKey]*piece
}

type pieceKey struct {
	file         *file
	line, column int
}

// piece is a document of a file, or a patch inside one.
type piece struct {
	file     *file
	document *manifest.Document
	start    int
	// before is as the check saw it, and after has this round's changes.
	before, after *rewrite.Document
	plans         []*plan
	touched       [][]string

	// A long document is edited in sections, which are kept by where they start.
	divisible func() bool
	sections  memo.Map[int, *piece]
	// byOffset gives the nodes whose key or value starts at an offset of the file.
	byOffset func() map[int][]trail
	// matched is a document of the check that was found to have the same text.
	matched *manifest.Document
}

// plan is a finding's fix, in terms of its source.
type plan struct {
	finding *check.Finding
	piece   *piece
	changes []rewrite.Change
	// position is where the first change is, or goes.
	position object.Position
	unsafe   bool
	caveat   string
	// left is why it cannot be made.
	left error
}

func (w *workspace) newRound() *round { return &round{workspace: w, pieces: map[pieceKey]*piece{}} }

func (r *round) piece(f *file, document *manifest.Document) (*piece, error) {
	if document == nil {
		return nil, errStale
	}
	line, column := document.Start()
	key := pieceKey{f, line, column}
	if known := r.pieces[key]; known != nil {
		return known, nil
	}
	parsed, err := rewrite.Parse(document.Text())
	if err != nil {
		return nil, err
	}
	if parsed.Root.Get("sops", "mac") != nil {
		return nil, errEncrypted
	}
	start := f.offset(line, column)
	start += strings.Index(f.text[start:], document.Text()) // Past a byte order mark.
	p := &piece{file: f, document: document, start: start, before: parsed, after: parsed, divisible: sync.OnceValue(parsed.Divisible)}
	p.byOffset, r.pieces[key] = sync.OnceValue(p.indexOffsets), p
	return p, nil
}

// plan finds where each of a fix's edits goes.
func (r *round) plan(f *check.Finding) *plan {
	p := &plan{finding: f}
	for _, edit := range f.Fix.Edits {
		at, change, err := r.resolve(f, edit)
		if err == nil && p.piece != nil && p.piece != at.piece {
			err = errScattered
		}
		if p.left = err; err != nil {
			p.piece = nil
			break
		}
		if p.piece == nil {
			p.piece, p.position, p.caveat = at.piece, at.position, at.caveat
		}
		p.changes = append(p.changes, change)
	}
	if p.grade(); p.piece != nil {
		p.narrow()
		p.piece.plans = append(p.piece.plans, p)
	} else {
		p.left = cmp.Or(p.left, errNoFile)
	}
	return p
}

// grade takes account of who else reads the place. What the API server rejects
// is wrong for every overlay, but other faults may be one cluster's alone.
func (p *plan) grade() {
	p.unsafe = !p.finding.Fix.Safe || p.position.Shared && p.finding.Predicts != check.Rejected
	switch {
	case p.position.Shared:
		p.caveat = "in " + p.position.File + ", a base that other overlays may share"
	case p.position.Via != nil:
		p.caveat = "in Helm values, which other fields and releases may share"
	}
}

// applyTo makes all of the plan's changes, or none.
func (p *plan) applyTo(document *rewrite.Document) (*rewrite.Document, error) {
	var others []rewrite.Change
	for _, other := range p.piece.plans {
		if other != p && (p.unsafe || !other.unsafe) {
			others = append(others, other.changes...)
		}
	}
	for _, change := range p.changes {
		var err error
		if document, err = document.Apply(change, others); err != nil {
			return nil, err
		}
	}
	return document, nil
}

// try makes the plan alone, and keeps nothing.
func (p *plan) try() (*rewrite.Document, error) {
	if p.left != nil {
		return nil, p.left
	}
	edited, err := p.applyTo(p.piece.before)
	if err == nil && edited == p.piece.before {
		return nil, errOverridden
	}
	return edited, err
}

func (p *piece) splices(edited *rewrite.Document) []splice {
	return splicesBetween(p.before.Text, edited.Text, p.start)
}

// take adds a plan, which alone gives the edited text, to its piece. One that
// meets an earlier change waits for the next check, which may not ask for it.
func (p *piece) take(plan *plan, edited *rewrite.Document) bool {
	var paths [][]string
	for _, change := range plan.changes {
		if paths = append(paths, p.reach(change)); change.MoveTo != nil {
			paths = append(paths, change.MoveTo)
		}
	}
	if p.after != p.before {
		var err error
		meets := slices.ContainsFunc(paths, func(a []string) bool {
			return slices.ContainsFunc(p.touched, func(b []string) bool { return sharedSteps(a, b) == min(len(a), len(b)) })
		})
		if edited, err = plan.applyTo(p.after); err != nil || meets && edited != p.after {
			return false
		}
	}
	p.after, p.touched = edited, append(p.touched, paths...)
	return true
}

// reach is the path of a change, or of the list to which it appends.
func (p *piece) reach(change rewrite.Change) []string {
	if trail := rewrite.Walk(p.before.Root, change.Path); last(trail).Kind == yamltree.Sequence {
		return change.Path[:len(trail)-1]
	}
	return change.Path
}

// appends counts the items that the plan adds to lists.
func (p *plan) appends() (count int) {
	for _, change := range p.changes {
		if p.piece != nil && len(p.piece.reach(change)) < len(change.Path) {
			count++
		}
	}
	return count
}

func sharedSteps(a, b []string) int {
	count := 0
	for count < min(len(a), len(b)) && a[count] == b[count] {
		count++
	}
	return count
}

// commit edits the files with the plans that are allowed and fit together.
func commit(ctx context.Context, plans []*plan, allowed func(*plan, *rewrite.Document) bool) (made []*plan) {
	edited := map[*file][]*piece{}
	// Mending an item of a list may remove the need for a new one.
	slices.SortStableFunc(plans, func(a, b *plan) int { return a.appends() - b.appends() })
	for _, p := range plans {
		if ctx.Err() != nil {
			break
		}
		alone, err := p.try()
		if err != nil || !allowed(p, alone) {
			continue
		}
		f, first := p.piece.file, p.piece.after == p.piece.before
		if first && slices.ContainsFunc(edited[f], p.piece.overlaps) || !p.piece.take(p, alone) {
			continue
		}
		if made = append(made, p); first {
			edited[f] = append(edited[f], p.piece)
		}
	}
	for f, pieces := range edited {
		var splices []splice
		for _, p := range pieces {
			splices = append(splices, p.splices(p.after)...)
		}
		f.apply(splices)
	}
	return made
}

// overlaps is true of a kustomization and a patch inside it.
func (p *piece) overlaps(other *piece) bool {
	return p.start < other.start+len(other.before.Text) && other.start < p.start+len(p.before.Text)
}
