package scheduler

import (
	"iter"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
)

// explain tells why the next pod fits no node. It sorts the nodes by cause, in
// the order in which verdict tests them, and asks about one node of each sort.
func (t *trial) explain() *Shortfall {
	var refusals tally
	pod, left := placement.Admitted(t.facts.Cluster, t.Pod), t.placement.Selected.Clone()
	refusals.add(Refusal{Reason: NotSelected}, t.table.All().Len()-left.Len())
	// The ledger knows nothing of the workload's own pods.
	for _, nodes := range []iter.Seq[*corev1.Node]{maps.Keys(t.own), maps.Keys(t.homes)} {
		for node := range nodes {
			if left.Has(node) {
				left.Remove(node)
				refusals.add(t.verdict(pod, node), 1)
			}
		}
	}
	// Of nodes that lack a resource, the nearest miss has the most of it.
	take := func(sort nodeset.Set, by *nodeset.Gauge) {
		if sort = sort.And(left); sort.Empty() {
			return
		}
		nearest := sort.Nth(0)
		if by != nil {
			nearest = by.Highest(sort)
		}
		refusals.add(t.verdict(pod, nearest), sort.Len())
		left.RemoveAll(sort)
	}
	takeLacking := func(l *ledger) {
		for _, request := range t.requests {
			if !left.Empty() {
				take(l.lacking(left, request, 1), l.gauge(request.name))
			}
		}
	}

	take(left.Without(t.volumes.Reach(t.Workload, len(t.nodes))), nil)
	for _, request := range t.requests {
		if optional(request.name) {
			take(t.ledger(emptyNodes).lacking(left, amount{request.name, 1}, 1), nil)
		}
	}
	tainted := left.Without(t.placement.Tolerated)
	for _, nodes := range t.placement.Unavailable {
		tainted.RemoveAll(nodes)
	}
	take(tainted, nil)
	takeLacking(t.ledger(emptyNodes))
	for _, nodes := range t.placement.Unavailable {
		take(nodes, nil)
	}
	take(t.ledger(t.occupancy).holding(t.ports), nil)
	takeLacking(t.ledger(t.occupancy))
	for i := range t.skews {
		take(left.Without(t.skews[i].label.Covered()), nil)
		take(t.skews[i].skewed, nil)
	}
	take(left.Without(t.candidates()), nil)
	for _, closure := range t.repulsion.closures {
		take(closure.repelled, nil)
		take(closure.nodes, nil)
	}
	take(left, nil)
	return refusals.shortfall(len(t.nodes), t.wanted)
}

// verdict is why a selected node refuses the next pod.
func (t *trial) verdict(pod *corev1.Pod, node *corev1.Node) Refusal {
	refusal := t.lastingRefusal(pod, node)
	if refusal.Reason == 0 {
		refusal = t.refusal(node)
	}
	refusal.Node = node
	return refusal
}

// lastingRefusal is why a selected node would refuse the pod even if empty.
func (t *trial) lastingRefusal(pod *corev1.Pod, node *corev1.Node) Refusal {
	if !t.volumes.Reach(t.Workload, len(t.nodes)).Has(node) {
		return Refusal{Reason: VolumeElsewhere}
	}
	at := t.site(node)
	var size Refusal
	for _, request := range t.requests {
		has := at.allocatable.of(request.name)
		switch {
		case has >= request.value || !at.tells(request.name):
		case has == 0 && optional(request.name):
			return Refusal{Reason: NotOffered, Resource: request.name, Requested: request.value}
		case size.Reason == 0:
			size = Refusal{Reason: TooLarge, Resource: request.name, Requested: request.value, Left: has}
		}
	}
	taint, repelled := placement.Untolerated(pod, node)
	switch {
	case repelled && placement.Condition(taint) == "":
		return Refusal{Reason: Tainted, Taint: taint}
	case repelled && size.Reason == 0:
		return Refusal{Reason: Unavailable, Taint: taint}
	}
	return size
}

// optional reports whether only some nodes offer the resource.
func optional(name corev1.ResourceName) bool {
	return extended(name) || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func extended(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }
