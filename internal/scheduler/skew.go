package scheduler

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/placement"
)

// skew follows one spread constraint while pods are placed.
type skew struct {
	spread
	*topology
	// self is 1 if the pod counts towards its own constraint.
	self int
	// counts are the matching pods by domain, and least is the lowest count.
	counts map[string]int
	least  int
	// leaving counts the matching pods that the deploy replaces, which raise
	// their domain's count for a while.
	leaving map[string]int
	// loose means that other new pods match too, so that counts are not known.
	loose bool
}

// topology is the nodes that a constraint counts, and their domains.
type topology struct {
	counted map[string]bool
	domains map[string]bool
}

type topologyKey struct {
	placement            *placement.Placement
	key, allKeys         string
	byAffinity, byTaints bool
}

func (t *trial) topologyOf(c spread) *topology {
	keys := make([]string, len(t.spreads))
	for i, other := range t.spreads {
		keys[i] = other.key
	}
	view := t.facts.Cluster
	id := topologyKey{t.placement, c.key, strings.Join(keys, " "), c.byAffinity, c.byTaints}
	return cluster.Derive(view, id, nodeKind(), func() (*topology, bool) {
		nodes, pod := t.all, placement.Admitted(view, t.Pod)
		if c.byAffinity {
			nodes = t.placement.Selected
		}
		result := &topology{counted: make(map[string]bool, len(nodes)), domains: map[string]bool{}}
		for _, node := range nodes {
			if c.byTaints {
				if _, repelled := placement.Untolerated(pod, node); repelled {
					continue
				}
			}
			if !slices.ContainsFunc(keys, func(key string) bool { _, ok := node.Labels[key]; return !ok }) {
				result.counted[node.Name], result.domains[node.Labels[c.key]] = true, true
			}
		}
		return result, true
	})
}

func (t *trial) findSkews() {
	for _, c := range t.spreads {
		s := skew{spread: c, topology: t.topologyOf(c), counts: map[string]int{}, leaving: map[string]int{}}
		// The scheduler counts no pods for an empty selector.
		s.loose = c.selector.Empty()
		if c.selector.Matches(t.labels) {
			s.self = 1
		}
		peers := term{selector: c.selector, namespaces: []string{t.Namespace()}}
		for other := range t.subjects(peers, false) {
			s.loose = s.loose || other.Workload != t.Workload && !other.settled
		}
		for pod := range t.livePods(peers, false) {
			switch node := t.byName[pod.Spec.NodeName]; {
			case node == nil || !s.counted[node.Name]:
			case t.counts(pod):
				s.counts[node.Labels[c.key]]++
			default:
				s.leaving[node.Labels[c.key]]++
			}
		}
		// Unseen pods may fill the domains that are closed to this one.
		s.loose = s.loose || t.load.unknown != nil && len(s.domains) >= s.minDomains
		s.findLeast()
		t.skews = append(t.skews, s)
	}
}

func (s *skew) findLeast() {
	if s.least = 0; len(s.counts) < len(s.domains) || len(s.domains) < s.minDomains {
		return
	}
	s.least = math.MaxInt32
	for _, count := range s.counts {
		s.least = min(s.least, count)
	}
}

func (s *skew) refuses(node *corev1.Node) Reason {
	value, labelled := node.Labels[s.key]
	switch {
	case !labelled:
		return SpreadKeyMissing
	case !s.loose && s.counts[value]+s.self-s.least > s.maxSkew:
		return Skewed
	}
	return 0
}

func (s *skew) note(node *corev1.Node) {
	if s.self == 1 {
		s.counts[node.Labels[s.key]]++
		s.findLeast()
	}
}

// ceiling is the most pods that the constraint allows, given each domain's
// room. No domain ends more than maxSkew above the one that can hold the fewest.
func (s *skew) ceiling(room map[string]int) int {
	least := 0
	if len(s.domains) >= s.minDomains {
		least = math.MaxInt32
		for value := range s.domains {
			least = min(least, s.counts[value]+s.leaving[value]+s.self*room[value])
		}
	}
	total := 0
	for value, fits := range room {
		headroom := least + s.maxSkew - s.counts[value]
		switch {
		case s.loose || s.self == 0 && headroom >= 0:
			total += fits
		case s.self == 1:
			total += min(fits, max(0, headroom))
		}
	}
	return total
}
