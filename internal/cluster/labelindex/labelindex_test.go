package labelindex_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/cluster/labelindex"
)

func TestIndexesAgreeWithTryingEveryPair(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var sets []labels.Set
	var items labelindex.Items[int]
	for i := range 200 {
		set := labels.Set{}
		for range random.IntN(4) {
			set[string(rune('a'+random.IntN(3)))] = string(rune('1' + random.IntN(3)))
		}
		sets = append(sets, set)
		items.Add(set, i)
	}
	selectors := []labels.Selector{labels.Nothing()}
	for _, text := range []string{"", "a=1", "a=1,b=2", "a in (1,2)", "a in (3),c", "!a", "a!=1,b=1", "z=1"} {
		selector, err := labels.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		selectors = append(selectors, selector)
	}
	var reverse labelindex.Selectors[int]
	selecting := make([][]int, len(sets))
	for i, selector := range selectors {
		reverse.Add(selector, i)
		var want []int
		for j, set := range sets {
			if selector.Matches(set) {
				want, selecting[j] = append(want, j), append(selecting[j], i)
			}
		}
		if got := slices.Collect(items.Matching(selector)); !slices.Equal(got, want) {
			t.Errorf("%q matches %v, want %v", selector, got, want)
		}
	}
	for i, set := range sets {
		if got := slices.Sorted(slices.Values(reverse.Selecting(set))); !slices.Equal(got, selecting[i]) {
			t.Errorf("%v is selected by %v, want %v", set, got, selecting[i])
		}
	}
}
