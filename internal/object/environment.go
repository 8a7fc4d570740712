package object

import "github.com/kcheck-dev/kcheck/internal/base/work/memo"

// Environment is all the units that go to one cluster. Each unit is a Scope, and
// sees what the others make. Nothing changes it once checking has begun.
type Environment struct {
	// Name is empty for the input that names no cluster.
	Name string
	// Objects is what the units make, with one object of each name.
	Objects []*Object
	// Gaps are the units that could not be rendered, and so may make anything.
	Gaps []Gap

	units  map[*Object]*Scope
	shared memo.Table
}

// Gap is a unit whose objects are unknown.
type Gap struct {
	// Name is such as "HelmRelease shop/db".
	Name string
	// Namespace is where it puts its objects. It is empty if they may go anywhere.
	Namespace string
}

// Add notes an object that a unit makes. The unit is nil if several make it.
func (e *Environment) Add(o *Object, unit *Scope) {
	if e.units == nil {
		e.units = map[*Object]*Scope{}
	}
	e.Objects, e.units[o] = append(e.Objects, o), unit
}

// With gives a copy that also holds objects which appear later.
func (e *Environment) With(later []*Object) *Environment {
	// Of two objects with one name the last counts, and that must be the written one.
	return &Environment{Name: e.Name, Objects: append(later[:len(later):len(later)], e.Objects...), Gaps: e.Gaps, units: e.units}
}

// UnitOf gives the unit that applies an object or its producer, or nil.
func (e *Environment) UnitOf(o *Object) *Scope {
	if e == nil || o == nil {
		return nil
	}
	if o.Producer != nil {
		o = o.Producer
	}
	return e.units[o]
}

// Units lists the units that make its objects.
func (e *Environment) Units() (units []*Scope) {
	seen := map[*Scope]bool{nil: true}
	for _, o := range e.Objects {
		if unit := e.units[o]; !seen[unit] {
			seen[unit], units = true, append(units, unit)
		}
	}
	return units
}

// GapIn gives a unit with unknown objects that may put some into a namespace, or
// into the cluster's own scope if the namespace is empty.
func (e *Environment) GapIn(namespace string) (Gap, bool) {
	if e == nil || len(e.Gaps) == 0 {
		return Gap{}, false
	}
	type key struct{}
	first := Shared(e, key{}, func([]*Object) map[string]Gap {
		byNamespace := map[string]Gap{}
		for i := range e.Gaps {
			gap := e.Gaps[len(e.Gaps)-1-i]
			byNamespace[gap.Namespace] = gap
		}
		return byNamespace
	})
	if namespace == "" {
		return e.Gaps[0], true
	}
	gap, found := first[namespace]
	if !found {
		gap, found = first[""]
	}
	return gap, found
}

// Shared computes a value from an environment's objects once, however many of its
// units ask. Each type of key must go with one type of value. A nil environment has
// no objects.
func Shared[K comparable, V any](e *Environment, key K, compute func(objects []*Object) V) V {
	if e == nil {
		return compute(nil)
	}
	return memo.In(&e.shared, key, func() V { return compute(e.Objects) })
}

// Order is a unit's place among those of its environment.
type Order struct {
	// Parent applies the unit's Deployer.
	Parent *Scope
	// Children are the units whose Parent it is.
	Children []*Scope
	// After must be ready before the unit is applied: its dependsOn or needs, or an earlier sync wave.
	After []*Scope
	// Waits means that the unit is ready only once its workloads and children are.
	Waits bool
}

// step is a moment in a unit's life: it is applied, and later it is ready.
type step struct {
	unit  *Scope
	ready bool
}

func (s step) needs(visit func(step)) {
	order := s.unit.Order
	if s.ready {
		visit(step{s.unit, false})
		for _, child := range order.Children {
			if order.Waits {
				visit(step{child, true})
			}
		}
		return
	}
	if order.Parent != nil {
		visit(step{order.Parent, false})
	}
	for _, earlier := range order.After {
		visit(step{earlier, true})
	}
}

// HoldsBack reports whether a unit is applied only once the workloads of another are ready.
func (e *Environment) HoldsBack(early, late *Scope) bool {
	if e == nil || early == nil || late == nil || early == late || !early.Order.Waits {
		return false
	}
	// A step needs only steps of a lower rank, so most pairs are settled at once.
	type key struct{}
	ranks := Shared(e, key{}, func([]*Object) map[step]int { return rank(e.units) })
	goal, seen := step{early, true}, map[step]bool{}
	least, ranked := ranks[goal]
	var search func(step)
	search = func(s step) {
		if !seen[s] && ranks[s] >= least {
			seen[s] = true
			s.needs(search)
		}
	}
	if ranked {
		search(step{late, false})
	}
	return seen[goal]
}

// rank gives each step the length of the longest chain of steps that it needs.
func rank(units map[*Object]*Scope) map[step]int {
	ranks := map[step]int{}
	var visit func(step) int
	visit = func(s step) int {
		if _, known := ranks[s]; !known {
			ranks[s] = 0 // Ends a cycle.
			longest := 0
			s.needs(func(needed step) { longest = max(longest, visit(needed)+1) })
			ranks[s] = longest
		}
		return ranks[s]
	}
	for _, unit := range units {
		if unit != nil {
			visit(step{unit, true})
		}
	}
	return ranks
}
