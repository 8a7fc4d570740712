package scheduler

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
)

// repulsion is the domains that anti-affinity closes to the pod.
type repulsion struct {
	// closures are in the order of their keys.
	closures []closure
	// self are the pod's terms that its own replicas match.
	self []term
}

// closure is the closed domains of one topology key.
type closure struct {
	key string
	why map[string]Refusal
	// nodes are those of all these domains, and repelled are those that the
	// pod's own terms close.
	nodes, repelled nodeset.Set
}

func (t *trial) close(node *corev1.Node, key string, why Refusal) {
	if node == nil {
		return
	}
	value, labelled := node.Labels[key]
	if !labelled {
		return
	}
	r := &t.repulsion
	i, found := slices.BinarySearchFunc(r.closures, key, func(c closure, key string) int { return cmp.Compare(c.key, key) })
	if !found {
		r.closures = slices.Insert(r.closures, i, closure{key, map[string]Refusal{}, t.table.None(), t.table.None()})
	}
	c := &r.closures[i]
	why.Key = key
	// The same refusal wins in whichever order the holders are met.
	if known, taken := c.why[value]; !taken || cmp.Or(cmp.Compare(why.Reason, known.Reason), cmp.Compare(why.Holder.String(), known.Holder.String())) < 0 {
		c.why[value] = why
		label := t.table.Label(key)
		if label.AddTo(c.nodes, value); why.Reason == Repelled {
			label.AddTo(c.repelled, value)
		}
	}
}

// unrepelled is a new set of those nodes that no anti-affinity closes.
func (t *trial) unrepelled(among nodeset.Set) nodeset.Set {
	nodes := among.Clone()
	for _, c := range t.repulsion.closures {
		nodes.RemoveAll(c.nodes)
	}
	return nodes
}

func (t *trial) findRepulsion() {
	if t.Pod.Spec.NodeName != "" {
		return
	}
	view, r := t.facts.Cluster, &t.repulsion
	t.filePlaced()
	for _, term := range t.antiAffinity {
		if t.matchedBy(view, term, false) {
			r.self = append(r.self, term)
		}
		if t.table.Label(term.key).Covered().Empty() {
			continue
		}
		for pod := range t.livePods(term, false) {
			if t.counts(pod) {
				t.close(t.table.Node(pod.Spec.NodeName), term.key, Refusal{Reason: Repelled, Term: term.index, Holder: liveHolder(pod)})
			}
		}
		for _, namespace := range covered(t.planner, term, t.placedIn, false) {
			for node, other := range t.placedIn[namespace].crowd(term.selector)[t.company] {
				t.close(node, term.key, Refusal{Reason: Repelled, Term: term.index, Holder: other.holder()})
			}
		}
	}
	for _, live := range t.load.repellers.Selecting(t.labels) {
		if t.counts(live.pod) && live.term.covers(view, t.Namespace(), false) {
			t.close(t.table.Node(live.pod.Spec.NodeName), live.term.key, Refusal{Reason: Unwelcome, Holder: liveHolder(live.pod)})
		}
	}
	for _, planned := range t.repellers.Selecting(t.labels) {
		if planned.term.covers(view, t.Namespace(), false) {
			for node, other := range planned.crowd[t.company] {
				t.close(node, planned.term.key, Refusal{Reason: Unwelcome, Holder: other.holder()})
			}
		}
	}
}

// attraction is the domains that pod affinity leaves open. As in the
// scheduler, only a pod that matches every term opens any.
type attraction struct {
	// open has the nodes of those domains, for each term.
	open []nodeset.Set
	// anywhere means that a partner's node is not known yet.
	anywhere bool
	// founding means that the first replica may go anywhere, and draws the rest.
	founding bool
}

// gathers reports that the pods have no partner but one another.
func (a *attraction) gathers() bool {
	return a.founding && !a.anywhere && !slices.ContainsFunc(a.open, func(nodes nodeset.Set) bool { return !nodes.Empty() })
}

// welcoming is the nodes that meet one affinity term for the next pod.
func (t *trial) welcoming(term int) nodeset.Set {
	if a := &t.attraction; !a.anywhere && (!a.founding || len(t.nodes) > 0) {
		return a.open[term]
	}
	return t.table.Label(t.affinity[term].key).Covered()
}

// candidates are the eligible nodes that affinity leaves open.
func (t *trial) candidates() nodeset.Set {
	nodes := t.placement.Eligible
	for i := range t.affinity {
		nodes = nodes.And(t.welcoming(i))
	}
	return nodes
}

func (t *trial) findAttraction() {
	if len(t.affinity) == 0 {
		return
	}
	view, a := t.facts.Cluster, &t.attraction
	for range t.affinity {
		a.open = append(a.open, t.table.None())
	}
	a.anywhere = t.load.unknown != nil
	matchesAll := func(s *candidate) bool {
		return !slices.ContainsFunc(t.affinity, func(term term) bool { return !s.matchedBy(view, term, true) })
	}
	a.founding = matchesAll(t.candidate)
	for pod := range t.livePods(t.affinity[0], true) {
		if slices.ContainsFunc(t.affinity, func(term term) bool {
			return !term.selector.Matches(labels.Set(pod.Labels)) || !term.covers(view, pod.Namespace, true)
		}) {
			continue
		}
		a.anywhere = a.anywhere || pod.Spec.NodeName == ""
		if t.openAround(t.table.Node(pod.Spec.NodeName)) && t.counts(pod) {
			a.founding = false
		}
	}
	opened := map[*placement.Placement]bool{}
	for other := range t.plannedMatches(t.affinity[0], true) {
		switch {
		case a.anywhere:
			return
		case opened[other.placement] || other.Workload == t.Workload || !matchesAll(other) || t.awaitedBy(other):
		// A partner that cannot start is a finding of its own.
		case a.founding || other.choice == 0 || other.placement == t.placement:
			a.anywhere = true
		default:
			opened[other.placement] = true
			for i, term := range t.affinity {
				a.open[i].AddAll(t.table.Label(term.key).Around(other.placement.Eligible))
			}
		}
	}
}

// awaitedBy reports that the other workload's affinity has no partner but this
// one, so that it cannot be the first to start.
func (t *trial) awaitedBy(other *candidate) bool {
	if len(other.affinity) == 0 {
		return false
	}
	for range t.livePods(other.affinity[0], true) {
		return false
	}
	awaits := false
	for partner := range t.plannedMatches(other.affinity[0], true) {
		if awaits = partner.Workload == t.Workload; !awaits {
			break
		}
	}
	return awaits
}

func (t *trial) openAround(node *corev1.Node) (opened bool) {
	if node == nil {
		return false
	}
	for i, term := range t.affinity {
		if value, labelled := node.Labels[term.key]; labelled {
			t.table.Label(term.key).AddTo(t.attraction.open[i], value)
			opened = true
		}
	}
	return opened
}

func (t *trial) interPodRefusal(node *corev1.Node) Refusal {
	for i, term := range t.affinity {
		if !t.welcoming(i).Has(node) {
			return Refusal{Reason: AffinityUnmet, Term: term.index, Key: term.key, Holder: Holder{Own: t.attraction.founding}}
		}
	}
	for _, c := range t.repulsion.closures {
		if c.nodes.Has(node) {
			return c.why[node.Labels[c.key]]
		}
	}
	return Refusal{}
}

func (t *trial) noteInterPod(node *corev1.Node) {
	for _, term := range t.repulsion.self {
		t.close(node, term.key, Refusal{Reason: Repelled, Term: term.index, Holder: Holder{Own: true}})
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

func (p *planner) plannedMatches(t term, ifUnknown bool) iter.Seq[*candidate] {
	return func(yield func(*candidate) bool) {
		for _, namespace := range covered(p, t, p.byNamespace, ifUnknown) {
			for s := range p.byNamespace[namespace].matching(t.selector) {
				if !yield(s) {
					return
				}
			}
		}
	}
}
