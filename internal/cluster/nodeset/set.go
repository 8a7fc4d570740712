package nodeset

import (
	"iter"

	"github.com/bits-and-blooms/bitset"
	corev1 "k8s.io/api/core/v1"
)

// Set is some of a table's nodes. Copies share their contents, so only the
// maker of a set may Add to it or Remove from it.
type Set struct {
	table *Table
	bits  *bitset.BitSet
}

// Len counts the nodes.
func (s Set) Len() int { return int(s.bits.Count()) }

// Empty reports whether there is no node.
func (s Set) Empty() bool { return s.bits.None() }

// Has goes by the node's name.
func (s Set) Has(node *corev1.Node) bool {
	i, ok := s.table.byName[node.Name]
	return ok && s.bits.Test(i)
}

// Nth is the node that has n others before it.
func (s Set) Nth(n int) *corev1.Node { return s.table.nodes[s.bits.Select(uint(n))] }

// All yields the nodes in the order of their names.
func (s Set) All() iter.Seq[*corev1.Node] {
	return func(yield func(*corev1.Node) bool) {
		for i := range s.bits.EachSet() {
			if !yield(s.table.nodes[i]) {
				return
			}
		}
	}
}

// Clone is a new set of the same nodes.
func (s Set) Clone() Set { return Set{s.table, s.bits.Clone()} }

// And is a new set of the nodes in both.
func (s Set) And(other Set) Set { return Set{s.table, s.bits.Intersection(other.bits)} }

// Without is a new set of the nodes that are not in the other.
func (s Set) Without(other Set) Set { return Set{s.table, s.bits.Difference(other.bits)} }

// Common counts the nodes in both.
func (s Set) Common(other Set) int { return int(s.bits.IntersectionCardinality(other.bits)) }

// Within reports whether the other has all of its nodes.
func (s Set) Within(other Set) bool { return s.bits.DifferenceCardinality(other.bits) == 0 }

// Add takes in one of the table's nodes.
func (s Set) Add(node *corev1.Node) { s.bits.Set(s.table.byName[node.Name]) }

// AddAll takes in another set.
func (s Set) AddAll(other Set) { s.bits.InPlaceUnion(other.bits) }

// Remove drops one of the table's nodes.
func (s Set) Remove(node *corev1.Node) { s.bits.Clear(s.table.byName[node.Name]) }

// RemoveAll drops another set.
func (s Set) RemoveAll(other Set) { s.bits.InPlaceDifference(other.bits) }

// Where is a new set of the nodes that pass a test. It tries every one.
func (s Set) Where(test func(*corev1.Node) bool) Set {
	passed := s.table.None()
	for i := range s.bits.EachSet() {
		if test(s.table.nodes[i]) {
			passed.bits.Set(i)
		}
	}
	return passed
}

// Sift is Where for a test that tells two nodes apart only if one of the
// distinctions does. It tries one node of each group that they leave alike.
func (s Set) Sift(distinctions []Set, test func(*corev1.Node) bool) Set {
	passed := s.table.None()
	var sift func(alike Set, distinctions []Set)
	sift = func(alike Set, distinctions []Set) {
		size := alike.Len()
		for i, distinction := range distinctions {
			if common := alike.Common(distinction); common > 0 && common < size {
				sift(alike.And(distinction), distinctions[i+1:])
				alike, size = alike.Without(distinction), size-common
			}
		}
		if size > 0 && test(alike.Nth(0)) {
			passed.AddAll(alike)
		}
	}
	sift(s, distinctions)
	return passed
}
