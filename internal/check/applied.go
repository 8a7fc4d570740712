package check

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// asApplied gives the objects as the cluster will hold them, which is how rules judge
// them. What the tool leaves alone is left out.
func asApplied(view *cluster.View, written []*object.Object, concurrency int) []*object.Object {
	if !view.Target.ShowsDeployed() && !view.Unit().ByController() {
		return written
	}
	applied := parallel.Map(written, concurrency, func(o *object.Object) *object.Object {
		if o.JSON == nil {
			return o
		}
		if change := view.Change(o); change.Action != apply.Skip {
			return change.After
		}
		return nil
	})
	return slices.DeleteFunc(applied, func(o *object.Object) bool { return o == nil })
}

// Namespaces lists those of the scope's objects, in order.
func (f *Facts) Namespaces() []string {
	namespaces := map[string]bool{}
	for _, o := range f.Scope.Objects {
		namespaces[o.Namespace()] = true
	}
	delete(namespaces, "")
	return slices.Sorted(maps.Keys(namespaces))
}

// Departing lists the live workloads that the scope's tool deletes. Their pods make room.
var Departing = NewAnalysis(func(facts *Facts) (departing []*workload.Workload) {
	if !facts.Cluster.Unit().Prunes {
		return nil
	}
	kinds := []object.Kind{object.KindOf[*appsv1.Deployment](), object.KindOf[*appsv1.StatefulSet](), object.KindOf[*appsv1.DaemonSet]()}
	for _, kind := range kinds {
		for _, o := range facts.Cluster.Removed(kind, facts.Namespaces()...) {
			departing = append(departing, workload.Build(facts.Cluster, o, nil))
		}
	}
	return departing
})

// explainRemovals words the findings about an object that is there now, and that the deploy deletes.
func explainRemovals(findings []Finding, view *cluster.View) {
	for i := range findings {
		f := &findings[i]
		if f.Absent == nil || f.Object == nil {
			continue
		}
		unit := view.RemoverOf(*f.Absent)
		if unit == nil {
			continue
		}
		f.Message = fmt.Sprintf("%s %q is no longer in the deploy, so %s deletes it", f.Absent.Kind, f.Absent.Name, unit.Describe())
		f.Help, f.Fix = "put it back, or stop using it. To keep it without deploying it, mark the live one:\n  "+unit.KeepAnnotation(), nil
		if unit.MayKeep != "" {
			f.Message, f.Help = fmt.Sprintf("%s %q is no longer in the deploy", f.Absent.Kind, f.Absent.Name), "put it back, or stop using it"
			f.Doubt(NotYet, unit.MayKeep)
		} else if view.Unit().StepOf(f.Object).BeforeUpgrade() {
			f.Doubt(NotYet, "This hook runs before that, so it fails from the next upgrade on.")
		} else if release := unit.Scope().Release; release != nil && release.LooksUp {
			f.Doubt(MayBeSupplied, "The chart looks at the cluster, and may write it after all.")
		}
	}
}

// AsWritten leads a finding back from the object that the cluster will hold to its manifest.
func (f *Facts) AsWritten(finding *Finding) {
	if finding.Object == nil || finding.Object.Written == nil {
		return
	}
	change := f.Cluster.Change(finding.Object)
	finding.Object = change.Written
	if finding.Predicts != Rejected && change.KeptItem(finding.Field) {
		finding.Help += "\nThis is not in the manifest. The live " + finding.Object.GVK.Kind + " has it, and the update keeps it."
	}
	// An index past the written items names another place in the file.
	if finding.Fix != nil && slices.ContainsFunc(finding.Fix.Edits, func(edit Edit) bool { return change.BeyondWritten(edit.Field) }) {
		finding.Fix = nil
	}
}

// Ask checks another scope against the same target, with other rules and no registry.
func (f *Facts) Ask(rules []*Rule, scope *object.Scope) []Finding {
	checker := Checker{Rules: rules, Target: f.Cluster.Target, Settings: *f.Settings, OnPanic: f.onPanic}
	return checker.Check(f.Context, scope).Findings
}

// AtUnit places a finding that belongs to the whole unit: at the Flux or Argo CD object
// that deploys it, else at its Chart.yaml, else at its first object.
func (f *Facts) AtUnit(finding *Finding) {
	templates := filepath.Join(f.Scope.Path, "templates") + string(filepath.Separator)
	isTemplate := func(file string) bool { return strings.HasPrefix(filepath.Clean(file), templates) }
	switch {
	case f.Scope.Deployer != nil && f.Scope.Deployer.Source != nil:
		finding.Object = f.Scope.Deployer
	case f.Scope.Release != nil && slices.ContainsFunc(f.Scope.Files, isTemplate):
		finding.Position = object.Position{File: filepath.Join(f.Scope.Path, "Chart.yaml"), Line: 1, Column: 1, EndColumn: 1, Rendered: true}
	case len(f.Scope.Objects) > 0:
		finding.Object = f.Scope.Objects[0]
	default:
		finding.Position = object.Position{File: f.Scope.Path}
	}
}
