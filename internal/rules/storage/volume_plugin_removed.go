package storage

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

var volumePluginRemoved = &check.Rule{
	Name:     "volume-plugin-removed",
	Stage:    check.StageStorage,
	Predicts: []check.Status{check.FailedMount},
	Summary:  "A volume is of a type that the kubelet no longer mounts.",
	Doc: "The API server still accepts `cephfs`, `rbd`, `glusterfs`, `gitRepo` and some older types, in a pod or a PersistentVolume, " +
		"and the pod then waits for ever.\n\n" +
		"It is a warning if the cluster's version is unknown, if a node has an older kubelet, and for `gitRepo` before 1.36, " +
		"where a feature gate brings it back. `--kube-version` shows it before an upgrade.",
	NeverHeals: true,
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			for i := range w.Pod.Spec.Volumes {
				if volume := &w.Pod.Spec.Volumes[i]; w.SetsUp(volume.Name) && !w.Replaces(volume.Name) {
					reportRemoved(pass, w, inPod(&volume.VolumeSource), w.Path.Child("volumes").Index(i), fmt.Sprintf("the volume %q", volume.Name))
				}
			}
			for _, mount := range binding.Of(pass.Facts).Mounts[w] {
				if claim := mount.Of(0); claim != nil && claim.Outcome == binding.Static && len(claim.Volumes) == 1 && w.SetsUp(mount.Volume) {
					reportRemoved(pass, w, persistent(&claim.Volumes[0].Spec.PersistentVolumeSource), mount.Path,
						fmt.Sprintf("the volume of the claim %q", mount.Name))
				}
			}
		}
	},
}

// removedPlugins gives the x of the first Kubernetes 1.x that does not mount a type.
var removedPlugins = map[string]apis.Feature{
	"scaleIO": 22, "flocker": 25, "quobyte": 25, "storageos": 25, "glusterfs": 26, "cephfs": 31, "rbd": 31, "gitRepo": 33,
}

func inPod(s *corev1.VolumeSource) string {
	if s.GitRepo != nil {
		return "gitRepo"
	}
	return firstSet(s.ScaleIO != nil, s.Flocker != nil, s.Quobyte != nil, s.StorageOS != nil, s.Glusterfs != nil, s.CephFS != nil, s.RBD != nil)
}

func persistent(s *corev1.PersistentVolumeSource) string {
	return firstSet(s.ScaleIO != nil, s.Flocker != nil, s.Quobyte != nil, s.StorageOS != nil, s.Glusterfs != nil, s.CephFS != nil, s.RBD != nil)
}

func firstSet(set ...bool) string {
	return [...]string{"", "scaleIO", "flocker", "quobyte", "storageos", "glusterfs", "cephfs", "rbd"}[slices.Index(set, true)+1]
}

func reportRemoved(pass *check.Pass, w *workload.Workload, plugin string, field object.Path, what string) {
	removal, minor := removedPlugins[plugin], pass.Cluster.Target.Minor
	if plugin == "" || removal.NotIn(minor) {
		return
	}
	finding := check.Finding{
		Object: w.Object, Field: field, Message: fmt.Sprintf("%s is of the type %s, which no kubelet mounts from Kubernetes 1.%d on", what, plugin, removal),
		Help: "use the storage system's CSI driver instead",
	}
	olderKubelet := func(node *corev1.Node) bool {
		kubelet, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion)
		return err == nil && kubelet.LessThan(version.MajorMinor(1, uint(removal)))
	}
	if plugin == "gitRepo" {
		finding.Help = "clone the repository in an init container, into an emptyDir"
	}
	switch {
	case minor == 0 && removal > apis.OldestMinor:
		finding.Doubt(check.DependsOnCluster, "An older cluster still mounts it.")
	case plugin == "gitRepo" && !apis.GitRepoGateLocked.In(minor):
		finding.Doubt(check.DependsOnCluster, "The kubelet's feature gate GitRepoVolumeDriver brings it back.")
	case !pass.Cluster.Target.Supposed && !placement.Of(pass.Cluster, w.Pod).Likely().Where(olderKubelet).Empty():
		finding.Doubt(check.SomeNodes, "Nodes with an older kubelet still mount it.")
	}
	pass.Report(finding)
}
