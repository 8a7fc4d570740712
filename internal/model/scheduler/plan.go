// Package scheduler predicts which of a deploy's pods kube-scheduler leaves
// Pending. The scheduler picks among the nodes that fit by scores and chance,
// so the model first looks for one order that places every pod. Failing that,
// it bounds how many pods any order could place, and only a bound below the
// replicas is a certain failure.
package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/devices"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
)

// Plan is how a deploy's pods would be scheduled. Nobody changes it.
type Plan struct {
	// NodesUnknown means that nothing could be judged, and PodsUnknown that the
	// nodes were taken to be empty.
	NodesUnknown, PodsUnknown *cluster.Unknown
	// Outcomes has the workloads that start pods.
	Outcomes map[*workload.Workload]Outcome

	planner *planner
}

// Outcome is the plan for one workload.
type Outcome struct {
	// Wanted counts the pods that it needs at once, and Running those that have
	// a node now. Settled means that these stay.
	Wanted, Running int
	Settled         bool
	// Shortfall is nil if all its pods fit.
	Shortfall *Shortfall
	// Surge is set if they do, but the extra pod of a rolling update does not.
	Surge *Shortfall
}

// Of plans a scope, once.
func Of(facts *check.Facts) *Plan { return plans.Of(facts) }

var noNodes = &cluster.Unknown{Cause: "the cluster has no nodes", Remedy: "run kcheck again once the cluster has nodes"}

var plans = check.NewAnalysis(func(facts *check.Facts) *Plan {
	if len(facts.Workloads) == 0 {
		return &Plan{}
	}
	switch nodes := facts.Cluster.Nodes(); {
	case nodes.Unknown != nil:
		return &Plan{NodesUnknown: nodes.Unknown}
	case len(nodes.Items) == 0:
		return &Plan{NodesUnknown: noNodes}
	}
	p := newPlanner(facts)
	plan := &Plan{PodsUnknown: p.load.unknown, Outcomes: map[*workload.Workload]Outcome{}, planner: p}
	for _, s := range p.enrol() {
		outcome := Outcome{Wanted: s.wanted, Running: len(s.old), Settled: s.settled}
		switch {
		case s.settled:
		case s.IsDaemonSet():
			outcome.Shortfall = p.placeOnEach(s)
		default:
			outcome.Shortfall = p.place(s)
		}
		if outcome.Shortfall == nil && !s.IsDaemonSet() && SurgesFirst(s.Workload) {
			outcome.Surge = p.surge(s)
		}
		plan.Outcomes[s.Workload] = outcome
	}
	return plan
})

// Mounting lists the running pods that use a claim and that the deploy leaves alone.
func (p *Plan) Mounting(namespace, claim string) []*corev1.Pod {
	if p.planner == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.planner.load.in(namespace).byClaim[claim]), func(pod *corev1.Pod) bool { return p.planner.replaced[pod] })
}

// Owns reports whether a running pod is the workload's.
func Owns(w *workload.Workload, pod *corev1.Pod) bool {
	return pod.Namespace == w.Namespace() && slices.Contains(ownersOf(pod), owner{w.Object.GVK.Kind, w.Object.Name()})
}

func (p *planner) place(s *candidate) *Shortfall {
	guess := p.newTrial(s, premise{occupancy: occupancy{company: withGuessed}})
	if guess.run() {
		p.commit(guess)
		return nil
	}
	from := premise{occupancy: occupancy{company: withForced}}
	proof := p.newTrial(s, from)
	switch {
	case proof.impossible() && !proof.run():
		return p.weigh(s, from, proof.explain())
	case p.newTrial(s, from).overdrawn():
		return p.weigh(s, from, guess.explain())
	}
	shortfall := guess.explain()
	shortfall.Doubt = "another order of scheduling may place them"
	return shortfall
}

// placeOnEach places a DaemonSet's pods, each of which is bound to its node.
func (p *planner) placeOnEach(s *candidate) *Shortfall {
	from := premise{occupancy: occupancy{company: withForced}}
	t := p.newTrial(s, from)
	if s.wanted == 0 {
		return p.weigh(s, from, t.explain())
	}
	// Its pods all exist at once, so skew evens out as they are placed.
	t.skews = nil
	var refusals tally
	for node := range s.placement.Eligible.All() {
		refusal := t.refusal(node)
		if refusal.Reason == 0 {
			t.put(node)
			continue
		}
		if lasting := t.lastingRefusal(placement.Admitted(p.facts.Cluster, s.Pod), node); lasting.Reason > VolumeElsewhere {
			refusal = lasting
		}
		refusal.Node = node
		refusals.add(refusal, 1)
	}
	p.commit(t)
	if len(t.nodes) == s.wanted {
		return nil
	}
	return p.weigh(s, from, refusals.shortfall(len(t.nodes), s.wanted))
}

// surge looks for room for one new pod beside the old ones. Before there are
// any, it looks only at what never frees up: host ports and anti-affinity.
func (p *planner) surge(s *candidate) *Shortfall {
	extra, from := *s, premise{}
	exclusive := len(s.ports) > 0 || len(s.antiAffinity) > 0
	switch {
	case len(s.old) == s.wanted && (exclusive || !s.settled):
		extra.wanted, from.oldStay = 1, !s.settled
	case exclusive:
		extra.wanted++
		extra.spreads, extra.requests = nil, nil
		extra.antiAffinity = slices.DeleteFunc(slices.Clone(s.antiAffinity), func(t term) bool { return t.perRevision })
	default:
		return nil
	}
	t := p.newTrial(&extra, from)
	if t.run() || !p.newTrial(&extra, from).impossible() {
		return nil
	}
	return p.weigh(&extra, from, t.explain())
}

// weigh looks for a way in which pods that fit nowhere now may yet be placed.
func (p *planner) weigh(s *candidate, from premise, shortfall *Shortfall) *Shortfall {
	spec, reason := &s.Pod.Spec, shortfall.Nearest.Reason
	growth := ""
	if !s.IsDaemonSet() || s.wanted == 0 {
		growth = placement.Growth(p.facts, s.Pod)
	}
	switch {
	case growth != "":
		shortfall.Doubt, shortfall.Grows = growth+" may add a node", true
	case spec.SchedulerName != "" && spec.SchedulerName != corev1.DefaultSchedulerName:
		shortfall.Doubt = "the scheduler " + spec.SchedulerName + " may judge otherwise"
	case len(spec.SchedulingGates) > 0:
		shortfall.Doubt = "whatever lifts its scheduling gate may change it or add a node"
	case p.facts.Cluster.Target.Origin == cluster.Profile:
		shortfall.Doubt = "your nodes may differ from those of " + p.facts.Cluster.Target.Description
	case p.perhapsSupplied(shortfall.Nearest.Resource) && spec.NodeName == "":
		shortfall.Doubt = "a DeviceClass that kcheck could not look for may provide it"
	case s.Custom && reason > NotSelected:
		shortfall.Doubt = "its operator may change the pod"
	case Passing(s.Pod) && unchanged(p.facts.Cluster, s.Workload):
		shortfall.Doubt = "it is in the cluster already, and may not have to run now"
	// The PodTolerationRestriction plugin adds this toleration where it is on.
	case shortfall.Nearest.Taint.Key == corev1.TaintNodeMemoryPressure && len(s.requests) > 1:
		shortfall.Doubt = "some clusters let pods with requests tolerate that"
	case reason < PortTaken:
	case p.load.anyPassing && p.fitsWithout(s, from, vacancy{passing: true}):
		shortfall.Doubt = "there is room once running Jobs end"
	default:
		priority := s.priority(p.facts.Cluster)
		if priority > p.load.lowestPriority && p.fitsWithout(s, from, vacancy{passing: true, preempted: true, priority: priority}) {
			shortfall.Doubt = "it may preempt pods of lower priority"
		}
	}
	return shortfall
}

func (p *planner) perhapsSupplied(name corev1.ResourceName) bool {
	if !extended(name) {
		return false
	}
	_, unknown := devices.Supplies(p.facts.Cluster, name)
	return unknown != nil
}

func (p *planner) fitsWithout(s *candidate, from premise, gone vacancy) bool {
	from.vacancy = gone
	t := p.newTrial(s, from)
	return !t.impossible() && (from.company == alone || !t.overdrawn())
}
