package scheduler

import (
	"iter"
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
)

// skew follows one spread constraint while pods are placed.
type skew struct {
	spread
	label *nodeset.Partition[string]
	// counted are the nodes that the constraint counts, in so many domains.
	counted nodeset.Set
	domains int
	// self is 1 if the pod counts towards its own constraint.
	self int
	// counts are the matching pods by domain. least is the lowest count, and
	// atLeast is how many domains have it.
	counts         map[string]int
	least, atLeast int
	// skewed are the nodes whose domain is too far ahead for the next pod.
	skewed nodeset.Set
	// leaving counts the matching pods that the deploy replaces, which raise
	// their domain's count for a while.
	leaving map[string]int
	// loose means that other new pods match too, so that counts are not known.
	loose bool
}

func (t *trial) countedBy(c spread) nodeset.Set {
	nodes := t.table.All()
	if c.byAffinity {
		nodes = t.placement.Selected
	}
	if c.byTaints {
		nodes = nodes.And(t.placement.Tolerated)
	}
	for _, other := range t.spreads {
		nodes = nodes.And(t.table.Label(other.key).Covered())
	}
	return nodes
}

func (t *trial) findSkews() {
	for _, c := range t.spreads {
		s := skew{spread: c, label: t.table.Label(c.key), counted: t.countedBy(c), counts: map[string]int{}, leaving: map[string]int{}}
		s.domains = s.label.Count(s.counted)
		// The scheduler counts no pods for an empty selector.
		s.loose = c.selector.Empty()
		if c.selector.Matches(t.labels) {
			s.self = 1
		}
		peers := term{selector: c.selector, namespaces: []string{t.Namespace()}}
		for other := range t.plannedMatches(peers, false) {
			if s.loose = s.loose || other.Workload != t.Workload && !other.settled; s.loose {
				break
			}
		}
		for pod := range t.livePods(peers, false) {
			switch node := t.table.Node(pod.Spec.NodeName); {
			case node == nil || !s.counted.Has(node):
			case t.counts(pod):
				s.counts[node.Labels[c.key]]++
			default:
				s.leaving[node.Labels[c.key]]++
			}
		}
		// Unseen pods may fill the domains that are closed to this one.
		s.loose = s.loose || t.load.unknown != nil && s.domains >= s.minDomains
		s.recount()
		t.skews = append(t.skews, s)
	}
}

func (s *skew) recount() {
	switch s.least, s.atLeast = 0, s.domains-len(s.counts); {
	case s.domains < s.minDomains:
		s.atLeast = math.MaxInt
	case s.atLeast <= 0:
		s.least = math.MaxInt32
		for _, count := range s.counts {
			if count < s.least {
				s.least, s.atLeast = count, 0
			}
			if count == s.least {
				s.atLeast++
			}
		}
	}
	s.skewed = s.label.With()
	for value := range s.counts {
		if s.ahead(value) {
			s.label.AddTo(s.skewed, value)
		}
	}
}

func (s *skew) ahead(value string) bool {
	return !s.loose && s.counts[value]+s.self-s.least > s.maxSkew
}

func (s *skew) refuses(node *corev1.Node) Reason {
	value, labelled := node.Labels[s.key]
	switch {
	case !labelled:
		return SpreadKeyMissing
	case s.ahead(value):
		return Skewed
	}
	return 0
}

func (s *skew) note(node *corev1.Node) {
	if s.self == 0 {
		return
	}
	value := node.Labels[s.key]
	if s.counts[value] == s.least {
		s.atLeast--
	}
	if s.counts[value]++; s.atLeast == 0 {
		s.recount()
	} else if s.ahead(value) {
		s.label.AddTo(s.skewed, value)
	}
}

// allows reports whether so many pods may fit the nodes that have room. No
// domain ends more than maxSkew above the one that can hold the fewest.
func (s *skew) allows(pods int, roomy nodeset.Set, capacity func(iter.Seq[*corev1.Node]) int) bool {
	if s.loose || s.allowsAbove(s.least, pods, roomy, capacity) {
		return true
	}
	if s.domains < s.minDomains {
		return false
	}
	least := math.MaxInt32
	for value := range s.label.Split(s.counted.Without(s.label.Around(roomy))) {
		// No domain can be lower.
		if least = min(least, s.counts[value]+s.leaving[value]); least == s.least {
			return false
		}
	}
	for value, members := range s.label.Split(roomy) {
		least = min(least, s.counts[value]+s.leaving[value]+s.self*capacity(members))
	}
	return s.allowsAbove(least, pods, roomy, capacity)
}

// allowsAbove is allows, given the count at which the lowest domain ends.
func (s *skew) allowsAbove(least, pods int, roomy nodeset.Set, capacity func(iter.Seq[*corev1.Node]) int) bool {
	for value, members := range s.label.Split(roomy) {
		switch headroom := least + s.maxSkew - s.counts[value]; {
		case s.self == 0 && headroom >= 0:
			pods -= capacity(members)
		case s.self == 1 && headroom > 0:
			pods -= min(capacity(members), headroom)
		}
		if pods <= 0 {
			return true
		}
	}
	return false
}
