package image

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/registry"
)

var noNodeForPlatform = &check.Rule{
	Name:     "no-node-for-platform",
	Stage:    check.StageImage,
	Predicts: []check.Status{check.FailedScheduling},
	Summary:  "The pod selects an architecture or operating system that no node has.",
	Doc: "Nodes are labelled with Go's names: `amd64` and `arm64`, not `x86_64` and `aarch64`.\n\n" +
		"It is a warning where an autoscaler may add such a node, and for a DaemonSet, which then simply runs nowhere. " +
		"If a node pool is scaled down to zero, declare it under `nodePools` in the configuration.",
	NeverHeals: true,
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			if constraint, ok := unmetPlatform(pass.Facts, w); ok {
				pass.Report(noNodeFinding(pass.Facts, w, constraint))
			}
		}
	},
}

type platformsKey struct{}

// nodePlatforms goes by labels, as the scheduler does.
func nodePlatforms(facts *check.Facts) []registry.Node {
	if len(facts.Cluster.Nodes().Items) == 0 {
		return facts.Settings.Platforms
	}
	return nodeset.Derive(facts.Cluster, platformsKey{}, func(table *nodeset.Table) []registry.Node {
		var platforms []registry.Node
		for node := range table.All().All() {
			platform := registry.Node{OS: node.Labels[corev1.LabelOSStable], Architecture: node.Labels[corev1.LabelArchStable]}
			if !slices.Contains(platforms, platform) {
				platforms = append(platforms, platform)
			}
		}
		return platforms
	})
}

func unmetPlatform(facts *check.Facts, w *workload.Workload) (placement.Constraint, bool) {
	arch, selectsArch := placement.ConstraintOn(w, corev1.LabelArchStable)
	os, selectsOS := placement.ConstraintOn(w, corev1.LabelOSStable)
	if !selectsArch && !selectsOS {
		return arch, false
	}
	platforms := nodePlatforms(facts)
	hasOS := false
	for _, platform := range platforms {
		if placement.Permits(w.Pod, cluster.PlatformLabels(platform.OS, platform.Architecture)) {
			return arch, false
		}
		hasOS = hasOS || placement.Permits(w.Pod, map[string]string{corev1.LabelOSStable: platform.OS})
	}
	if selectsArch && (hasOS || !selectsOS) {
		return arch, len(platforms) > 0
	}
	return os, len(platforms) > 0
}

func noNodeFinding(facts *check.Facts, w *workload.Workload, constraint placement.Constraint) check.Finding {
	var names []string
	for _, platform := range nodePlatforms(facts) {
		names = append(names, platform.OS+"/"+platform.Architecture)
	}
	slices.Sort(names)
	finding := check.Finding{
		Object: w.Object, Field: constraint.Field,
		Message: fmt.Sprintf("no node has %s: they are %s", constraint.Text, strings.Join(slices.Compact(names), " and ")),
		Help: "select a platform that the cluster has, or add such nodes. If they are added on demand, declare them as " +
			facts.Settings.Name(check.SettingPools),
	}
	written := w.Pod.Spec.NodeSelector[corev1.LabelArchStable]
	if meant, err := registry.ParseNode("linux/" + written); err == nil && meant.Architecture != written {
		finding.Help, finding.Fix = "Kubernetes calls it "+meant.Architecture, check.Guess(constraint.Field, meant.Architecture)
	} else if w.IsDaemonSet() {
		finding.Doubts |= check.NotFatal
		finding.Help = "the DaemonSet runs nowhere until there is such a node"
	} else if growth := placement.Growth(facts, w.Pod); growth != "" {
		finding.Doubts |= check.MayBeSupplied
		finding.Help = "the pod waits until " + growth + " adds such a node: check that it can"
	}
	if w.IsDaemonSet() {
		finding.Doubts |= check.MayBeSupplied
	}
	return finding
}
