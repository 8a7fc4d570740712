package scheduler

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
)

// impossible reports that no order of scheduling places all the wanted pods,
// because some one constraint allows fewer. It looks at a trial that has not run.
func (t *trial) impossible() bool {
	nodes := t.unrepelled(t.candidates())
	// Claim templates give each replica volumes of its own.
	sharedVolumes := len(t.ClaimTemplates) == 0
	if sharedVolumes {
		nodes = nodes.And(t.volumes.Reach(t.Workload, 0))
	}
	for i := range t.skews {
		nodes = nodes.And(t.skews[i].label.Covered())
	}
	nodes = t.roomy(nodes, 1)
	for node := range t.homes {
		if room, _ := t.room(node); room == 0 {
			nodes.Remove(node)
		}
	}
	return t.capacity(nodes.All()) < t.wanted ||
		slices.ContainsFunc(t.repulsion.self, func(self term) bool { return t.tooFewDomains(nodes, self.key) }) ||
		t.attraction.gathers() && slices.ContainsFunc(t.affinity, func(own term) bool { return !t.fitTogether(nodes, own.key) }) ||
		slices.ContainsFunc(t.skews, func(s skew) bool { return !s.allows(t.wanted, nodes, t.capacity) }) ||
		!sharedVolumes && t.strands(nodes)
}

// capacity is how many of the wanted pods some nodes hold.
func (t *trial) capacity(nodes iter.Seq[*corev1.Node]) int {
	total := 0
	for node := range nodes {
		fits, _ := t.room(node)
		if slices.ContainsFunc(t.repulsion.self, func(self term) bool { _, ok := node.Labels[self.key]; return ok }) {
			fits = min(fits, 1)
		}
		if total += fits; total >= t.wanted {
			return t.wanted
		}
	}
	return total
}

// tooFewDomains is for pods that each need a domain of their own.
func (t *trial) tooFewDomains(nodes nodeset.Set, key string) bool {
	label := t.table.Label(key)
	return label.Count(nodes)+t.capacity(nodes.Without(label.Covered()).All()) < t.wanted
}

// fitTogether reports whether one domain holds all the pods.
func (t *trial) fitTogether(nodes nodeset.Set, key string) bool {
	label := t.table.Label(key)
	// Where every node is a domain, most can be ruled out at once.
	hosts := t.roomy(nodes.And(label.Lone()), t.wanted)
	for _, self := range t.repulsion.self {
		if t.wanted > 1 {
			hosts.RemoveAll(t.table.Label(self.key).Covered())
		}
	}
	hosts.AddAll(nodes.Without(label.Lone()))
	for _, members := range label.Split(hosts) {
		if t.capacity(members) == t.wanted {
			return true
		}
	}
	return false
}

// strands reports that some replica's volumes are only where there is no room.
func (t *trial) strands(nodes nodeset.Set) bool {
	for replica := range t.wanted {
		if nodes.Common(t.volumes.Reach(t.Workload, replica)) == 0 {
			return true
		}
	}
	return false
}

// overdrawn reports that the workload and those placed before it on the same
// nodes ask for more than all these nodes have free, however they are packed.
func (t *trial) overdrawn() bool {
	ledger := t.ledger(t.occupancy)
	return slices.ContainsFunc(t.requests, func(request amount) bool {
		free := ledger.gauge(request.name).Sum(t.placement.Eligible)
		for node := range t.homes {
			if at := t.site(node); t.placement.Eligible.Has(node) {
				free -= float64(at.free(request.name, t.usages(at, t.occupancy)) - at.free(request.name, t.others(at)))
			}
		}
		return float64(t.guessedOn[t.placement].of(request.name))+float64(t.wanted)*float64(request.value) > free
	})
}
