package cluster

import (
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// A long-lived target forgets a family of derived values past this many.
const maxShared = 1024

// Derive computes a value from the objects of some kinds, once for each key.
// Where the scope has no object of those kinds, the value also serves other
// views of the target until one of the kinds changes. compute returns false
// for a value that must not be shared, as after a failed look-up. Each type
// of key must go with one type of value and one list of kinds.
//
// The units of an environment share the value too, so compute must not ask what
// is Written in this scope alone.
func Derive[K comparable, V any](v *View, key K, from []object.Kind, compute func() (V, bool)) V {
	return memo.In(&v.derived, key, func() V {
		if table := v.sharedAround(from); table != nil {
			return memo.In(table, key, func() V {
				value, _ := compute()
				return value
			})
		}
		generation, shareable := v.generation(from)
		if !shareable {
			value, _ := compute()
			return value
		}
		table := v.Target.sharedTable(reflect.TypeFor[K](), generation)
		slot := memo.In(&table.values, key, func() *atomic.Pointer[V] { return new(atomic.Pointer[V]) })
		if value := slot.Load(); value != nil {
			return *value
		}
		value, keep := compute()
		if keep {
			slot.Store(&value)
		}
		return value
	})
}

type generation struct {
	number   uint64
	followed bool
}

// generation goes by the view's first look at each kind, since later values
// may be derived from what it saw then.
func (v *View) generation(kinds []object.Kind) (sum uint64, shareable bool) {
	if slices.ContainsFunc(kinds, func(kind object.Kind) bool { return len(v.AllPlanned(kind, "")) > 0 || v.mayRemove(kind) }) {
		return 0, false
	}
	if changing, ok := v.Target.Source.(Changing); ok {
		for _, kind := range kinds {
			first := v.generations.Get(kind.GroupKind(), func() generation {
				number, followed := changing.Generation(kind)
				return generation{number, followed}
			})
			if !first.followed {
				return 0, false
			}
			sum += first.number
		}
	}
	return sum, true
}

type sharedKey = reflect.Type

type sharedTable struct {
	generation uint64
	values     memo.Table
}

func (t *Target) sharedTable(family sharedKey, generation uint64) *sharedTable {
	t.sharedMu.Lock()
	defer t.sharedMu.Unlock()
	table := t.shared[family]
	if table != nil && table.generation > generation {
		return &sharedTable{}
	}
	if table == nil || table.generation < generation || table.values.Len() > maxShared {
		if t.shared == nil {
			t.shared = map[sharedKey]*sharedTable{}
		}
		table = &sharedTable{generation: generation}
		t.shared[family] = table
	}
	return table
}
