// Package provider predicts what Azure Container Instances refuses of a pod on
// a virtual node, where the user gets only ProviderFailed and an opaque error.
package provider

import (
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
)

// Rules lists the rules of this package.
func Rules() []*check.Rule {
	return []*check.Rule{virtualNodeUnsupported, virtualNodePullSecret, virtualNodeNoIdentity}
}

var providerFailed = []check.Status{check.ProviderFailed}

// whenBound ends the documentation of each rule.
const whenBound = `

The rule applies to pods that can land on a virtual-kubelet node backed by ACI.` +
	" It is a warning if the pod may also land on an ordinary node or, with no cluster," +
	" if its selector and tolerations do not show that the provider is Azure." +
	" Nodes with the label `virtualization: virtualnode2` have none of these limits."

const (
	providerTaint = "virtual-kubelet.io/provider"
	aciTaint      = "azure.com/aci"
	// Virtual nodes of the second generation run a whole kubelet, and have none of these limits.
	generationLabel, secondGeneration = "virtualization", "virtualnode2"
)

// bound yields the workloads that may land on ACI, with the doubts about whether they do.
func bound(pass *check.Pass) iter.Seq2[*workload.Workload, check.Doubts] {
	return func(yield func(*workload.Workload, check.Doubts) bool) {
		for _, w := range pass.Workloads {
			if doubts, lands := landsOnACI(pass, w); lands && !yield(w, doubts) {
				return
			}
		}
	}
}

// landsOnACI is false for a pod that is not meant for ACI.
func landsOnACI(pass *check.Pass, w *workload.Workload) (check.Doubts, bool) {
	spec := &w.Pod.Spec
	selects := spec.NodeSelector["type"] == "virtual-kubelet"
	tolerates, azure, other := false, false, false
	for i := range spec.Tolerations {
		t := &spec.Tolerations[i]
		tolerates = tolerates || t.Key == providerTaint || t.Key == aciTaint
		azure = azure || t.Key == aciTaint || t.Key == providerTaint && t.Value == "azure"
		other = other || t.Key == providerTaint && t.Value != "" && t.Value != "azure"
	}
	if spec.NodeSelector[generationLabel] == secondGeneration {
		return check.NoDoubt, false
	}
	// An agent that tolerates every taint is not meant for a virtual node.
	if w.ImagesOnly || !selects && !tolerates && spec.NodeName == "" && spec.NodeSelector[corev1.LabelHostname] == "" {
		return check.NoDoubt, false
	}
	nodes := placement.Of(pass.Cluster, w.Pod)
	if nodes.Unknown != nil {
		switch {
		case selects && azure:
			return check.NoDoubt, true
		case azure || selects && !other:
			return check.Inferred, true
		}
		return check.NoDoubt, false
	}
	switch aci := nodes.Eligible.And(nodeset.Of(pass.Cluster).Label("type").With("virtual-kubelet")).Where(isACI); {
	case aci.Empty():
		return check.NoDoubt, false
	case !nodes.Eligible.Within(aci):
		return check.SomeNodes, true
	}
	return check.NoDoubt, true
}

// isACI judges a virtual node.
func isACI(node *corev1.Node) bool {
	if node.Labels[generationLabel] == secondGeneration {
		return false
	}
	return slices.Contains(strings.Split(node.Name, "-"), "aci") ||
		slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == aciTaint || t.Key == providerTaint && t.Value == "azure" })
}
