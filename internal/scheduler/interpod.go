package scheduler

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/placement"
)

// repulsion is the domains that anti-affinity closes to the pod.
type repulsion struct {
	closed map[domain]Refusal
	keys   []string
	// self are the pod's terms that its own replicas match.
	self []term
}

func (r *repulsion) close(node *corev1.Node, key string, why Refusal) {
	where, ok := domainOf(node, key)
	if !ok {
		return
	}
	if r.closed == nil {
		r.closed = map[domain]Refusal{}
	}
	why.Key = key
	// The same refusal wins in whichever order the holders are met.
	if known, taken := r.closed[where]; !taken || cmp.Or(cmp.Compare(why.Reason, known.Reason), cmp.Compare(why.Holder.String(), known.Holder.String())) < 0 {
		r.closed[where] = why
	}
	if i, found := slices.BinarySearch(r.keys, key); !found {
		r.keys = slices.Insert(r.keys, i, key)
	}
}

func (t *trial) findRepulsion() {
	if t.Pod.Spec.NodeName != "" {
		return
	}
	view, r := t.facts.Cluster, &t.repulsion
	for _, term := range t.antiAffinity {
		if t.matchedBy(view, term, false) {
			r.self = append(r.self, term)
		}
		for pod := range t.livePods(term, false) {
			if t.counts(pod) {
				r.close(t.byName[pod.Spec.NodeName], term.key, Refusal{Reason: Repelled, Term: term.index, Holder: liveHolder(pod)})
			}
		}
		for other := range t.subjects(term, false) {
			if t.accompaniedBy(other) {
				for _, node := range other.placed {
					r.close(node, term.key, Refusal{Reason: Repelled, Term: term.index, Holder: other.holder()})
				}
			}
		}
	}
	for _, live := range t.load.repellers.Selecting(t.labels) {
		if t.counts(live.pod) && live.term.covers(view, t.Namespace(), false) {
			r.close(t.byName[live.pod.Spec.NodeName], live.term.key, Refusal{Reason: Unwelcome, Holder: liveHolder(live.pod)})
		}
	}
	for _, planned := range t.repellers.Selecting(t.labels) {
		if t.accompaniedBy(planned.subject) && planned.term.covers(view, t.Namespace(), false) {
			for _, node := range planned.subject.placed {
				r.close(node, planned.term.key, Refusal{Reason: Unwelcome, Holder: planned.subject.holder()})
			}
		}
	}
}

// attraction is the domains that pod affinity leaves open. As in the
// scheduler, only a pod that matches every term opens any.
type attraction struct {
	open map[domain]bool
	// anywhere means that a partner's node is not known yet.
	anywhere bool
	// founding means that the first replica may go anywhere, and draws the rest.
	founding bool
}

type domainsKey struct {
	placement *placement.Placement
	key       string
}

// candidates narrows the eligible nodes to the domains that affinity leaves
// open, which spares a walk over all nodes in search of a partner's.
func (t *trial) candidates() []*corev1.Node {
	a := &t.attraction
	if len(t.affinity) == 0 || a.anywhere || a.founding && len(t.nodes) == 0 {
		return t.placement.Eligible
	}
	key := t.affinity[0].key
	byValue := cluster.Derive(t.facts.Cluster, domainsKey{t.placement, key}, nodeKind(), func() (map[string][]*corev1.Node, bool) {
		byValue := map[string][]*corev1.Node{}
		for _, node := range t.placement.Eligible {
			byValue[node.Labels[key]] = append(byValue[node.Labels[key]], node)
		}
		return byValue, true
	})
	var values []string
	for where := range a.open {
		if where.key == key {
			values = append(values, where.value)
		}
	}
	slices.Sort(values)
	var nodes []*corev1.Node
	for _, value := range values {
		nodes = append(nodes, byValue[value]...)
	}
	return nodes
}

func (t *trial) findAttraction() {
	if len(t.affinity) == 0 {
		return
	}
	view, a := t.facts.Cluster, &t.attraction
	a.open = map[domain]bool{}
	a.anywhere = t.load.unknown != nil
	matchesAll := func(s *subject) bool {
		return !slices.ContainsFunc(t.affinity, func(term term) bool { return !s.matchedBy(view, term, true) })
	}
	a.founding = matchesAll(t.subject)
	for pod := range t.livePods(t.affinity[0], true) {
		if slices.ContainsFunc(t.affinity, func(term term) bool {
			return !term.selector.Matches(labels.Set(pod.Labels)) || !term.covers(view, pod.Namespace, true)
		}) {
			continue
		}
		a.anywhere = a.anywhere || pod.Spec.NodeName == ""
		if t.openAround(t.byName[pod.Spec.NodeName]) && t.counts(pod) {
			a.founding = false
		}
	}
	for other := range t.subjects(t.affinity[0], true) {
		switch {
		case other.Workload == t.Workload || !matchesAll(other) || t.awaitedBy(other):
		// A partner that cannot start is a finding of its own.
		case a.founding || len(other.placement.Eligible) == 0 || other.placement == t.placement:
			a.anywhere = true
		default:
			for _, node := range other.placement.Eligible {
				t.openAround(node)
			}
		}
	}
}

// awaitedBy reports that the other workload's affinity has no partner but this
// one, so that it cannot be the first to start.
func (t *trial) awaitedBy(other *subject) bool {
	if len(other.affinity) == 0 {
		return false
	}
	for range t.livePods(other.affinity[0], true) {
		return false
	}
	partners := slices.Collect(t.subjects(other.affinity[0], true))
	return len(partners) == 1 && partners[0].Workload == t.Workload
}

func (t *trial) openAround(node *corev1.Node) (opened bool) {
	for _, term := range t.affinity {
		if where, ok := domainOf(node, term.key); ok {
			t.attraction.open[where], opened = true, true
		}
	}
	return opened
}

func (t *trial) interPodRefusal(node *corev1.Node) Refusal {
	a := &t.attraction
	for _, term := range t.affinity {
		where, labelled := domainOf(node, term.key)
		if free := a.anywhere || a.founding && len(t.nodes) == 0; !labelled || !free && !a.open[where] {
			return Refusal{Reason: AffinityUnmet, Term: term.index, Key: term.key, Holder: Holder{Own: a.founding}}
		}
	}
	for _, key := range t.repulsion.keys {
		if where, ok := domainOf(node, key); ok {
			if refusal, closed := t.repulsion.closed[where]; closed {
				return refusal
			}
		}
	}
	return Refusal{}
}

func (t *trial) noteInterPod(node *corev1.Node) {
	for _, term := range t.repulsion.self {
		t.repulsion.close(node, term.key, Refusal{Reason: Repelled, Term: term.index, Holder: Holder{Own: true}})
	}
	if t.attraction.founding {
		t.openAround(node)
	}
}

// covered lists the namespaces that a term looks at, among those with pods.
func covered[V any](p *planner, t term, among map[string]V, ifUnknown bool) []string {
	if t.namespaceSelector == nil {
		return t.namespaces
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(among)), func(namespace string) bool {
		return !t.covers(p.facts.Cluster, namespace, ifUnknown)
	})
}

func (p *planner) livePods(t term, ifUnknown bool) iter.Seq[*corev1.Pod] {
	return func(yield func(*corev1.Pod) bool) {
		for _, namespace := range covered(p, t, p.load.byNamespace, ifUnknown) {
			for pod := range p.load.in(namespace).byLabels.Matching(t.selector) {
				if !yield(pod) {
					return
				}
			}
		}
	}
}

func (p *planner) subjects(t term, ifUnknown bool) iter.Seq[*subject] {
	return func(yield func(*subject) bool) {
		for _, namespace := range covered(p, t, p.byNamespace, ifUnknown) {
			for s := range p.byNamespace[namespace].Matching(t.selector) {
				if !yield(s) {
					return
				}
			}
		}
	}
}
