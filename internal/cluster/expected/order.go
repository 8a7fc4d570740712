package expected

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/object"
)

const (
	helmHook    = "helm.sh/hook"
	helmWeight  = "helm.sh/hook-weight"
	argoHook    = "argocd.argoproj.io/hook"
	argoWave    = "argocd.argoproj.io/sync-wave"
	argoOptions = "argocd.argoproj.io/sync-options"
)

type phase int

const (
	before phase = iota - 1
	main
	after
	// never is the phase of tests, and of hooks for upgrades and deletion.
	never
)

// Step is when an object is applied in a first install. Helm and Argo CD wait
// for one step's workloads before they begin the next.
type Step struct {
	phase phase
	wave  int
	// hook is the Helm or Argo CD hook, as written.
	hook string
	helm bool
}

// StepOf gives the step of an object, or of its producer.
func StepOf(o *object.Object) Step {
	notes := cmp.Or(o.Producer, o).Value.GetAnnotations()
	if len(notes) == 0 {
		return Step{}
	}
	step := Step{hook: notes[argoHook]}
	step.wave, _ = strconv.Atoi(notes[argoWave])
	names := [...]string{"PreSync", "Sync", "PostSync"}
	if hook := notes[helmHook]; hook != "" && step.hook == "" {
		step.hook, step.helm, names = hook, true, [...]string{"pre-install", "", "post-install"}
		if notes[argoWave] == "" {
			step.wave, _ = strconv.Atoi(notes[helmWeight])
		}
	}
	if step.hook != "" {
		hooks := strings.Split(strings.ReplaceAll(step.hook, " ", ""), ",")
		step.phase = never
		if i := slices.IndexFunc(names[:], func(name string) bool { return name != "" && slices.Contains(hooks, name) }); i >= 0 {
			step.phase = before + phase(i)
		}
	}
	return step
}

// Precedes reports whether a first install waits for this step to finish
// before it begins the other.
func (s Step) Precedes(other Step) bool {
	if s.phase == never || other.phase == never {
		return s.phase != never && other.helm
	}
	// Unless told to wait, Helm runs its last hooks while the pods still try.
	if s.phase == main && other.phase == after && other.helm {
		return false
	}
	return cmp.Or(cmp.Compare(s.phase, other.phase), cmp.Compare(s.wave, other.wave)) < 0
}

// ByName reports whether Helm orders two hooks by their names, whatever their kinds.
func (s Step) ByName(other Step) bool {
	return s.helm && other.helm && s.phase != never && s.phase == other.phase && s.wave == other.wave
}

// Hook reports whether the object is made anew for each run, and then goes.
func (s Step) Hook() bool { return s.hook != "" }

// String completes "it is applied ...".
func (s Step) String() string {
	switch {
	case s.helm:
		return fmt.Sprintf("as a %s hook of weight %d", s.hook, s.wave)
	case s.hook != "":
		return fmt.Sprintf("as a %s hook in wave %d", s.hook, s.wave)
	case s.wave != 0:
		return fmt.Sprintf("in sync wave %d", s.wave)
	}
	return "with the ordinary objects"
}

// Earlier gives the annotations that put an object before this step.
func (s Step) Earlier() string {
	switch {
	case s.helm:
		return fmt.Sprintf("  %s: %s\n  %s: \"%d\"", helmHook, s.hook, helmWeight, s.wave-1)
	case s.hook != "":
		return fmt.Sprintf("  %s: %s\n  %s: \"%d\"", argoHook, s.hook, argoWave, s.wave-1)
	}
	return fmt.Sprintf("  %s: \"%d\"", argoWave, s.wave-1)
}

// Recreated reports whether applying the object makes a new one, instead of
// updating the one that is there.
func Recreated(o *object.Object) bool {
	notes := o.Value.GetAnnotations()
	return o.Value.GetName() == "" || notes[helmHook] != "" || notes[argoHook] != "" ||
		strings.Contains(notes[argoOptions], "Replace=true") || strings.Contains(notes[argoOptions], "Force=true") ||
		strings.EqualFold(notes["kustomize.toolkit.fluxcd.io/force"], "enabled") || strings.Contains(notes["kapp.k14s.io/update-strategy"], "replace")
}

// WrittenAfter reports whether kubectl, which keeps the order of a file,
// applies one object only after the other.
func WrittenAfter(late, early *object.Object) bool {
	if late == nil || late.Source == nil || early.Source == nil || Installed(early) || object.FromTemplate(late) {
		return false
	}
	a, b := late.Source.Locate(""), early.Source.Locate("")
	return a.File == b.File && a.Line > b.Line && !a.Rendered && !b.Rendered
}

// Installed reports whether the object shows that Helm or Argo CD applies it.
// They sort objects by kind, and are commonly told to create the namespace.
func Installed(o *object.Object) bool {
	labels := o.Value.GetLabels()
	if labels["app.kubernetes.io/managed-by"] == "Helm" || labels["heritage"] == "Helm" || labels["helm.sh/chart"] != "" {
		return true
	}
	for key := range o.Value.GetAnnotations() {
		if strings.HasPrefix(key, "argocd.argoproj.io/") || strings.HasPrefix(key, "helm.sh/") {
			return true
		}
	}
	return object.FromTemplate(o)
}
