package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/model/placement"
)

// Reason is why a node refuses a pod. A node with a greater reason has passed
// the tests of all lesser ones, and so is the nearer miss.
type Reason int

// The reasons. Zero means that the pod fits.
const (
	NotSelected Reason = iota + 1
	VolumeElsewhere
	NotOffered
	Tainted
	TooLarge
	// Unavailable is a cordon, or a node that is not ready or under pressure.
	Unavailable
	PortTaken
	NoRoom
	SpreadKeyMissing
	Skewed
	AffinityUnmet
	// Repelled is the pod's own anti-affinity, and Unwelcome another pod's.
	Repelled
	Unwelcome
)

// Refusal is why one node refuses a pod. Only the fields of its reason are set.
type Refusal struct {
	Reason Reason
	Node   *corev1.Node
	Taint  corev1.Taint
	// Requested is what one pod needs of Resource, and Left is what the node
	// has of it: in all for TooLarge, and free for NoRoom.
	Resource        corev1.ResourceName
	Requested, Left int64
	Port            HostPort
	// Term is the index of the affinity term or spread constraint, and Key is
	// its topology key.
	Term   int
	Key    string
	Holder Holder
}

func (r Refusal) nearerThan(other Refusal) bool {
	share := func(r Refusal) float64 { return float64(r.Left) / float64(max(1, r.Requested)) }
	if order := cmp.Or(cmp.Compare(r.Reason, other.Reason), cmp.Compare(share(r), share(other))); order != 0 || other.Node == nil {
		return order >= 0
	}
	return r.Node.Name < other.Node.Name
}

// Condition words an Unavailable node's state, such as "cordoned".
func (r Refusal) Condition() string { return placement.Condition(r.Taint) }

func (r Refusal) words() string {
	switch r.Reason {
	case NotSelected:
		return "didn't match the selector or node affinity"
	case VolumeElsewhere:
		return "volume node affinity conflict"
	case Tainted:
		return "untolerated taint"
	case Unavailable:
		return r.Condition()
	case PortTaken:
		return "no free host port"
	case SpreadKeyMissing:
		return "missing the topology label"
	case Skewed:
		return "didn't match topology spread"
	case AffinityUnmet:
		return "didn't match pod affinity"
	case Repelled:
		return "didn't match pod anti-affinity"
	case Unwelcome:
		return "didn't satisfy other pods' anti-affinity"
	default:
		if r.Resource == corev1.ResourcePods {
			return "Too many pods"
		}
		return "Insufficient " + string(r.Resource)
	}
}

// Shortfall says why some of a workload's pods stay Pending.
type Shortfall struct {
	// Placed of the Wanted pods found a node.
	Placed, Wanted int
	// Nearest is the refusal of the node that came closest to taking the next.
	Nearest Refusal
	// Tally counts the nodes by reason, as the scheduler's event does.
	Tally string
	// Doubt is a clause that says how the pods might be placed after all. It is
	// empty if no order of scheduling could place them.
	Doubt string
	// Grows means that the doubt is an autoscaler.
	Grows bool
}

// tally gathers refusals.
type tally struct {
	nearest Refusal
	counts  map[cause]int
}

type cause struct {
	reason   Reason
	resource corev1.ResourceName
	taint    string
}

func (t *tally) add(refusal Refusal, nodes int) {
	if nodes == 0 {
		return
	}
	if t.counts == nil {
		t.counts = map[cause]int{}
	}
	t.counts[cause{refusal.Reason, refusal.Resource, refusal.Taint.Key}] += nodes
	if refusal.nearerThan(t.nearest) {
		t.nearest = refusal
	}
}

func (t *tally) shortfall(placed, wanted int) *Shortfall {
	byWords, nodes := map[string]int{}, 0
	for c, count := range t.counts {
		byWords[Refusal{Reason: c.reason, Resource: c.resource, Taint: corev1.Taint{Key: c.taint}}.words()] += count
		nodes += count
	}
	parts := slices.SortedFunc(maps.Keys(byWords), func(a, b string) int { return cmp.Or(byWords[b]-byWords[a], strings.Compare(a, b)) })
	for i, words := range parts {
		parts[i] = fmt.Sprintf("%d %s", byWords[words], words)
	}
	return &Shortfall{Placed: placed, Wanted: wanted, Nearest: t.nearest, Tally: fmt.Sprintf("0/%d nodes: %s", nodes, strings.Join(parts, ", "))}
}
