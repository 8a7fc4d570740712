package scheduler

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
)

// premise is the state of the cluster that a trial starts from.
type premise struct {
	occupancy
	// oldStay keeps the workload's own pods although the deploy replaces them.
	oldStay bool
}

// trial places one workload's pods, one after another.
type trial struct {
	*planner
	premise
	*candidate

	// own counts the pods placed so far, and nodes lists where.
	own   map[*corev1.Node]int
	nodes []*corev1.Node
	// homes are the nodes on which the ledger misses the workload's old pods,
	// with what the running pods take there.
	homes map[*corev1.Node]*usage
	// filled are nodes that have no room left, though the ledger shows some.
	filled nodeset.Set

	repulsion  repulsion
	attraction attraction
	skews      []skew
}

func (p *planner) newTrial(s *candidate, from premise) *trial {
	// Which of the running pods an operator replaces cannot be told.
	if s.Custom {
		from.vacancy = vacancy{all: true}
	}
	t := &trial{planner: p, premise: from, candidate: s, own: map[*corev1.Node]int{}, filled: p.table.None()}
	t.findHomes()
	t.findRepulsion()
	t.findAttraction()
	t.findSkews()
	return t
}

// counts reports whether a running pod is there. A pod never preempts its own kind.
func (t *trial) counts(pod *corev1.Pod) bool {
	gone, replaced := t.vacancy, t.replaced[pod]
	if (t.oldStay || gone.preempted) && Owns(t.Workload, pod) {
		gone.preempted, replaced = false, replaced && !t.oldStay
	}
	return pod.Spec.NodeName != "" && !replaced && !gone.removes(pod)
}

func (t *trial) findHomes() {
	if !t.oldStay && !t.vacancy.preempted {
		return
	}
	t.homes = map[*corev1.Node]*usage{}
	for _, pod := range t.old {
		if node := t.table.Node(pod.Spec.NodeName); node != nil && t.homes[node] == nil {
			t.homes[node] = new(t.load.byNode[node.Name].usage(t.counts))
		}
	}
}

// others is what other pods take of a node.
func (t *trial) others(at *site) usages {
	all := t.usages(at, t.occupancy)
	if live := t.homes[at.node]; live != nil {
		all[0] = live
	}
	return all
}

// room is how many more pods the node's resources and ports hold.
func (t *trial) room(node *corev1.Node) (int, Refusal) {
	at, room := t.site(node), int64(math.MaxInt32)
	others, own := t.others(at), int64(t.own[node])
	for _, port := range t.ports {
		room = 1
		if own > 0 {
			return 0, Refusal{Reason: PortTaken, Port: port, Holder: Holder{Own: true}}
		}
		for _, used := range others {
			for _, held := range used.ports {
				if held.clashes(port) {
					return 0, Refusal{Reason: PortTaken, Port: port, Holder: held.holder}
				}
			}
		}
	}
	for _, request := range t.requests {
		free := at.free(request.name, others)
		if free == unlimited {
			continue
		}
		left := free - own*request.value
		if left < request.value {
			return 0, Refusal{Reason: NoRoom, Resource: request.name, Requested: request.value, Left: left}
		}
		room = min(room, left/request.value)
	}
	return int(room), Refusal{}
}

// refusal judges an eligible node for the next pod, volumes aside.
func (t *trial) refusal(node *corev1.Node) Refusal {
	if room, refusal := t.room(node); room == 0 {
		return refusal
	}
	for i := range t.skews {
		if reason := t.skews[i].refuses(node); reason != 0 {
			return Refusal{Reason: reason, Term: t.skews[i].index, Key: t.skews[i].key}
		}
	}
	return t.interPodRefusal(node)
}

// roomy leaves those nodes of a set on which the ledger has room for so many pods.
func (t *trial) roomy(among nodeset.Set, pods int) nodeset.Set {
	if pods > 1 && len(t.ports) > 0 {
		return t.table.None()
	}
	ledger := t.ledger(t.occupancy)
	nodes := among.Without(ledger.holding(t.ports))
	for _, request := range t.requests {
		nodes.RemoveAll(ledger.lacking(nodes, request, pods))
	}
	return nodes
}

func (t *trial) put(node *corev1.Node) {
	t.own[node]++
	t.nodes = append(t.nodes, node)
	t.noteInterPod(node)
	for i := range t.skews {
		t.skews[i].note(node)
	}
}

// run places the pods in one order that the scheduler could take, and reports
// whether all found a node.
func (t *trial) run() bool {
	for len(t.nodes) < t.wanted {
		node := t.next()
		if node == nil {
			return false
		}
		t.put(node)
	}
	return true
}

// next finds a node for the next pod, or nil. Most pods fit one of the first
// few that are tried, which spares adding up the load of all the others.
func (t *trial) next() *corev1.Node {
	const tries = 8
	nodes := t.candidates().And(t.volumes.Reach(t.Workload, len(t.nodes)))
	for range min(tries, nodes.Len()) {
		if node := t.draw(nodes); t.refusal(node).Reason == 0 {
			return node
		}
	}
	if nodes.Len() <= tries {
		return nil
	}
	nodes = t.roomy(t.unrepelled(nodes), 1).Without(t.filled)
	for i := range t.skews {
		nodes = nodes.And(t.skews[i].label.Covered()).Without(t.skews[i].skewed)
	}
	for !nodes.Empty() {
		node := t.draw(nodes)
		if t.refusal(node).Reason == 0 {
			return node
		}
		nodes.Remove(node)
		t.filled.Add(node)
	}
	return nil
}

// draw goes round the nodes in strides, so that pods spread as the scheduler's
// do and neighbours in one zone are soon left behind.
func (t *trial) draw(nodes nodeset.Set) *corev1.Node {
	const prime = 7919
	stride, count := prime, nodes.Len()
	if count%prime == 0 {
		stride = 1
	}
	t.cursor = (t.cursor + stride) % count
	return nodes.Nth(t.cursor)
}
