// Package nodeset asks questions of all a cluster's nodes at once. A set is a
// row of bits, so that the work for one workload is a few machine words for each
// hundred nodes, and does not show beside the cost of reading them.
package nodeset

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bits-and-blooms/bitset"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Table numbers nodes in the order of their names. Sets of different tables do not mix.
type Table struct {
	nodes  []*corev1.Node
	byName map[string]uint
	all    Set
	labels atomic.Pointer[partitions]
}

type partitions = memo.Map[string, *Partition[string]]

// New takes nodes with distinct names.
func New(nodes []*corev1.Node) *Table {
	t := &Table{nodes: slices.Clone(nodes), byName: make(map[string]uint, len(nodes))}
	slices.SortFunc(t.nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	for i, node := range t.nodes {
		t.byName[node.Name] = uint(i)
	}
	t.all = t.None()
	t.all.bits.SetAll()
	t.labels.Store(new(partitions))
	return t
}

var nodeKind = []object.Kind{object.KindOf[*corev1.Node]()}

type tableKey struct{}

// Of gives the nodes that a view knows.
func Of(view *cluster.View) *Table {
	return cluster.Derive(view, tableKey{}, nodeKind, func() (*Table, bool) {
		nodes := view.Nodes()
		return New(nodes.Items), nodes.Unknown == nil
	})
}

// derivedKey holds the table, since a node may change between two look-ups of one view.
type derivedKey[K comparable] struct {
	table *Table
	key   K
}

// Derive computes a value from the view's nodes alone, once for each key. Each
// type of key must go with one type of value.
func Derive[K comparable, V any](view *cluster.View, key K, compute func(*Table) V) V {
	table := Of(view)
	return cluster.Derive(view, derivedKey[K]{table, key}, nodeKind, func() (V, bool) { return compute(table), true })
}

// All is every node. Nobody changes it.
func (t *Table) All() Set { return t.all }

// None is a new, empty set.
func (t *Table) None() Set { return Set{t, bitset.New(uint(len(t.nodes)))} }

// Node gives nil for an unknown name.
func (t *Table) Node(name string) *corev1.Node {
	if i, ok := t.byName[name]; ok {
		return t.nodes[i]
	}
	return nil
}

// Named is a new set of those nodes that exist.
func (t *Table) Named(names ...string) Set {
	set := t.None()
	for _, name := range names {
		if i, ok := t.byName[name]; ok {
			set.bits.Set(i)
		}
	}
	return set
}

// Label groups the nodes by their value of a label.
func (t *Table) Label(key string) *Partition[string] {
	// Manifests name the keys, and a webhook's table may live long.
	const mostKept = 256
	labels := t.labels.Load()
	if labels.Len() >= mostKept && !labels.Has(key) {
		labels = new(partitions)
		t.labels.Store(labels)
	}
	return labels.Get(key, func() *Partition[string] {
		return Group(t, func(node *corev1.Node) (string, bool) { value, ok := node.Labels[key]; return value, ok })
	})
}
