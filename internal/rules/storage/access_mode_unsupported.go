package storage

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const localPath = "rancher.io/local-path"

var accessModeUnsupported = &check.Rule{
	Name:     "access-mode-unsupported",
	Stage:    check.StageStorage,
	Predicts: []check.Status{check.ProvisioningFailed},
	Summary:  "A claim asks for an access mode that its provisioner cannot give.",
	Doc: "Cloud disks (EBS, Persistent Disk, Azure Disk) attach to one node, so they refuse a file system that is `ReadWriteMany`. " +
		"EBS also refuses `ReadOnlyMany`. The local-path provisioner of kind and k3s refuses both, unless its configuration has a `sharedFileSystemPath`.\n\n" +
		"Other provisioners are not checked.",
	NeverHeals: true,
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
				Message: fmt.Sprintf("StorageClass %q (%s) cannot provision %s volumes", claim.ClassName, claim.Class.Provisioner, claim.Spec.AccessModes[i]),
				Help:    "use ReadWriteOnce, which pods on one node can share, or a class backed by a network file system",
			}
			if claim.Class.Provisioner == localPath {
				config := localPathConfig(pass.Cluster)
				switch {
				case !config.Present() && pass.Cluster.Target.Origin != cluster.Profile:
					finding.Doubts |= check.DependsOnCluster
				case !config.Present():
				case config.Object.Withheld != object.NothingWithheld:
					finding.Unknown = &cluster.Unknown{Cause: "the values of local-path's configuration are unknown", Remedy: "use --cluster"}
				case strings.Contains(config.Value.Data["config.json"], "sharedFileSystemPath"):
					continue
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

// localPathConfig looks where kind and k3s keep it.
func localPathConfig(view *cluster.View) cluster.Lookup[*corev1.ConfigMap] {
	if config := cluster.Get[*corev1.ConfigMap](view, "local-path-storage", "local-path-config"); config.Present() {
		return config
	}
	return cluster.Get[*corev1.ConfigMap](view, "kube-system", "local-path-config")
}
