package run

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Key knows a scope again in a later load.
type Key struct{ Environment, ID, Path string }

// KeyOf gives a scope's key.
func KeyOf(scope *object.Scope) Key {
	key := Key{ID: scope.ID, Path: scope.Path}
	if scope.Environment != nil {
		key.Environment = scope.Environment.Name
	}
	return key
}

// Unit is a job and its result. Nobody changes it.
type Unit struct {
	Job
	check.Result
}

// Memory checks the same input again and again, and keeps the results that a change cannot have
// touched. It knows unchanged scopes by their objects, which a load.Memory keeps. It is not safe for concurrent use.
type Memory struct {
	units map[Key]Unit
	// doubted are the units that must be checked again in any case.
	doubted map[Key]bool
	layouts map[string]string
}

// Doubt has the units that pass a test checked again.
func (m *Memory) Doubt(test func(Unit) bool) {
	for key, unit := range m.units {
		m.doubted[key] = m.doubted[key] || test(unit)
	}
}

// Outcome is a report, and a unit for each job.
type Outcome struct {
	Report *report.Report
	Units  []Unit
	// Unfinished means that some units have their earlier results, which a change may have outdated. Another call checks them.
	Unfinished bool
}

// Check takes the units that have changed themselves first, and leaves those that they may affect to the next call.
// Once stop is closed it starts no more jobs, and may give nil. Those that have started finish, since a live target
// remembers look-ups that were cut short.
func (m *Memory) Check(ctx context.Context, stop <-chan struct{}, jobs []Job) *Outcome {
	changes, layouts := m.changes(jobs), layoutsOf(jobs)
	units, doubted := make([]Unit, len(jobs)), map[Key]bool{}
	var changed, affected []*Unit
	for i, job := range jobs {
		key := KeyOf(job.Scope)
		earlier, known := m.units[key]
		switch units[i] = (Unit{job, earlier.Result}); {
		case !known || !sameJob(earlier.Job, job):
			changed = append(changed, &units[i])
		// What is in no named environment may be common to all.
		case m.doubted[key], layouts[key.Environment] != m.layouts[key.Environment], changes[key.Environment].touch(job.Scope), changes[""].touch(job.Scope):
			affected, doubted[key] = append(affected, &units[i]), true
		}
	}
	checkUnit := func(unit *Unit) (done bool) {
		select {
		case <-stop:
			return false
		default:
		}
		unit.Result = unit.Checker.Check(ctx, unit.Scope)
		check.Locate(unit.Findings)
		return true
	}
	if slices.Contains(parallel.Map(changed, scopesAtOnce, checkUnit), false) {
		return nil
	}
	if len(changed) == 0 {
		// Few at once, so that the next edit need not wait for many.
		for i, done := range parallel.Map(affected, runtime.GOMAXPROCS(0), checkUnit) {
			if done {
				delete(doubted, KeyOf(affected[i].Scope))
			}
		}
	}
	m.units, m.doubted, m.layouts = map[Key]Unit{}, doubted, layouts
	for _, unit := range units {
		m.units[KeyOf(unit.Scope)] = unit
	}
	select {
	case <-stop:
		return nil
	default:
	}
	results := make([]check.Result, len(units))
	for i, unit := range units {
		results[i] = unit.Result
		results[i].Findings = slices.Clone(unit.Findings)
	}
	return &Outcome{Report: Gather(jobs, results), Units: units, Unfinished: len(doubted) > 0}
}

func sameJob(a, b Job) bool {
	sameText := func(x, y *object.Object) bool { return x == y || x.Partial == y.Partial && bytes.Equal(x.JSON, y.JSON) }
	return slices.Equal(a.Scope.Objects, b.Scope.Objects) && slices.EqualFunc(a.Scope.Neighbours, b.Scope.Neighbours, sameText) &&
		reflect.DeepEqual(a.Scope.Problems, b.Scope.Problems) && a.Scope.Doubt == b.Scope.Doubt &&
		a.Checker.Target == b.Checker.Target && slices.Equal(a.Checker.Settings.BuiltLater, b.Checker.Settings.BuiltLater)
}

// layoutsOf describes, for each environment, which units it has, their order, and which were not rendered.
func layoutsOf(jobs []Job) map[string]string {
	texts := map[string]*strings.Builder{}
	for _, job := range jobs {
		scope, name := job.Scope, KeyOf(job.Scope).Environment
		if texts[name] == nil {
			if texts[name] = new(strings.Builder); scope.Environment != nil {
				fmt.Fprint(texts[name], scope.Environment.Gaps)
			}
		}
		fmt.Fprintln(texts[name], scope.ID, scope.Order.Waits)
		for _, earlier := range append([]*object.Scope{scope.Order.Parent}, scope.Order.After...) {
			if earlier != nil {
				fmt.Fprintln(texts[name], "after", earlier.ID)
			}
		}
	}
	layouts := map[string]string{}
	for name, text := range texts {
		layouts[name] = text.String()
	}
	return layouts
}

// namespaces holds those in which an object has come, gone or changed. "" stands for the cluster's own scope.
type namespaces map[string]bool

// changes compares the objects of each environment with those of the last check.
func (m *Memory) changes(jobs []Job) map[string]namespaces {
	changes := map[string]namespaces{}
	for _, job := range jobs {
		key := KeyOf(job.Scope)
		earlier, known := m.units[key]
		// A unit that has come or gone changes the layout.
		if !known || slices.Equal(earlier.Scope.Objects, job.Scope.Objects) {
			continue
		}
		if changes[key.Environment] == nil {
			changes[key.Environment] = namespaces{}
		}
		changes[key.Environment].addDifference(earlier.Scope.Objects, job.Scope.Objects)
	}
	return changes
}

func (n namespaces) addDifference(before, after []*object.Object) {
	texts := map[object.Ref][]byte{}
	for _, o := range before {
		texts[o.Ref()] = o.JSON
	}
	for _, o := range after {
		if !bytes.Equal(texts[o.Ref()], o.JSON) {
			n[o.Namespace()] = true
		}
		delete(texts, o.Ref())
	}
	for ref := range texts {
		n[ref.Namespace] = true
	}
}

// touch reports whether a scope has an object in one of the namespaces, or names one, as the address of a Service does.
func (n namespaces) touch(scope *object.Scope) bool {
	for name := range n {
		if name == "" || slices.ContainsFunc(scope.Objects,
			func(o *object.Object) bool { return o.Namespace() == name || bytes.Contains(o.JSON, []byte(name)) }) {
			return true
		}
	}
	return false
}
