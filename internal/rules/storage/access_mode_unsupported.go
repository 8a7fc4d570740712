package storage

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/binding"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const localPath = "rancher.io/local-path"

var accessModeUnsupported = &check.Rule{
	Name:     "access-mode-unsupported",
	Stage:    check.StageStorage,
	Predicts: []check.Status{check.ProvisioningFailed},
	Summary:  "A claim asks for an access mode that its provisioner cannot give.",
	Doc: "Cloud disks (EBS, Persistent Disk, Azure Disk) attach to one node, so they refuse a file system that is `ReadWriteMany`. EBS also refuses `ReadOnlyMany`. " +
		"The local-path provisioner of kind and k3s refuses both, unless its configuration has a `sharedFileSystemPath`.\n\n" +
		"Other provisioners are not judged.",
	Lasting: true,
	Check: func(pass *check.Pass) {
		for _, claim := range binding.Of(pass.Facts).Claims {
			if claim.Outcome != binding.Dynamic || len(claim.Volumes) > 0 {
				continue
			}
			i := slices.IndexFunc(claim.Spec.AccessModes, func(mode corev1.PersistentVolumeAccessMode) bool { return refuses(claim, mode) })
			if i < 0 {
				continue
			}
			finding := check.Finding{
				Severity: check.Error,
				Message:  fmt.Sprintf("StorageClass %q (%s) cannot provision %s volumes", claim.ClassName, claim.Class.Provisioner, claim.Spec.AccessModes[i]),
				Help:     "use ReadWriteOnce, which pods on one node can share, or a class backed by a network file system",
			}
			if claim.Class.Provisioner == localPath {
				shared, known := sharesFileSystem(pass.Cluster)
				if shared {
					continue
				} else if !known {
					finding.Severity = check.Warning
				}
			}
			reportClaim(pass, claim, object.Path("spec.accessModes").Index(i), finding)
		}
	},
}

func refuses(claim *binding.Claim, mode corev1.PersistentVolumeAccessMode) bool {
	provisioner := claim.Class.Provisioner
	isEBS := cloudDrivers[provisioner] == awsDisk || provisioner == "ebs.csi.eks.amazonaws.com"
	isDisk := isEBS || cloudDrivers[provisioner] == googleDisk || cloudDrivers[provisioner] == azureDisk
	switch mode {
	case corev1.ReadWriteMany:
		return provisioner == localPath || isDisk && ptr.Deref(claim.Spec.VolumeMode, "") != corev1.PersistentVolumeBlock
	case corev1.ReadOnlyMany:
		return provisioner == localPath || isEBS
	}
	return false
}

// sharesFileSystem reads local-path's configuration where kind and k3s keep it.
func sharesFileSystem(view *cluster.View) (shared, known bool) {
	for _, namespace := range []string{"local-path-storage", "kube-system"} {
		if config := cluster.Get[*corev1.ConfigMap](view, namespace, "local-path-config"); config.Present() {
			return strings.Contains(config.Value.Data["config.json"], "sharedFileSystemPath"), config.Object.Withheld == object.NothingWithheld
		}
	}
	return false, view.Target.Origin == cluster.Profile
}
