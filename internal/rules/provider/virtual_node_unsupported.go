package provider

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var virtualNodeUnsupported = &check.Rule{
	Name:     "virtual-node-unsupported",
	Stage:    check.StageStart,
	Predicts: providerFailed,
	Summary:  "A pod bound for an ACI virtual node uses a feature that ACI refuses.",
	Doc: "The provider refuses `args` without `command`, lifecycle hooks, startup probes, probes other than `exec` and `httpGet`, " +
		"init containers with ports, resources or probes, and claims, host paths, NFS and any CSI volume but Azure Files. DaemonSets are not supported, " +
		"which is a warning." + whenBound,
	NeverHeals: true,
	Check: func(pass *check.Pass) {
		for w, doubts := range bound(pass) {
			refuse := func(field object.Path, container, feature, help string) {
				pass.Report(check.Finding{
					Doubts: doubts, Object: w.Object, Field: field, Container: container,
					Message: "an ACI virtual node does not support " + feature, Help: help + ", or run the pod on an ordinary node",
				})
			}
			if w.IsDaemonSet() {
				doubts |= check.SomeNodes
				refuse("kind", "", "DaemonSets", "remove the toleration for virtual nodes")
				continue
			}
			for _, c := range w.Containers {
				judgeContainer(c, func(field, feature, help string) { refuse(c.Path.Child(field), c.Name, feature, help) })
			}
			const useFiles = "mount an Azure Files share inline (csi.driver: file.csi.azure.com)"
			for i := range w.Pod.Spec.Volumes {
				if field, feature := unsupportedVolume(&w.Pod.Spec.Volumes[i]); field != "" {
					refuse(w.Path.Child("volumes").Index(i).Child(field), "", feature, useFiles)
				}
			}
			if i := slices.IndexFunc(w.ClaimTemplates, func(t workload.ClaimTemplate) bool { return !t.Ephemeral }); i >= 0 {
				refuse(w.ClaimTemplates[i].Path, "", "PersistentVolumeClaims", useFiles)
			}
		}
	},
}

func judgeContainer(c workload.Container, refuse func(field, feature, help string)) {
	if len(c.Command) == 0 && len(c.Args) > 0 {
		refuse("args", "args without command", "add the image's entrypoint as command")
	}
	if c.Lifecycle != nil {
		refuse("lifecycle", "lifecycle hooks", "remove them")
	}
	if c.StartupProbe != nil {
		refuse("startupProbe", "startup probes", "use initialDelaySeconds on the liveness probe")
	}
	initial := c.Role == workload.Init || c.Role == workload.Sidecar
	judgeProbe := func(field string, probe *corev1.Probe) {
		switch {
		case probe == nil:
		case initial:
			refuse(field, "probes on init containers", "remove it")
		case probe.Exec == nil && probe.HTTPGet == nil:
			refuse(field, "probes other than exec and httpGet", "use one of those")
		}
	}
	judgeProbe("livenessProbe", c.LivenessProbe)
	judgeProbe("readinessProbe", c.ReadinessProbe)
	if initial && len(c.Ports) > 0 {
		refuse("ports", "ports on init containers", "remove them")
	}
	if initial && len(c.Resources.Requests) > 0 {
		refuse("resources", "resources on init containers", "remove them, and any LimitRange that adds them")
	}
}

func unsupportedVolume(volume *corev1.Volume) (field, feature string) {
	switch {
	case volume.PersistentVolumeClaim != nil:
		return "persistentVolumeClaim", "PersistentVolumeClaims"
	case volume.Ephemeral != nil:
		return "ephemeral", "ephemeral claims"
	case volume.HostPath != nil:
		return "hostPath", "hostPath volumes"
	case volume.NFS != nil:
		return "nfs", "NFS volumes"
	case volume.AzureDisk != nil:
		return "azureDisk", "Azure disks"
	case volume.CSI != nil && volume.CSI.Driver != "file.csi.azure.com":
		return "csi.driver", "the CSI driver " + volume.CSI.Driver
	}
	return "", ""
}
