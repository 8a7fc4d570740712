package scheduler

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/placement"
)

// company says which of the deploy's other pods a trial counts.
type company int

const (
	alone company = iota
	// withForced counts those that have no choice of node.
	withForced
	withGuessed
)

// premise is the state of the cluster that a trial starts from.
type premise struct {
	company company
	// stays tells the live pods that count. If nil, they are all those that
	// the deploy does not replace.
	stays func(*corev1.Pod) bool
}

// trial places one workload's pods, one after another.
type trial struct {
	*planner
	premise
	*subject

	// own counts the pods placed so far, and nodes lists where.
	own   map[*corev1.Node]int
	nodes []*corev1.Node
	// live caches each node's usage under premise.stays.
	live map[*corev1.Node]*usage

	repulsion  repulsion
	attraction attraction
	skews      []skew
}

func (p *planner) newTrial(s *subject, from premise) *trial {
	t := &trial{planner: p, premise: from, subject: s, own: map[*corev1.Node]int{}}
	t.findRepulsion()
	t.findAttraction()
	t.findSkews()
	return t
}

func (t *trial) counts(pod *corev1.Pod) bool {
	switch {
	// Which of the running pods an operator replaces cannot be told.
	case t.Custom || pod.Spec.NodeName == "":
		return false
	case t.stays != nil:
		return t.stays(pod)
	}
	return !t.replaced[pod]
}

func (t *trial) accompaniedBy(other *subject) bool {
	return other != t.subject && (t.company == withGuessed || t.company == withForced && other.forced)
}

// none is never changed.
var none usage

// usages lists what others take of a node.
func (t *trial) usages(at *site) [3]*usage {
	all := [3]*usage{&at.live, &none, &none}
	switch {
	case t.Custom:
		all[0] = &none
	case t.stays != nil:
		if t.live == nil {
			t.live = map[*corev1.Node]*usage{}
		}
		if t.live[at.node] == nil {
			t.live[at.node] = new(t.load.byNode[at.node.Name].usage(t.stays))
		}
		all[0] = t.live[at.node]
	}
	if t.company >= withForced {
		all[1] = &at.forced
	}
	if t.company == withGuessed {
		all[2] = &at.guessed
	}
	return all
}

func (t *trial) free(at *site, name corev1.ResourceName) int64 {
	free := at.allocatable.of(name)
	for _, used := range t.usages(at) {
		free -= used.requests.of(name)
	}
	return max(0, free)
}

// room is how many more pods the node's resources and ports hold.
func (t *trial) room(node *corev1.Node) (int, Refusal) {
	at, room := t.site(node), int64(math.MaxInt32)
	for _, port := range t.ports {
		room = 1
		if t.own[node] > 0 {
			return 0, Refusal{Reason: PortTaken, Port: port, Holder: Holder{Own: true}}
		}
		for _, used := range t.usages(at) {
			for _, held := range used.ports {
				if held.clashes(port) {
					return 0, Refusal{Reason: PortTaken, Port: port, Holder: held.holder}
				}
			}
		}
	}
	own := int64(t.own[node])
	for _, request := range t.requests {
		if !at.tells(request.name) {
			continue
		}
		left := t.free(at, request.name) - own*request.value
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

func (t *trial) put(node *corev1.Node) {
	t.own[node]++
	t.nodes = append(t.nodes, node)
	t.noteInterPod(node)
	for i := range t.skews {
		t.skews[i].note(node)
	}
}

// run places the pods in one order that the scheduler could take, and reports
// whether all found a node. It goes round the nodes in strides, so that pods
// spread as the scheduler's do and neighbours in one zone are soon left behind.
func (t *trial) run() bool {
	const prime = 7919
	var eligible []*corev1.Node
	for len(t.nodes) < t.wanted {
		// The first replica may decide where the rest go.
		if len(t.nodes) <= 1 {
			eligible = t.candidates()
		}
		stride := prime
		if len(eligible)%prime == 0 {
			stride = 1
		}
		found := false
		for range eligible {
			t.cursor = (t.cursor + stride) % len(eligible)
			node := eligible[t.cursor]
			if found = t.refusal(node).Reason == 0 && t.reaches(t.Workload, len(t.nodes), node); found {
				t.put(node)
				break
			}
		}
		if !found {
			return false
		}
	}
	return true
}

// explain tells why the next pod fits no node.
func (t *trial) explain() *Shortfall {
	var refusals tally
	refusals.add(Refusal{Reason: NotSelected}, len(t.all)-len(t.placement.Selected))
	pod := placement.Admitted(t.facts.Cluster, t.Pod)
	for _, node := range t.placement.Selected {
		refusal := t.lastingRefusal(pod, node)
		if refusal.Reason == 0 {
			refusal = t.refusal(node)
		}
		refusal.Node = node
		refusals.add(refusal, 1)
	}
	return refusals.shortfall(len(t.nodes), t.wanted)
}

// lastingRefusal is why a selected node would refuse the pod even if empty.
func (t *trial) lastingRefusal(pod *corev1.Pod, node *corev1.Node) Refusal {
	if !t.reaches(t.Workload, len(t.nodes), node) {
		return Refusal{Reason: VolumeElsewhere}
	}
	at := t.site(node)
	var size Refusal
	for _, request := range t.requests {
		has := at.allocatable.of(request.name)
		switch {
		case has >= request.value || !at.tells(request.name):
		case has == 0 && (strings.Contains(string(request.name), "/") || strings.HasPrefix(string(request.name), corev1.ResourceHugePagesPrefix)):
			return Refusal{Reason: NotOffered, Resource: request.name, Requested: request.value}
		case size.Reason == 0:
			size = Refusal{Reason: TooLarge, Resource: request.name, Requested: request.value, Left: has}
		}
	}
	taint, repelled := placement.Untolerated(pod, node)
	switch {
	case repelled && conditions[taint.Key] == "":
		return Refusal{Reason: Tainted, Taint: taint}
	case repelled && size.Reason == 0:
		return Refusal{Reason: Unavailable, Taint: taint}
	}
	return size
}
