package scheduler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/labelindex"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// planner places a whole deploy, one workload after another.
type planner struct {
	facts   *check.Facts
	table   *nodeset.Table
	load    *load
	volumes *binding.Bindings

	// replaced are the live pods that the deploy replaces, and vacated their nodes.
	replaced map[*corev1.Pod]bool
	vacated  map[string]bool

	byNamespace rosters
	// placedIn and repellers hold the workloads whose pods have nodes, but for those still unfiled.
	placedIn        rosters
	repellers       labelindex.Selectors[*repellers]
	repellersByTerm map[repellersKey]*repellers
	unfiled         []*candidate

	sites map[*corev1.Node]*site
	// log has the node of each pod that the plan replaces or has placed.
	log     []*corev1.Node
	ledgers map[occupancy]*ledger
	// guessedOn sums the requests of the pods whose node is a guess.
	guessedOn map[*placement.Placement]amounts
	cursor    int
}

func newPlanner(facts *check.Facts) *planner {
	return &planner{
		facts: facts, table: nodeset.Of(facts.Cluster), load: loadOf(facts.Cluster), volumes: binding.Of(facts),
		replaced: map[*corev1.Pod]bool{}, vacated: map[string]bool{}, sites: map[*corev1.Node]*site{}, ledgers: map[occupancy]*ledger{},
		byNamespace: rosters{}, placedIn: rosters{}, repellersByTerm: map[repellersKey]*repellers{}, guessedOn: map[*placement.Placement]amounts{},
	}
}

// enrol lists the workloads that start pods, those with the least choice and
// the largest pods first, which is the order in which most of them fit.
func (p *planner) enrol() []*candidate {
	var candidates []*candidate
	for _, w := range check.Departing.Of(p.facts) {
		p.replace(p.load.in(w.Namespace()).byOwner[owner{w.Object.GVK.Kind, w.Object.Name()}])
	}
	for _, w := range p.facts.Workloads {
		// Of two objects with one name, the later is what gets applied.
		kind, ok := object.Builtin(w.Object.GVK)
		if ok && w.Object.Value.GetName() != "" && p.facts.Cluster.WrittenAs(kind, w.Namespace(), w.Object.Name()) != w.Object.AsWritten() {
			continue
		}
		old := p.load.in(w.Namespace()).byOwner[owner{w.Object.GVK.Kind, w.Object.Name()}]
		if !Starts(w) {
			if w.Replicas == 0 {
				p.replace(old)
			}
			continue
		}
		s := p.admit(w)
		if s.old = old; w.IsDaemonSet() {
			s.wanted = s.choice
		}
		if s.settled = len(old) > 0 && len(old) == s.wanted && unchanged(p.facts.Cluster, w); !s.settled {
			p.replace(old)
		}
		candidates = append(candidates, s)
	}
	// Neighbours are not judged, but may be the partners that affinity asks for.
	if slices.ContainsFunc(candidates, func(s *candidate) bool { return len(s.affinity) > 0 }) {
		for _, o := range p.facts.Scope.Neighbours {
			if w := workload.Build(p.facts.Cluster, o, p.facts.Settings.Shapes); w != nil {
				p.admit(w)
			}
		}
		for _, w := range p.facts.WorkloadsAround() {
			if p.facts.Cluster.WrittenAs(object.Kind{GroupVersionKind: w.Object.GVK}, w.Namespace(), w.Object.Name()) == nil {
				p.admit(w)
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int {
		return cmp.Or(
			cmp.Compare(a.turn(), b.turn()),
			cmp.Compare(a.choice, b.choice),
			cmp.Compare(b.requests.of(corev1.ResourceMemory), a.requests.of(corev1.ResourceMemory)),
			cmp.Compare(b.requests.of(corev1.ResourceCPU), a.requests.of(corev1.ResourceCPU)),
		)
	})
	return candidates
}

// turn puts Jobs first, since a hook may run before the rest exists, and then
// DaemonSets, which have no choice of node.
func (s *candidate) turn() int {
	switch {
	case Passing(s.Pod):
		return 0
	case s.IsDaemonSet():
		return 1
	}
	return 2
}

func (p *planner) admit(w *workload.Workload) *candidate {
	s := newSubject(p.facts.Cluster, w)
	p.byNamespace.add(s)
	return s
}

func (p *planner) replace(pods []*corev1.Pod) {
	for _, pod := range pods {
		p.replaced[pod], p.vacated[pod.Spec.NodeName] = true, true
		if node := p.table.Node(pod.Spec.NodeName); node != nil {
			p.log = append(p.log, node)
		}
	}
}

// commit makes a trial's pods count against the workloads that follow.
func (p *planner) commit(t *trial) {
	s := t.candidate
	// An operator's running pods count already, and a Job's come and go.
	if s.Custom || Passing(s.Pod) {
		return
	}
	s.placed, s.forced = t.nodes, s.choice == 1 || s.IsDaemonSet() || s.choice == s.wanted && t.onePerNode()
	guessed := p.guessedOn[s.placement]
	for _, node := range s.placed {
		at := p.site(node)
		if p.log = append(p.log, node); s.forced {
			at.forced.add(s.requests, s.ports, s.holder())
		} else {
			at.guessed.add(s.requests, s.ports, s.holder())
			guessed.add(s.requests)
		}
	}
	p.guessedOn[s.placement] = guessed
	if len(s.placed) > 0 {
		p.unfiled = append(p.unfiled, s)
	}
}

func (t *trial) onePerNode() bool {
	return len(t.ports) > 0 || slices.ContainsFunc(t.repulsion.self, func(self term) bool {
		return t.placement.Eligible.Within(t.table.Label(self.key).Covered())
	})
}
