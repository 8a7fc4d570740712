// Package compare sets two revisions of the input side by side. It has the base stand for what is
// deployed, and tells what the change breaks, mends and does.
package compare

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Comparison is the units of two revisions.
type Comparison struct {
	// Head has an empty unit for each that the change removes.
	Base, Head []run.Job
	pairs      []*pair
	// worlds groups the indexes of the pairs that go to one cluster.
	worlds [][]int
	// refused holds the objects of the base that no cluster can have taken.
	refused map[*object.Object]bool
}

// pair is one unit in both revisions. Its index is that of its job in Head.
type pair struct {
	head *object.Scope
	// base is nil for a new unit, and baseIndex is the place of its job.
	base      *object.Scope
	baseIndex int
	vanished  bool
	deployed  []*cluster.Deployed
}

// Key names a unit in both revisions.
type Key struct{ Environment, ID string }

// KeyOf gives a scope's key.
func KeyOf(scope *object.Scope) Key {
	if scope.Environment == nil {
		return Key{ID: scope.ID}
	}
	return Key{scope.Environment.Name, scope.ID}
}

// New pairs the units. Where one has no real target, the base is taken to be deployed by the tool, but for what its results show to be refused.
func New(base, head []run.Job, before []check.Result, tool Tool) *Comparison {
	c := &Comparison{Base: base, Head: slices.Clone(head), refused: refusedIn(before)}
	c.pairUp()
	c.worlds = c.group()
	for _, members := range c.worlds {
		c.deploy(members, tool)
	}
	return c
}

func (c *Comparison) pairUp() {
	unpaired := map[Key][]int{}
	for i, job := range c.Base {
		unpaired[KeyOf(job.Scope)] = append(unpaired[KeyOf(job.Scope)], i)
	}
	taken := make([]bool, len(c.Base))
	for _, job := range c.Head {
		p, key := &pair{head: job.Scope}, KeyOf(job.Scope)
		if same := unpaired[key]; len(same) > 0 {
			p.base, p.baseIndex, taken[same[0]], unpaired[key] = c.Base[same[0]].Scope, same[0], true, same[1:]
		}
		c.pairs = append(c.pairs, p)
	}
	c.pairMoved(taken)
	for i, job := range c.Base {
		if !taken[i] {
			c.addVanished(i, job)
		}
	}
}

// likeness says how well a new unit fits a vanished one.
type likeness struct {
	head      *pair
	baseIndex int
	// shared counts the objects that both have. Traces counts those that are unchanged, and those that lie where they did.
	shared, traces int
}

// pairMoved gives each new unit the vanished one that it is most like, as when a folder is renamed.
func (c *Comparison) pairMoved(taken []bool) {
	type held struct {
		*object.Object
		baseIndex int
	}
	had := map[name][]held{}
	for i, job := range c.Base {
		for _, o := range job.Scope.Objects {
			if !taken[i] {
				had[nameOf(o)] = append(had[nameOf(o)], held{o, i})
			}
		}
	}
	var fits []*likeness
	for _, p := range c.pairs {
		if p.base != nil {
			continue
		}
		found := map[int]*likeness{}
		for _, o := range p.head.Objects {
			for _, old := range had[nameOf(o)] {
				if found[old.baseIndex] == nil {
					found[old.baseIndex] = &likeness{head: p, baseIndex: old.baseIndex}
					fits = append(fits, found[old.baseIndex])
				}
				found[old.baseIndex].count(old.Object, o)
			}
		}
	}
	slices.SortStableFunc(fits, func(a, b *likeness) int { return cmp.Compare(b.shared+b.traces, a.shared+a.traces) })
	for _, fit := range fits {
		p, base := fit.head, c.Base[fit.baseIndex].Scope
		if p.base == nil && !taken[fit.baseIndex] && isRenameOf(p.head, base) && 2*fit.shared >= len(p.head.Objects) {
			p.base, p.baseIndex, taken[fit.baseIndex] = base, fit.baseIndex, true
		}
	}
}

func (l *likeness) count(old, o *object.Object) {
	l.shared++
	if bytes.Equal(old.JSON, o.JSON) {
		l.traces++
	}
	if old.Source != nil && o.Source != nil && old.Source.Locate("").File == o.Source.Locate("").File {
		l.traces++
	}
}

// isRenameOf is false for a Flux or Argo CD object of another name, which is another unit to its controller too.
func isRenameOf(head, base *object.Scope) bool {
	return head.Deployer == nil && base.Deployer == nil || head.ID == base.ID
}

// addVanished stands an empty unit in for one that is gone, so that what it leaves is judged.
func (c *Comparison) addVanished(index int, job run.Job) {
	base := job.Scope
	empty := &object.Scope{ID: base.ID, Name: base.Name, Path: base.Path, Origins: base.Origins}
	if base.Environment != nil {
		empty.Environment = &object.Environment{Name: base.Environment.Name}
	}
	for _, other := range c.Head {
		if other.Scope.Environment != nil && KeyOf(other.Scope).Environment == KeyOf(base).Environment && other.Checker.Target == job.Checker.Target {
			empty.Environment = other.Scope.Environment
			break
		}
	}
	c.pairs = append(c.pairs, &pair{head: empty, base: base, baseIndex: index, vanished: true})
	c.Head = append(c.Head, run.Job{Scope: empty, Checker: job.Checker})
}

// name is an object's identity in a cluster.
type name struct {
	group string
	object.Ref
}

func nameOf(o *object.Object) name { return name{o.GVK.Group, o.Ref()} }

// group finds the pairs whose objects are in one cluster at once. Units that
// define the same object, such as two overlays, each have their own.
func (c *Comparison) group() (worlds [][]int) {
	type place struct {
		environment string
		target      *cluster.Target
	}
	type claim struct {
		place
		name
	}
	placeOf := func(i int) place { return place{KeyOf(c.pairs[i].head).Environment, c.Head[i].Checker.Target} }
	alone := map[int]bool{}
	for _, side := range []func(*pair) *object.Scope{func(p *pair) *object.Scope { return p.head }, func(p *pair) *object.Scope { return p.base }} {
		first := map[claim]int{}
		for i, p := range c.pairs {
			for _, o := range cmp.Or(side(p), &object.Scope{}).Objects {
				key := claim{placeOf(i), nameOf(o)}
				other, claimed := first[key]
				if !claimed {
					first[key] = i
				} else if other != i && p.head.Deployer == nil && o.GVK.Kind != "Namespace" && o.GVK.Kind != "CustomResourceDefinition" {
					alone[i], alone[other] = true, true
				}
			}
		}
	}
	shared := map[place]int{}
	for i := range c.pairs {
		at, known := shared[placeOf(i)]
		switch {
		case known && !alone[i]:
			worlds[at] = append(worlds[at], i)
		case alone[i]:
			worlds = append(worlds, []int{i})
		default:
			shared[placeOf(i)], worlds = len(worlds), append(worlds, []int{i})
		}
	}
	return worlds
}
