package apply

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Foreign says that Helm finds an object in its way that is not of its release.
type Foreign struct {
	// Release is the release that has it. It is empty for an object that no release has.
	Release string
	// Sure means that the cluster shows that Helm installs the chart under this very name.
	Sure bool
}

func (u *Unit) foreign(c *Change) *Foreign {
	live := c.Before.Value
	// Flux takes objects over unless it is told not to.
	adopts := u.ByController() && !u.flag("upgrade", "disableTakeOwnership")
	if u.Tool != Helm || c.Method.Tool != Helm || adopts || u.ofRelease(live) {
		return nil
	}
	// Helm asks only about what the last revision lacked, and that had all that Helm has written.
	other := live.GetAnnotations()[releaseName]
	if other == "" && toolShownBy(live) == Helm {
		return nil
	}
	if namespace := live.GetAnnotations()[releaseNamespace]; other == u.Name {
		other = namespace + "/" + other
	}
	return &Foreign{Release: other, Sure: u.ByController() || u.IsInstalled()}
}

// InRelease reports that Helm has marked a live object as one of the unit's release.
func (u *Unit) InRelease(live object.Value) bool { return u.Tool == Helm && u.ofRelease(live) }

func (u *Unit) ofRelease(live object.Value) bool {
	notes := live.GetAnnotations()
	return notes[releaseName] == u.Name && (u.Namespace == "" || cmp.Or(notes[releaseNamespace], u.Namespace) == u.Namespace)
}

// Holder is the tool and name by which a live object says which unit it belongs to.
type Holder struct {
	Tool Tool
	Name string
}

// Holder is what the unit's live objects say.
func (u *Unit) Holder() Holder { return Holder{u.Tool, u.Name} }

// HoldersOf lists the units that a live object may belong to.
func HoldersOf(live object.Value) (holders []Holder) {
	notes, labels := live.GetAnnotations(), live.GetLabels()
	application, _, _ := strings.Cut(notes[argoTracking], ":")
	application = application[strings.Index(application, "_")+1:] // It may start with its namespace.
	for _, holder := range []Holder{{Helm, notes[releaseName]}, {Flux, labels[flux+"name"]}, {ArgoCD, cmp.Or(application, labels[argoInstance])}} {
		if holder.Name != "" {
			holders = append(holders, holder)
		}
	}
	return holders
}

const argoInstance = "app.kubernetes.io/instance"

// Deletes reports whether the unit deletes a live object of its own that it no longer has.
func (u *Unit) Deletes(live *object.Object) bool {
	value := live.Value
	// Controllers and operators copy labels and annotations to what they make.
	if !u.Prunes || len(value.GetOwnerReferences()) > 0 || u.StepOf(live).Hook() || u.Keeps(live) {
		return false
	}
	wrote := func(managers ...string) bool {
		for _, manager := range managers {
			if entryOf(value, manager) != nil {
				return true
			}
		}
		return len(value.GetManagedFields()) == 0
	}
	switch u.Tool {
	case Helm:
		return u.ofRelease(value) && wrote(helmManager, helmControllerManager)
	case Flux:
		return value.GetLabels()[flux+"name"] == u.Name && value.GetLabels()[flux+"namespace"] == u.Namespace && wrote(fluxManager)
	case ArgoCD:
		return u.tracks(live)
	default:
		return false
	}
}

// Keeps reports that an object is marked to outlive its manifest. Where the tool is unknown, any tool's mark counts.
func (u *Unit) Keeps(o *object.Object) bool {
	kept := map[Tool]bool{
		Helm:   o.Value.GetAnnotations()["helm.sh/resource-policy"] == "keep",
		Flux:   marked(o, "prune", "disabled") || marked(o, "reconcile", "disabled") || marked(o, "ssa", "Ignore"),
		ArgoCD: hasSyncOption(o, "Prune=false") || hasSyncOption(o, "Prune=confirm") || u.syncOption("Prune=false") || u.syncOption("Prune=confirm"),
	}
	return kept[u.Tool] || u.Tool == AnyTool && (kept[Helm] || kept[Flux] || kept[ArgoCD])
}

// tracks wants an annotation that names the very object. A label may be a chart's own, so Argo CD must have written it too.
func (u *Unit) tracks(live *object.Object) bool {
	id := live.Value.GetAnnotations()[argoTracking]
	if id == "" {
		return live.Value.GetLabels()[argoInstance] == u.Name && entryOf(live.Value, argoManager) != nil
	}
	application, resource, _ := strings.Cut(id, ":")
	named := application == u.Name || application == u.Namespace+"_"+u.Name
	return named && strings.HasPrefix(resource, live.GVK.Group+"/"+live.GVK.Kind+":"+live.Namespace()) && strings.HasSuffix(resource, "/"+live.Name())
}

// InventoryID is how a Flux Kustomization's inventory names an object.
func InventoryID(o *object.Object) string {
	return fmt.Sprintf("%s_%s_%s_%s", o.Namespace(), strings.ReplaceAll(o.Name(), ":", "__"), o.GVK.Group, o.GVK.Kind)
}

// mark puts the tool's labels and annotations on a value.
func (u *Unit) mark(value object.Value, written *object.Object, tool Tool) {
	switch {
	case tool == Helm && !u.StepOf(written).Hook():
		value.SetLabels(withEntry(value.GetLabels(), managedBy, "Helm"))
		value.SetAnnotations(withEntry(withEntry(value.GetAnnotations(), releaseName, u.Name), releaseNamespace, u.Namespace))
	case tool == Flux:
		value.SetLabels(withEntry(withEntry(value.GetLabels(), flux+"name", cmp.Or(u.Name, "unknown")), flux+"namespace", u.Namespace))
	case tool == ArgoCD:
		id := fmt.Sprintf("%s:%s/%s:%s/%s", u.Name, written.GVK.Group, written.GVK.Kind, written.Namespace(), written.Name())
		value.SetAnnotations(withEntry(value.GetAnnotations(), argoTracking, id))
	}
}

func withEntry(entries map[string]string, key, value string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, entries)
	all[key] = value
	return all
}
