package object

import "testing"

func TestHoldsBack(t *testing.T) {
	environment := &Environment{}
	unit := func(order Order) *Scope {
		scope := &Scope{Order: order}
		if order.Parent != nil {
			order.Parent.Order.Children = append(order.Parent.Order.Children, scope)
		}
		environment.Add(&Object{}, scope)
		return scope
	}
	patient, hasty := unit(Order{Waits: true}), unit(Order{})
	awaited, ignored := unit(Order{Parent: patient, Waits: true}), unit(Order{Parent: hasty, Waits: true})
	apps := unit(Order{After: []*Scope{patient, hasty}})
	app := unit(Order{Parent: apps, Waits: true})
	for name, test := range map[string]struct {
		early, late *Scope
		want        bool
	}{
		"a dependency that waits":          {patient, apps, true},
		"a dependency that does not":       {hasty, apps, false},
		"through both parents":             {awaited, app, true},
		"the child of one that never does": {ignored, app, false},
		"the other way round":              {app, awaited, false},
		"a parent and its child":           {patient, awaited, false},
	} {
		if got := environment.HoldsBack(test.early, test.late); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
