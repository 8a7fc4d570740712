package scheduler

import (
	corev1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
)

// company says which of the deploy's other pods count.
type company int

const (
	alone company = iota
	// withForced counts those that have no choice of node.
	withForced
	withGuessed
)

// vacancy says which running pods are taken to be gone, besides those that the
// deploy replaces.
type vacancy struct {
	all, passing bool
	// preempted are those under priority.
	preempted bool
	priority  int32
}

func (v vacancy) removes(pod *corev1.Pod) bool {
	return v.all || v.passing && Passing(pod) || v.preempted && schedulinghelpers.PodPriority(pod) < v.priority
}

// occupancy is which pods are on the nodes.
type occupancy struct {
	company company
	vacancy vacancy
}

var emptyNodes = occupancy{vacancy: vacancy{all: true}}

// site is a node, with what the plan has put on it.
type site struct {
	node                  *corev1.Node
	allocatable           amounts
	live, forced, guessed usage
	// vacated caches what is left of live under each vacancy.
	vacated map[vacancy]*usage
}

func (p *planner) site(node *corev1.Node) *site {
	at := p.sites[node]
	if at == nil {
		at = p.newSite(node)
		p.sites[node] = at
	}
	return at
}

func (p *planner) newSite(node *corev1.Node) *site {
	var stays func(*corev1.Pod) bool
	if p.vacated[node.Name] {
		stays = func(pod *corev1.Pod) bool { return !p.replaced[pod] }
	}
	return &site{node: node, allocatable: amountsOf(node.Status.Allocatable), live: p.load.byNode[node.Name].usage(stays)}
}

// usages is what running pods, forced ones and guessed ones take of a node.
type usages [3]*usage

// none is never changed.
var none usage

func (p *planner) usages(at *site, o occupancy) usages {
	all := usages{&at.live, &none, &none}
	switch v := o.vacancy; {
	case v.all:
		all[0] = &none
	case v != vacancy{}:
		if at.vacated == nil {
			at.vacated = map[vacancy]*usage{}
		}
		if at.vacated[v] == nil {
			at.vacated[v] = new(p.load.byNode[at.node.Name].usage(func(pod *corev1.Pod) bool { return !p.replaced[pod] && !v.removes(pod) }))
		}
		all[0] = at.vacated[v]
	}
	if o.company >= withForced {
		all[1] = &at.forced
	}
	if o.company == withGuessed {
		all[2] = &at.guessed
	}
	return all
}

// tells is false where the node's amount of a resource is unknown, not zero:
// a profile's nodes have no size, and every kubelet reports some of these.
func (s *site) tells(name corev1.ResourceName) bool {
	switch name {
	case corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceEphemeralStorage:
		return s.allocatable.of(name) > 0
	default:
		return len(s.allocatable) > 0
	}
}

func (s *site) free(name corev1.ResourceName, taken usages) int64 {
	if !s.tells(name) {
		return unlimited
	}
	free := s.allocatable.of(name)
	for _, used := range taken {
		free -= used.requests.of(name)
	}
	return max(0, free)
}
