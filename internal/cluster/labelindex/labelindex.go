// Package labelindex matches many selectors with many labelled things, without
// trying every pair.
package labelindex

import (
	"iter"
	"sort"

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
		for _, item := range x.MatchingFrom(0, selector) {
			if !yield(item) {
				return
			}
		}
	}
}

// Len counts the items.
func (x *Items[T]) Len() int { return len(x.all) }

// MatchingFrom is Matching without the first so many items. It also yields each one's number.
func (x *Items[T]) MatchingFrom(first int, selector labels.Selector) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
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
		offer := func(i int) bool { return !selector.Matches(x.all[i].labels) || yield(i, x.all[i].item) }
		for _, i := range rarest[sort.Search(len(rarest), func(at int) bool { return int(rarest[at]) >= first }):] {
			if !offer(int(i)) {
				return
			}
		}
		for i := first; i < len(x.all) && !narrowed; i++ {
			if !offer(i) {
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
