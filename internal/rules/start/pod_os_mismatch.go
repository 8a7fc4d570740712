package start

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
)

var podOSMismatch = &check.Rule{
	Name:     "pod-os-mismatch",
	Stage:    check.StageStart,
	Predicts: []check.Status{check.PodOSNotSupported},
	Summary:  "The pod's spec.os is not that of the nodes that it can land on.",
	Doc: "The scheduler ignores `spec.os`, and the kubelet refuses a pod that names another system than its own. A Deployment then keeps making new pods, " +
		"which all fail.\n\n" +
		"It is an error if no node that the pod can land on has that system, and a warning if some do. Add a `nodeSelector` on `kubernetes.io/os`.",
	NeverHeals: true,
	YieldsTo:   []string{"no-node-for-platform", "platform-mismatch"},
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			if os := w.Pod.Spec.OS; os != nil && (os.Name == corev1.Linux || os.Name == corev1.Windows) {
				checkOS(pass, w, string(os.Name))
			}
		}
	},
}

func checkOS(pass *check.Pass, w *workload.Workload, wanted string) {
	var systems []string
	for _, platform := range placement.Of(pass.Cluster, w.Pod).Platforms {
		systems = append(systems, platform.OS)
	}
	if len(pass.Cluster.Nodes().Items) == 0 {
		for _, platform := range pass.Settings.Platforms {
			if placement.Permits(w.Pod, cluster.PlatformLabels(platform.OS, platform.Architecture)) {
				systems = append(systems, platform.OS)
			}
		}
	}
	other := slices.IndexFunc(systems, func(system string) bool { return system != wanted })
	finding := check.Finding{
		Object: w.Object, Field: w.Path.Child("os.name"),
		Help: fmt.Sprintf("correct os.name, or keep the pod to %s nodes:\n  nodeSelector:\n    %s: %s", wanted, corev1.LabelOSStable, wanted),
	}
	switch {
	case !placement.Permits(w.Pod, map[string]string{corev1.LabelOSStable: wanted}):
		finding.Message, finding.Help = "the pod is for "+wanted+", which its own selector rules out", "make os.name and the selector agree"
	case other < 0:
		return
	case slices.Contains(systems, wanted):
		finding.Doubts |= check.SomeNodes
		finding.Message = fmt.Sprintf("the pod is for %s, and may land on %s nodes", wanted, systems[other])
		finding.Fix = &check.Fix{
			Title: "select " + wanted + " nodes", Edits: []check.Edit{{Field: w.Path.Child("nodeSelector").Key(corev1.LabelOSStable), Value: wanted}},
		}
	default:
		finding.Message = fmt.Sprintf("the pod is for %s, but can land only on %s nodes", wanted, systems[other])
	}
	pass.Report(finding)
}
