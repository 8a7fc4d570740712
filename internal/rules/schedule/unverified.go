package schedule

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// fileUnverified reports the first constraint that could fail and could not be
// judged. With no cluster, plain requests are not worth a finding.
func fileUnverified(found check.Verdicts, facts *check.Facts, plan *scheduler.Plan, w *workload.Workload) {
	unknown := plan.NodesUnknown
	file := func(rule string, field object.Path, what string) {
		found.Add(rule, check.Finding{
			Object: w.Object, Field: field, Unknown: unknown,
			Message: "cannot tell whether " + what + ": " + unknown.Cause,
		})
	}
	if unknown == nil {
		if unknown = plan.PodsUnknown; unknown == nil {
			return
		}
	} else if field, selects := nodeConstraint(w); selects {
		file(noMatchingNodeName, field, "any node matches")
		return
	}
	origin := facts.Cluster.Target.Origin
	extended, ports := placement.ExtendedResources(w.Pod), scheduler.HostPorts(w.Pod)
	spread := slices.IndexFunc(w.Pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == corev1.DoNotSchedule
	})
	switch {
	case len(extended) > 0:
		field, _ := requestField(w, extended[0])
		file(resourceNotOfferedName, field, "any node has "+string(extended[0])+" free")
	case len(ports) > 0:
		field, _ := scheduler.PortField(w, ports[0])
		file(hostPortTakenName, field, "the host port is free")
	case len(scheduler.AffinityTerms(w.Pod)) > 0:
		file(podAffinityUnmetName, w.Path.Child(scheduler.AffinityField), "the pod affinity can be met")
	case len(scheduler.AntiAffinityTerms(w.Pod)) > 0:
		file(antiAffinityConflictName, w.Path.Child(scheduler.AntiAffinityField), "the anti-affinity leaves enough nodes")
	case spread >= 0:
		file(topologySpreadUnmetName, w.Path.Child(scheduler.SpreadField).Index(spread), "the pods can be spread")
	case origin == cluster.Live || origin == cluster.Snapshot:
		for _, name := range []corev1.ResourceName{corev1.ResourceMemory, corev1.ResourceCPU} {
			if field, container := requestField(w, name); container != "" {
				file(notEnoughRoomName, field, "any node has room for the requests")
				return
			}
		}
	}
}

// nodeConstraint finds where the pod narrows its nodes by more than their
// platform, which the image rules judge.
func nodeConstraint(w *workload.Workload) (object.Path, bool) {
	narrows := func(key string) bool {
		key = strings.TrimPrefix(key, "beta.")
		return key != corev1.LabelOSStable && key != corev1.LabelArchStable
	}
	spec := &w.Pod.Spec
	if spec.NodeName != "" {
		return w.Path.Child("nodeName"), true
	}
	for key := range spec.NodeSelector {
		if narrows(key) {
			return w.Path.Child("nodeSelector"), true
		}
	}
	for _, term := range placement.RequiredTerms(spec) {
		if len(term.MatchFields) > 0 || slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return narrows(r.Key) }) {
			return w.Path.Child(placement.TermsField), true
		}
	}
	return "", false
}
