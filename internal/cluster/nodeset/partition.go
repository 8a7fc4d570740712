package nodeset

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Partition groups nodes by a value, such as that of a label. Nobody changes it.
type Partition[V comparable] struct {
	table   *Table
	byValue map[V]*group[V]
	groups  []*group[V]
	// of is each node's group, or nil.
	of []*group[V]
	// large groups have bits of their own, which take less room than their lists.
	large         []*group[V]
	covered, lone Set
}

type group[V comparable] struct {
	value   V
	members []uint
	set     *Set
}

// Group makes a partition. It leaves out the nodes for which valueOf gives false.
func Group[V comparable](t *Table, valueOf func(*corev1.Node) (V, bool)) *Partition[V] {
	p := &Partition[V]{table: t, byValue: map[V]*group[V]{}, of: make([]*group[V], len(t.nodes)), covered: t.None(), lone: t.None()}
	for i, node := range t.nodes {
		value, ok := valueOf(node)
		if !ok {
			continue
		}
		g := p.byValue[value]
		if g == nil {
			g = &group[V]{value: value}
			p.byValue[value], p.groups = g, append(p.groups, g)
		}
		g.members, p.of[i] = append(g.members, uint(i)), g
	}
	for _, g := range p.groups {
		switch size := len(g.members); {
		case size == 1:
			g.addTo(p.lone)
		case size > len(t.nodes)/64:
			set := t.None()
			g.addTo(set)
			g.set, p.large = &set, append(p.large, g)
		}
		g.addTo(p.covered)
	}
	return p
}

func (g *group[V]) addTo(set Set) {
	if g.set != nil {
		set.AddAll(*g.set)
		return
	}
	for _, i := range g.members {
		set.bits.Set(i)
	}
}

// Covered is the nodes that have a value.
func (p *Partition[V]) Covered() Set { return p.covered }

// Lone is the nodes that share their value with no other.
func (p *Partition[V]) Lone() Set { return p.lone }

// AddTo puts the nodes of one value into a set.
func (p *Partition[V]) AddTo(set Set, value V) {
	if g := p.byValue[value]; g != nil {
		g.addTo(set)
	}
}

// With is a new set of the nodes that have any of the values.
func (p *Partition[V]) With(values ...V) Set {
	set := p.table.None()
	for _, value := range values {
		p.AddTo(set, value)
	}
	return set
}

// Samples yields each value with the first node that has it.
func (p *Partition[V]) Samples() iter.Seq2[V, *corev1.Node] {
	return func(yield func(V, *corev1.Node) bool) {
		for _, g := range p.groups {
			if !yield(g.value, p.table.nodes[g.members[0]]) {
				return
			}
		}
	}
}

// Around is a new set of the nodes that have the value of a node in the set.
func (p *Partition[V]) Around(set Set) Set {
	around := set.And(p.lone)
	for value := range p.Split(set.Without(p.lone)) {
		p.AddTo(around, value)
	}
	return around
}

// Count tells how many values the set's nodes have.
func (p *Partition[V]) Count(set Set) int {
	if p.covered.Within(set) {
		return len(p.groups)
	}
	count := set.Common(p.lone)
	for range p.Split(set.Without(p.lone)) {
		count++
	}
	return count
}

// Split yields each value that the set's nodes have, with those nodes.
func (p *Partition[V]) Split(set Set) iter.Seq2[V, iter.Seq[*corev1.Node]] {
	inSet := set.bits.Test
	return func(yield func(V, iter.Seq[*corev1.Node]) bool) {
		small := set.And(p.covered)
		for _, g := range p.large {
			if common := set.And(*g.set); !common.Empty() && !yield(g.value, common.All()) {
				return
			}
			small.RemoveAll(*g.set)
		}
		for i := range small.bits.EachSet() {
			g := p.of[i]
			if g.members[slices.IndexFunc(g.members, inSet)] != i {
				continue
			}
			members := func(yield func(*corev1.Node) bool) {
				for _, member := range g.members {
					if inSet(member) && !yield(p.table.nodes[member]) {
						return
					}
				}
			}
			if !yield(g.value, members) {
				return
			}
		}
	}
}
