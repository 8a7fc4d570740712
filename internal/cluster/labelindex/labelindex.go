// Package labelindex matches many selectors with many labelled things, without
// trying every pair.
package labelindex

import (
	"iter"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

type pair struct{ key, value string }

type labelled[T any] struct {
	labels labels.Set
	item   T
}

// Items finds things by a selector. The zero value is empty.
type Items[T any] struct {
	all    []labelled[T]
	byPair map[pair][]int32
}

// Add files an item under its labels.
func (x *Items[T]) Add(set labels.Set, item T) {
	if x.byPair == nil {
		x.byPair = map[pair][]int32{}
	}
	for key, value := range set {
		x.byPair[pair{key, value}] = append(x.byPair[pair{key, value}], int32(len(x.all))) //nolint:gosec // Far fewer items fit in memory.
	}
	x.all = append(x.all, labelled[T]{set, item})
}

// Matching yields the items that the selector matches, in the order of adding.
// A nil index has none.
func (x *Items[T]) Matching(selector labels.Selector) iter.Seq[T] {
	return func(yield func(T) bool) {
		if x == nil {
			return
		}
		var rarest []int32
		narrowed := false
		for required := range requiredPairs(selector) {
			if with := x.byPair[required]; !narrowed || len(with) < len(rarest) {
				rarest, narrowed = with, true
			}
		}
		offer := func(entry labelled[T]) bool { return !selector.Matches(entry.labels) || yield(entry.item) }
		if narrowed {
			for _, i := range rarest {
				if !offer(x.all[i]) {
					return
				}
			}
			return
		}
		for _, entry := range x.all {
			if !offer(entry) {
				return
			}
		}
	}
}

type selecting[T any] struct {
	selector labels.Selector
	item     T
}

// Selectors finds the things whose selector matches some labels. The zero
// value is empty.
type Selectors[T any] struct {
	byPair map[pair][]selecting[T]
	// broad selectors require no one pair.
	broad []selecting[T]
}

// Add files an item under its selector.
func (x *Selectors[T]) Add(selector labels.Selector, item T) {
	var rarest pair
	for required := range requiredPairs(selector) {
		if rarest.key == "" || len(x.byPair[required]) < len(x.byPair[rarest]) {
			rarest = required
		}
	}
	if rarest.key == "" {
		x.broad = append(x.broad, selecting[T]{selector, item})
		return
	}
	if x.byPair == nil {
		x.byPair = map[pair][]selecting[T]{}
	}
	x.byPair[rarest] = append(x.byPair[rarest], selecting[T]{selector, item})
}

// Selecting lists the items whose selector matches, in no fixed order.
func (x *Selectors[T]) Selecting(set labels.Set) []T {
	var items []T
	collect := func(entries []selecting[T]) {
		for _, entry := range entries {
			if entry.selector.Matches(set) {
				items = append(items, entry.item)
			}
		}
	}
	collect(x.broad)
	if len(x.byPair) > 0 {
		for key, value := range set {
			collect(x.byPair[pair{key, value}])
		}
	}
	return items
}

func requiredPairs(selector labels.Selector) iter.Seq[pair] {
	return func(yield func(pair) bool) {
		requirements, _ := selector.Requirements()
		for _, r := range requirements {
			exact := r.Operator() == selection.Equals || r.Operator() == selection.In
			if values := r.ValuesUnsorted(); exact && len(values) == 1 && !yield(pair{r.Key(), values[0]}) {
				return
			}
		}
	}
}
