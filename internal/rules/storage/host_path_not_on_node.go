package storage

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/internal/model/platform"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var hostPathNotOnNode = &check.Rule{
	Name:     "host-path-not-on-node",
	Stage:    check.StageStorage,
	Predicts: []check.Status{check.CrashLoopBackOff, check.FailedMount},
	Summary:  "A hostPath names Docker's socket on nodes without Docker, or a laptop's folder on a cloud's nodes.",
	Doc: "A `hostPath` is a path on the node. If it has a `type` such as `Socket` or `File`, the pod waits for it. " +
		"Otherwise the container gets an empty folder.\n\n" +
		"It is a warning, since kcheck cannot see a node's files. It needs a cluster, a snapshot or a profile. " +
		"A pod that also mounts the socket of containerd or CRI-O is not reported, since it probably tries each socket in turn.",
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			for i := range w.Pod.Spec.Volumes {
				if volume := &w.Pod.Spec.Volumes[i]; volume.HostPath != nil && w.Mounts(volume.Name) {
					checkHostPath(pass, w, volume.HostPath, w.Path.Child("volumes").Index(i).Child("hostPath.path"))
				}
			}
		}
	},
}

// The homes of macOS and Windows, as they appear there and in the virtual machines of desktop clusters.
var laptopPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(/Users/|/Volumes/|/host_mnt/|/run/desktop/mnt/|` +
		`(/mnt)?/[a-z]/Users/|[A-Za-z]:[\\/]Users[\\/]|/home/\w+/(Desktop|Documents|Downloads)/)`)
})

func checkHostPath(pass *check.Pass, w *workload.Workload, source *corev1.HostPathVolumeSource, field object.Path) {
	finding := check.Finding{Object: w.Object, Field: field, Doubts: check.DependsOnCluster}
	switch {
	case strings.HasSuffix(source.Path, "/run/docker.sock") && !triesOtherSockets(w) && lacksDocker(pass.Cluster, w):
		finding.Message = fmt.Sprintf("the hostPath %s is Docker's socket, and the nodes do not run their containers with Docker", source.Path)
		finding.Help = "use the socket of the nodes' own runtime. To build images, use BuildKit, or run Docker in a sidecar"
	case platform.Cloud(pass.Cluster) != "" && laptopPath().MatchString(source.Path):
		finding.Message = fmt.Sprintf("the hostPath %s looks like a path on a laptop, and the nodes are a cloud's machines", source.Path)
		finding.Help = "put files in a ConfigMap or in the image, and data in a claim"
	default:
		return
	}
	if kind := ptr.Deref(source.Type, ""); kind != "" && !strings.HasSuffix(string(kind), "OrCreate") {
		finding.Predicts = check.FailedMount
	}
	pass.Report(finding)
}

func triesOtherSockets(w *workload.Workload) bool {
	return slices.ContainsFunc(w.Pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.HostPath != nil && strings.Contains(v.HostPath.Path, "/run/") &&
			(strings.Contains(v.HostPath.Path, "containerd") || strings.Contains(v.HostPath.Path, "crio"))
	})
}

func lacksDocker(view *cluster.View, w *workload.Workload) bool {
	if view.Target.Origin == cluster.Profile {
		return platform.Cloud(view) != "" || view.Local().Product == cluster.Kind || view.Local().Product == cluster.K3d
	}
	// The virtual machines of desktop clusters have Docker beside their runtime.
	nodes := placement.Of(view, w.Pod).Likely()
	return !nodes.Empty() && !view.Local().Desktop() &&
		nodes.Common(platform.Running(view, platform.Containerd, 0))+nodes.Common(platform.Running(view, platform.CRIO, 0)) == nodes.Len()
}
