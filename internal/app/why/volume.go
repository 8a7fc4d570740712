package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var claimFailures = []wording{
	{
		pattern: `storageclass\S* "([^"]+)" not found`, message: `StorageClass "${1}" does not exist, and no PersistentVolume matches`,
		help: "a claim's class cannot be changed: create the class, or make the claim again", giveUpAfter: unlessItArrives,
	},
	{
		pattern: `no storage class is set`, message: "it names no StorageClass, there is no default, and no PersistentVolume matches",
		help: "set storageClassName, or mark a class as the default", giveUpAfter: unlessItArrives,
	},
}

var mountFailures = []wording{
	{pattern: `failed to sync \w+ cache|not registered$`, message: "the kubelet has not yet read an object that the pod mounts", transient: true},
	{
		pattern: `volume "([^"]+)".*\b(secret|configmap) "([^"]+)" not found`, message: `volume "${1}" needs the ${2} "${3}", which does not exist`,
		missing: "${2}/${3}",
		help:    "create it in the pod's namespace, or mark the volume optional", giveUpAfter: unlessItArrives,
	},
	{
		pattern: `volume "([^"]+)".*non-existent (secret|config) key: (\S+)`, message: `volume "${1}" lists the ${2} key "${3}", which does not exist`,
		help: "add the key, or correct the volume's items", giveUpAfter: unlessItArrives,
	},
	{
		pattern: `volume "([^"]+)".*hostPath type check failed: (.*)`, message: `volume "${1}" needs a hostPath, but on the node ${2}`,
		help: "create it on the node, or use the type DirectoryOrCreate", giveUpAfter: unlessItArrives,
	},
	{
		pattern: `driver name (\S+) not found in the list of registered CSI drivers`, message: "the CSI driver ${1} does not run on the pod's node",
		help: "install the driver, and check that its DaemonSet tolerates the node's taints",
	},
	{
		pattern: `Multi-Attach error.*already used by`, message: "its volume is attached to another node, where another pod uses it (Multi-Attach)",
		help: "a ReadWriteOnce volume serves one node: use one replica and the Recreate strategy, or a ReadWriteMany volume",
	},
	{
		pattern: `Multi-Attach error`, message: "its volume is still attached to another node (Multi-Attach)", transient: true,
		help: "if that node is gone, Kubernetes detaches the volume by force after six minutes",
	},
	{
		pattern: `timed out waiting for (the condition|external-attacher)|context deadline exceeded|operation with the given volume.*already exists`,
		message: "its volumes are still being attached or mounted", help: "look at the log of the CSI driver", transient: true,
	},
	{pattern: `no space left on device`, message: "the node has no space left for the pod's volumes", help: "free disk space on the node", byPressure: true},
}

func claimNames(p *corev1.Pod) []string {
	var names []string
	for i, v := range p.Spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			names = append(names, v.PersistentVolumeClaim.ClaimName)
		} else if v.Ephemeral != nil {
			names = append(names, ephemeral.VolumeClaimName(p, &p.Spec.Volumes[i]))
		}
	}
	return names
}

// waitsForClaim finds the claim that keeps a pod from being scheduled, if any.
func (e *exam) waitsForClaim(p *corev1.Pod, verdict string) *symptom {
	var worst *symptom
	for _, name := range claimNames(p) {
		var sym *symptom
		switch claim := cluster.Get[*corev1.PersistentVolumeClaim](e.view, p.Namespace, name); {
		case claim.Unknown != nil:
			e.gap("PersistentVolumeClaims", check.ProvisioningFailed, claim.Unknown)
			if verdict != "" {
				sym = claimSymptom("the pod waits for a claim: " + firstVerdict(verdict))
				sym.patience = brief
			}
		case claim.Absent():
			sym = claimSymptom(fmt.Sprintf("claim %q does not exist", name))
			sym.help, sym.severity, sym.giveUpAfter = "create it in the pod's namespace, or correct claimName", check.Error, unlessItArrives
			if mentions(verdict, "ephemeral volume") || verdict == "" {
				sym.severity, sym.patience = 0, brief
			}
		default:
			sym = e.unbound(claim.Value)
		}
		if sym != nil && (worst == nil || sym.severity > worst.severity) {
			worst = sym
		}
	}
	return worst
}

func claimSymptom(message string) *symptom {
	return &symptom{
		stage: stageVolume, status: check.FailedScheduling, also: []check.Status{check.ProvisioningFailed}, cause: claimUnbound,
		message: message, field: "volumes",
	}
}

// unbound is nil for a claim that is bound, or that only waits for its first pod.
func (e *exam) unbound(claim *corev1.PersistentVolumeClaim) *symptom {
	if claim.Status.Phase == corev1.ClaimBound && claim.DeletionTimestamp == nil {
		return nil
	}
	history := e.eventsOf(claim)
	failure := history.because(string(check.ProvisioningFailed), "FailedBinding", "VolumeMismatch").last()
	provisioner := cmp.Or(claim.Annotations[volume.AnnStorageProvisioner], claim.Annotations[volume.AnnBetaStorageProvisioner])
	sym := claimSymptom("")
	sym.severity, sym.evidence, sym.next = check.Error, history.evidence(), e.kubectl(claim.Namespace, "describe", "pvc/"+claim.Name)
	switch {
	case claim.DeletionTimestamp != nil:
		sym.message, sym.help = "it is being deleted", "it goes once no pod uses it; then create it again"
	case claim.Status.Phase == corev1.ClaimLost:
		sym.message, sym.help = "its PersistentVolume is gone", "restore the volume, or make the claim again for an empty one"
	// A provisioner that has been called on since shows that the class exists now.
	case failure != nil && (provisioner == "" || !mentions(failure.Message, "storageclass.storage.k8s.io", "no storage class")):
		sym.status, sym.also = check.ProvisioningFailed, []check.Status{check.FailedScheduling}
		sym.tell(claimFailures, said(failure), "it gets no volume")
		sym.firsthand = provisioner != ""
	case provisioner != "":
		sym.severity, sym.patience = 0, brief
		sym.message, sym.help = "the provisioner "+provisioner+" has not made its volume", "check that this provisioner is installed and runs, and read its log"
	case len(history.because("WaitForFirstConsumer", "WaitForPodScheduled")) > 0:
		return nil
	default:
		sym.severity, sym.patience, sym.message = 0, brief, "it is not bound"
	}
	sym.message = fmt.Sprintf("claim %q is not usable: %s", claim.Name, sym.message)
	return sym
}

// namedClaim reports a claim that the query names and no pod uses.
func (e *exam) namedClaim() []*symptom {
	if e.query.Kind != kindClaim || len(e.subjects) > 0 {
		return nil
	}
	var found []*symptom
	for _, claim := range cluster.List[*corev1.PersistentVolumeClaim](e.view, e.query.Namespace).Items {
		if claim.Name != e.query.Name {
			continue
		}
		if sym := e.unbound(claim); sym != nil {
			sym.object, sym.since, found = object.Of(claim), claim.CreationTimestamp.Time, append(found, sym)
		}
	}
	return found
}

// unmounted explains mounts that fail. The kubelet's periodic summary of them
// names no cause, so any other message is preferred.
func unmounted(p *corev1.Pod, history events) *symptom {
	sym := &symptom{stage: stageVolume, status: check.FailedMount, cause: mountFailed, severity: check.Error, field: "volumes", evidence: history.evidence()}
	specific := history.where(func(event *corev1.Event) bool {
		w, _ := read(mountFailures, said(event))
		return !w.transient
	})
	latest := cmp.Or(specific.last(), history.last())
	text := said(latest)
	sym.seen = lastSeen(latest)
	sym.tell(mountFailures, text, "a volume cannot be mounted")
	if strings.Contains(text, "no space left on device") {
		sym.blameTinyLimit(p)
	}
	return sym
}

// blameTinyLimit knows that the pod's memory limit also sizes the volume of its
// token, and that of its sandbox.
func (sym *symptom) blameTinyLimit(p *corev1.Pod) {
	const least = 6 << 20
	for _, c := range slices.Concat(p.Spec.Containers, p.Spec.InitContainers) {
		if limit := c.Resources.Limits.Memory(); !limit.IsZero() && limit.Value() < least {
			sym.container, sym.field, sym.giveUpAfter, sym.byPressure = c.Name, "resources.limits.memory", atOnce, false
			sym.message = fmt.Sprintf("the memory limit of %s is too small for any container to start", limit)
			sym.help = `raise it, and mind the unit: "m" is a thousandth of a byte, and "Mi" a mebibyte`
			sym.also = append(sym.also, check.FailedMount, check.OOMKilled, check.CreateContainerError)
			return
		}
	}
}
