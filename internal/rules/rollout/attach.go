package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// clash is how often two pods of a workload need a disk on different nodes.
type clash int

const (
	never clash = iota
	sometimes
	always
)

func attachClash(pass *check.Pass, w *workload.Workload, claim *corev1.PersistentVolumeClaim) (clash, *cluster.Unknown) {
	view, modes := pass.Cluster, claim.Spec.AccessModes
	if len(modes) != 1 || modes[0] != corev1.ReadWriteOnce || scheduler.Together(view, w) {
		return never, nil
	}
	nodes := placement.Of(view, w.Pod)
	if nodes.Unknown != nil {
		return never, nodes.Unknown
	}
	if nodes.Eligible.Len() < 2 {
		return never, nil
	}
	if attached, unknown := attaches(view, claim); !attached {
		return never, unknown
	}
	switch {
	case nodes.Eligible.Common(binding.Of(pass.Facts).Reach(w, 0)) < 2:
		return never, nil
	case scheduler.OnePerNode(view, w):
		return always, nil
	}
	return sometimes, nil
}

// attaches reports whether the claim's volume is a disk that is attached to a node.
func attaches(view *cluster.View, claim *corev1.PersistentVolumeClaim) (bool, *cluster.Unknown) {
	if claim.Spec.VolumeName != "" {
		volume := cluster.Get[*corev1.PersistentVolume](view, "", claim.Spec.VolumeName)
		if !volume.Present() {
			return false, volume.Unknown
		}
		spec := &volume.Value.Spec
		switch {
		// Attaching goes by the volume's modes, not the claim's.
		case slices.Contains(spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(spec.AccessModes, corev1.ReadOnlyMany):
			return false, nil
		case spec.CSI != nil:
			return driverAttaches(view, spec.CSI.Driver)
		}
		return spec.AWSElasticBlockStore != nil || spec.GCEPersistentDisk != nil || spec.AzureDisk != nil || spec.Cinder != nil, nil
	}
	classes, name := cluster.List[*storagev1.StorageClass](view, ""), volumehelpers.GetPersistentVolumeClaimClass(claim)
	if class := binding.DefaultClass(classes.Items); class != nil && !volumehelpers.PersistentVolumeClaimHasClass(claim) {
		name = class.Name
	}
	for _, class := range classes.Items {
		if class.Name == name {
			return driverAttaches(view, class.Provisioner)
		}
	}
	return false, classes.Unknown
}

func driverAttaches(view *cluster.View, name string) (bool, *cluster.Unknown) {
	switch name {
	case "ebs.csi.aws.com", "ebs.csi.eks.amazonaws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com",
		"kubernetes.io/aws-ebs", "kubernetes.io/gce-pd", "kubernetes.io/azure-disk":
		return true, nil
	}
	driver := cluster.Get[*storagev1.CSIDriver](view, "", name)
	return driver.Present() && ptr.Deref(driver.Value.Spec.AttachRequired, true), driver.Unknown
}

func unverified(w *workload.Workload, field object.Path, unknown *cluster.Unknown) check.Finding {
	return check.Finding{
		Object: w.Object, Field: field, Unknown: unknown,
		Message: "cannot tell whether pods on two nodes will need this ReadWriteOnce claim at once: " + unknown.Cause,
	}
}
