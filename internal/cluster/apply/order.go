package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/object"
)

const (
	helmHook   = "helm.sh/hook"
	helmWeight = "helm.sh/hook-weight"
	argoHook   = "argocd.argoproj.io/hook"
	argoWave   = "argocd.argoproj.io/sync-wave"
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
	// byArgo means that Argo CD runs the steps, and waits says that the tool surely waits for workloads.
	byArgo, waits bool
	// temporary means that the hook is deleted once it has succeeded.
	temporary bool
}

// StepOf gives the step of an object, or of its producer.
func (u *Unit) StepOf(o *object.Object) Step {
	notes := cmp.Or(o.Producer, o).Value.GetAnnotations()
	step := Step{byArgo: u.Tool == ArgoCD, waits: u.Tool == ArgoCD || u.Tool == Helm && u.ByController() && !u.flag("install", "disableWait")}
	// Flux applies a Kustomization's objects all at once, whatever they are marked as.
	if len(notes) == 0 || u.Tool == Flux {
		return step
	}
	if step.byArgo || !u.ByController() {
		step.hook = notes[argoHook]
		step.wave, _ = strconv.Atoi(notes[argoWave])
	}
	names := [...]string{"PreSync", "Sync", "PostSync"}
	if hook := notes[helmHook]; hook != "" && step.hook == "" {
		step.hook, step.helm, names = hook, true, [...]string{"pre-install", "", "post-install"}
		if notes[argoWave] == "" {
			step.wave, _ = strconv.Atoi(notes[helmWeight])
		}
	}
	if step.hook != "" {
		step.temporary = strings.Contains(notes[helmHook+"-delete-policy"], "hook-succeeded") ||
			strings.Contains(notes[argoHook+"-delete-policy"], "HookSucceeded")
		hooks := listIn(step.hook)
		if step.byArgo {
			// Argo CD cannot tell an install from an upgrade, and runs the hooks of both.
			hooks = listIn(strings.ReplaceAll(step.hook, "-upgrade", "-install"))
		}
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
	if s.PrecedesIfTold(other) {
		return false
	}
	return cmp.Or(cmp.Compare(s.phase, other.phase), cmp.Compare(s.wave, other.wave)) < 0
}

// PrecedesIfTold reports that the other step is a hook that Helm runs while this step's pods
// still try, unless it is told to wait for them.
func (s Step) PrecedesIfTold(other Step) bool {
	return !s.waits && s.phase == main && other.phase == after && other.helm
}

// InstallOnly reports a Helm hook that runs on a first install, and not on an upgrade.
func (s Step) InstallOnly() bool {
	return s.helm && !s.byArgo && strings.Contains(s.hook, "install") && !strings.Contains(s.hook, "upgrade")
}

// RemadeEachDeploy reports a hook that stays after its run, until the next upgrade or sync deletes it to make it anew.
func (s Step) RemadeEachDeploy() bool {
	return !s.temporary && (strings.Contains(s.hook, "upgrade") || strings.Contains(s.hook, "Sync") || s.byArgo && s.phase != never)
}

// BeforeUpgrade reports a hook that runs while the cluster still holds the old release.
func (s Step) BeforeUpgrade() bool {
	return s.helm && strings.Contains(s.hook, "pre-upgrade") || (s.byArgo || !s.helm) && s.phase == before
}

// ByName reports whether Helm orders two hooks by their names, whatever their kinds.
func (s Step) ByName(other Step) bool {
	return !s.byArgo && s.helm && other.helm && s.phase != never && s.phase == other.phase && s.wave == other.wave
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
