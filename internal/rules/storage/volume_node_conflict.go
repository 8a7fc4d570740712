package storage

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
)

var volumeNodeConflict = &check.Rule{
	Name:     "volume-node-conflict",
	Stage:    check.StageStorage,
	Predicts: []check.Status{check.FailedScheduling, check.FailedMount},
	Summary:  "No node that the pod may land on can reach its volumes.",
	Doc: "A local or zonal volume has a node affinity, and a class may have `allowedTopologies`. " +
		"All volumes of a pod must be usable on one node that its selector allows. It is a warning where an autoscaler may add such a node.\n\n" +
		"A pod with `nodeName` skips the scheduler, so a claim whose class is `WaitForFirstConsumer` never binds for it.",
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			mounts := binding.Of(pass.Facts).Mounts[w]
			if len(mounts) == 0 {
				continue
			}
			finding, found := skipsScheduler(w, mounts)
			if !found {
				finding, found = outOfReach(pass, w, mounts)
			}
			if found {
				pass.Report(finding)
			}
		}
	},
}

func skipsScheduler(w *workload.Workload, mounts []binding.Mount) (check.Finding, bool) {
	node := w.Pod.Spec.NodeName
	for _, mount := range mounts {
		claim := mount.Of(0)
		if node == "" || claim == nil || !claim.Waits() || len(claim.Users) > 1 || claim.Annotations["volume.kubernetes.io/selected-node"] != "" {
			continue
		}
		return check.Finding{
			Predicts: check.FailedMount, Object: w.Object, Field: w.Path.Child("nodeName"),
			Message: fmt.Sprintf("claim %q binds only when the scheduler places a pod, and nodeName skips the scheduler", mount.Name),
			Help:    fmt.Sprintf("select the node instead:\n  nodeSelector:\n    %s: %s", corev1.LabelHostname, node),
		}, true
	}
	return check.Finding{}, false
}

func outOfReach(pass *check.Pass, w *workload.Workload, mounts []binding.Mount) (check.Finding, bool) {
	nodes, volumes := placement.Of(pass.Cluster, w.Pod).Selected, binding.Of(pass.Facts)
	replicas := len(slices.MaxFunc(mounts, func(a, b binding.Mount) int { return len(a.Claims) - len(b.Claims) }).Claims)
	for replica := range replicas {
		if nodes.Empty() || nodes.Common(volumes.Reach(w, replica)) > 0 {
			continue
		}
		finding := check.Finding{
			Object: w.Object, Field: mounts[0].Path,
			Message: "the pod's volumes are in different places, and no node can reach them all",
			Help:    "let the pod run where the volume is, or use a volume where the pod's nodes are",
		}
		onlyLabelled := true
		for _, mount := range mounts {
			if claim := mount.Of(replica); claim != nil && nodes.Common(volumes.ClaimReach(claim)) == 0 {
				onlyLabelled = onlyLabelled && slices.ContainsFunc(claim.Volumes, func(v *corev1.PersistentVolume) bool { return v.Spec.NodeAffinity == nil })
				finding.Field = mount.Path
				finding.Message = fmt.Sprintf("no node that the pod may land on can reach claim %q: %s", claim.Name, whereabouts(claim))
			}
		}
		if w.Pod.Spec.NodeName != "" {
			finding.Predicts = check.FailedMount
			if onlyLabelled {
				finding.Doubt(check.Inferred, "With nodeName the label is not checked, so it fails only if the disk really is elsewhere.")
			}
		}
		if growth := placement.Growth(pass.Facts, w.Pod); growth != "" {
			finding.Doubts |= check.SomeNodes
			finding.Help += "; or check that " + growth + " can add a node there"
		}
		return finding, true
	}
	return check.Finding{}, false
}

func whereabouts(claim *binding.Claim) string {
	if claim.Outcome == binding.Dynamic {
		return fmt.Sprintf("StorageClass %q provisions only in its allowedTopologies", claim.ClassName)
	}
	v := claim.Volumes[0]
	if affinity := v.Spec.NodeAffinity; affinity != nil && affinity.Required != nil && len(affinity.Required.NodeSelectorTerms) > 0 {
		var needs []string
		for _, r := range affinity.Required.NodeSelectorTerms[0].MatchExpressions {
			needs = append(needs, fmt.Sprintf("%s %s %v", r.Key, r.Operator, r.Values))
		}
		return fmt.Sprintf("volume %s needs %s", v.Name, strings.Join(needs, " and "))
	}
	return fmt.Sprintf("volume %s is labelled for another zone", v.Name)
}
