package apply

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Merging is how a manifest meets the live object.
type Merging int

// The ways of merging.
const (
	// ThreeWay is a patch that the client works out from its record of the last apply.
	ThreeWay Merging = iota
	// ServerSide is server-side apply.
	ServerSide
	// Replace is a PUT of the manifest.
	Replace
)

// Method is how one object is applied.
type Method struct {
	Tool    Tool
	Merging Merging
	// Manager is the tool's name in managedFields.
	Manager string
	// ForcesConflicts means that fields of other managers are taken over.
	ForcesConflicts bool
	// RecreatesIfRefused means that an object whose update is refused is deleted and made anew.
	RecreatesIfRefused bool

	// recreates means that it is deleted and made anew in any case, and skips that it is left alone.
	recreates, skips bool
	// takesOver picks the managers whose fields the tool makes its own first.
	takesOver func(metav1.ManagedFieldsEntry) bool
}

// Describe names the tool and its way, for a sentence.
func (m Method) Describe() string {
	switch {
	case m.Merging != ServerSide:
		return m.Tool.String()
	case m.Tool == Kubectl:
		return "server-side apply"
	}
	return m.Tool.String() + "'s server-side apply"
}

// NeverRefused reports that the tool gets its way whatever the live object is like.
func (m Method) NeverRefused() bool { return m.recreates || m.skips || m.RecreatesIfRefused }

// KeepsCopy reports that the tool may store the whole manifest in an annotation.
func (m Method) KeepsCopy() bool { return m.Manager != "" && m.Merging == ThreeWay && m.Tool != Helm }

// The names of the tools in managedFields, and the marks that they leave.
const (
	clientSideManager     = "kubectl-client-side-apply"
	kubectlManager        = "kubectl"
	helmManager           = "helm"
	helmControllerManager = "helm-controller"
	fluxManager           = "kustomize-controller"
	argoManager           = "argocd-controller"

	managedBy        = "app.kubernetes.io/managed-by"
	releaseName      = "meta.helm.sh/release-name"
	releaseNamespace = "meta.helm.sh/release-namespace"
	flux             = "kustomize.toolkit.fluxcd.io/"
	argoTracking     = "argocd.argoproj.io/tracking-id"
	argoOptions      = "argocd.argoproj.io/sync-options"
)

// MethodFor says how the unit applies an object. The live one is nil if there is none, or if it is unknown.
func (u *Unit) MethodFor(written, live *object.Object) Method {
	var m Method
	switch u.toolFor(written, live) {
	case Helm:
		m = u.helmMethod(written, live)
	case Flux:
		m = u.fluxMethod(written, live)
	case ArgoCD:
		m = u.argoMethod(written, live)
	case Kubectl:
		m = kubectlMethod(live)
	case AnyTool:
		m = Method{Manager: clientSideManager}
	}
	m.recreates = m.recreates || written.Value.GetName() == ""
	m.RecreatesIfRefused = m.RecreatesIfRefused || strings.Contains(written.Value.GetAnnotations()["kapp.k14s.io/update-strategy"], "replace")
	return m
}

// UsualMethod is the way of kubectl, Flux or Argo CD where nothing sets another.
func UsualMethod(tool Tool, serverSide bool) Method {
	switch {
	case tool == Flux:
		return Method{Tool: Flux, Merging: ServerSide, Manager: fluxManager}
	case tool == ArgoCD:
		return Method{Tool: ArgoCD, Manager: argoManager}
	case serverSide:
		return Method{Tool: Kubectl, Merging: ServerSide, Manager: kubectlManager}
	}
	return Method{Tool: Kubectl, Manager: clientSideManager}
}

// AppliesClientSide reports a HelmRelease that turns server-side apply off.
func (u *Unit) AppliesClientSide() bool { return u.text("upgrade", "serverSideApply") == "disabled" }

// toolFor believes a Flux or Argo CD object. A chart may be deployed by any tool,
// and so may plain files, so there the marks on the objects count.
func (u *Unit) toolFor(written, live *object.Object) Tool {
	if u.ByController() {
		return u.Tool
	}
	asked := toolAskedFor(written.Value)
	if live == nil {
		return max(u.Tool, asked)
	}
	shown := toolShownBy(live.Value)
	switch {
	case shown == Flux || shown == ArgoCD || shown == Helm:
		return shown
	case u.Tool == Helm && (shown == AnyTool || u.IsInstalled()):
		return Helm
	case asked != AnyTool:
		return asked
	}
	return Kubectl
}

// toolAskedFor goes by the annotations that mean something to one tool only.
func toolAskedFor(written object.Value) Tool {
	notes := written.GetAnnotations()
	switch {
	case notes[argoHook] != "" && notes[helmHook] == "", notes[argoOptions] != "":
		return ArgoCD
	case notes[helmHook] != "":
		return Helm
	case notes[flux+"force"] != "" || notes[flux+"ssa"] != "":
		return Flux
	}
	return AnyTool
}

func toolShownBy(live object.Value) Tool {
	notes, labels := live.GetAnnotations(), live.GetLabels()
	switch {
	case labels[flux+"name"] != "":
		return Flux
	case notes[argoTracking] != "" || entryOf(live, argoManager) != nil:
		return ArgoCD
	case notes[releaseName] != "" || entryOf(live, helmManager) != nil || entryOf(live, helmControllerManager) != nil:
		return Helm
	case notes[corev1.LastAppliedConfigAnnotation] != "" || appliedBy(live, kubectlManager):
		return Kubectl
	case labels[managedBy] == "Helm" && len(live.GetManagedFields()) == 0:
		return Helm
	}
	return AnyTool
}

// entryOf finds a manager's entry for the object itself, that of server-side apply first.
func entryOf(live object.Value, manager string) (found *metav1.ManagedFieldsEntry) {
	entries := live.GetManagedFields()
	for i := range entries {
		entry := &entries[i]
		if entry.Manager == manager && entry.Subresource == "" && (found == nil || entry.Operation == metav1.ManagedFieldsOperationApply) {
			found = entry
		}
	}
	return found
}

func appliedBy(live object.Value, manager string) bool {
	entry := entryOf(live, manager)
	return entry != nil && entry.Operation == metav1.ManagedFieldsOperationApply
}

func updatesBy(manager string) func(metav1.ManagedFieldsEntry) bool {
	return func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationUpdate
	}
}

// kubectlMethod is server-side if that was used last: it takes over the entry of client-side apply.
func kubectlMethod(live *object.Object) Method {
	if entryOf(live.Value, clientSideManager) != nil {
		return Method{Tool: Kubectl, Manager: clientSideManager}
	}
	if appliedBy(live.Value, kubectlManager) {
		return Method{Tool: Kubectl, Merging: ServerSide, Manager: kubectlManager}
	}
	// Terraform, Pulumi and the like apply under names of their own. Whether they force is unknown.
	entries := slices.DeleteFunc(slices.Clone(live.Value.GetManagedFields()), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource != "" || entry.Manager == "kube-controller-manager"
	})
	if len(entries) == 1 && entries[0].Operation == metav1.ManagedFieldsOperationApply {
		return Method{Tool: Kubectl, Merging: ServerSide, Manager: entries[0].Manager, ForcesConflicts: true}
	}
	return Method{Tool: Kubectl, Manager: clientSideManager}
}

// helmMethod keeps to the way in which the release was installed, as Helm 4 does.
func (u *Unit) helmMethod(written, live *object.Object) Method {
	m := Method{Tool: Helm, Manager: helmManager}
	if u.ByController() || live != nil && entryOf(live.Value, helmControllerManager) != nil {
		m.Manager, m.ForcesConflicts = helmControllerManager, true
	}
	switch {
	case u.text("upgrade", "serverSideApply") == "enabled", !u.AppliesClientSide() && live != nil && appliedBy(live.Value, m.Manager):
		m.Merging, m.takesOver = ServerSide, updatesBy(m.Manager)
	case u.flag("upgrade", "force"):
		m.Merging = Replace
	}
	if step := u.StepOf(written); step.Hook() {
		// An upgrade leaves alone what only an install makes.
		m.skips = live != nil && step.InstallOnly() && u.IsInstalled() && !makesPods(written)
		m.recreates = true
	}
	return m
}

func makesPods(o *object.Object) bool {
	return o.GVK.Kind == "Pod" || o.GVK.Group == "batch" || o.GVK.Group == "apps"
}

// marked reports that Flux finds a setting among an object's annotations or labels.
func marked(o *object.Object, setting, value string) bool {
	return o != nil && (strings.EqualFold(o.Value.GetAnnotations()[flux+setting], value) || strings.EqualFold(o.Value.GetLabels()[flux+setting], value))
}

func (u *Unit) fluxMethod(written, live *object.Object) Method {
	either := func(setting, value string) bool {
		return marked(written, setting, value) || marked(live, setting, value)
	}
	m := Method{
		Tool: Flux, Merging: ServerSide, Manager: fluxManager, ForcesConflicts: true,
		RecreatesIfRefused: u.flag("force") || either("force", "enabled"),
		skips:              either("reconcile", "disabled") || either("ssa", "Ignore") || live != nil && marked(written, "ssa", "IfNotPresent"),
	}
	// The controller undoes what people did with kubectl. Flux's labels alone do not show that it runs.
	if u.ByController() && !either("ssa", "Merge") {
		m.takesOver = func(entry metav1.ManagedFieldsEntry) bool {
			byHand := strings.HasPrefix(entry.Manager, kubectlManager) || entry.Manager == "before-first-apply"
			return entry.Subresource == "" && (byHand || updatesBy(fluxManager)(entry))
		}
	}
	return m
}

func hasSyncOption(o *object.Object, option string) bool {
	return o != nil && slices.Contains(listIn(o.Value.GetAnnotations()[argoOptions]), option)
}

func listIn(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

func (u *Unit) argoMethod(written, live *object.Object) Method {
	asked := func(option string) bool {
		return u.syncOption(option) || hasSyncOption(written, option) || hasSyncOption(live, option)
	}
	m := Method{Tool: ArgoCD, Manager: argoManager, ForcesConflicts: true}
	serverSide := u.syncOption("ServerSideApply=true") || hasSyncOption(written, "ServerSideApply=true") ||
		!u.ByController() && live != nil && appliedBy(live.Value, argoManager)
	switch {
	case asked("Replace=true"):
		// Alone it is a PUT, which can change no more than a patch can.
		m.Merging, m.recreates = Replace, asked("Force=true") && written.GVK.Kind != "Namespace"
	case serverSide && !hasSyncOption(written, "ServerSideApply=false"):
		m.Merging, m.takesOver = ServerSide, updatesBy(clientSideManager)
	default:
		m.RecreatesIfRefused = asked("Force=true")
	}
	step := u.StepOf(written)
	m.skips = step.hook == "Skip"
	m.recreates = m.recreates || step.Hook()
	return m
}
