package nodeset

import (
	"math"
	"math/bits"
	"slices"

	"github.com/bits-and-blooms/bitset"
	corev1 "k8s.io/api/core/v1"
)

// Gauge holds an amount for each node, at first zero. It is stored as one set
// for each binary digit, so that all nodes are compared or summed at once.
type Gauge struct {
	table *Table
	// used has the digits that any amount has had. The others' sets are nil.
	used   uint64
	digits [63]*bitset.BitSet
}

// NewGauge makes a gauge for the table's nodes.
func (t *Table) NewGauge() *Gauge { return &Gauge{table: t} }

// Clone is a new gauge with the same amounts.
func (g *Gauge) Clone() *Gauge {
	clone := *g
	for digit, ones := range g.digits {
		if ones != nil {
			clone.digits[digit] = ones.Clone()
		}
	}
	return &clone
}

// Put sets a node's amount, which must not be negative.
func (g *Gauge) Put(node *corev1.Node, amount int64) {
	i := g.table.byName[node.Name]
	for left := g.used | uint64(amount); left != 0; left &= left - 1 {
		digit := bits.TrailingZeros64(left)
		if g.digits[digit] == nil {
			g.digits[digit], g.used = g.table.None().bits, g.used|1<<digit
		}
		g.digits[digit].SetTo(i, amount>>digit&1 == 1)
	}
}

// Below is a new set of those nodes of a set whose amounts are under a limit.
func (g *Gauge) Below(set Set, limit int64) Set {
	below := g.table.None()
	// Only these digits can tell an amount from the limit.
	telling := g.used | uint64(limit)
	for w, tied := range set.bits.Words() {
		for left := telling; left != 0 && tied != 0; {
			digit := bits.Len64(left) - 1
			left &^= 1 << digit
			var ones uint64
			if g.digits[digit] != nil {
				ones = g.digits[digit].Words()[w]
			}
			if limit>>digit&1 == 1 {
				below.bits.Words()[w] |= tied &^ ones
				ones = ^ones
			}
			tied &^= ones
		}
	}
	return below
}

// Highest is the first node with the largest amount, in a set that is not empty.
func (g *Gauge) Highest(set Set) *corev1.Node {
	leading := set.bits.Clone()
	for _, ones := range slices.Backward(g.digits[:]) {
		if ones != nil && leading.IntersectionCardinality(ones) > 0 {
			leading.InPlaceIntersection(ones)
		}
	}
	return Set{g.table, leading}.Nth(0)
}

// Sum adds up the amounts of a set. A float cannot overflow.
func (g *Gauge) Sum(set Set) float64 {
	sum := 0.0
	for digit, ones := range g.digits {
		if ones != nil {
			sum += math.Ldexp(float64(set.bits.IntersectionCardinality(ones)), digit)
		}
	}
	return sum
}
