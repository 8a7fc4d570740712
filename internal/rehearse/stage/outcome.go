package stage

import (
	"bytes"
	"net/netip"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
	"github.com/kcheck-dev/kcheck/internal/rehearse/standin"
)

// Outcome is what one run of a pod showed. Its texts may hold Secret values.
type Outcome struct {
	// Failure is how the pod failed. Trouble is why the run shows nothing. A pass has neither.
	Failure *Failure
	Trouble error
	// Stumble is a failure that a restart got past.
	Stumble *Failure

	// State says how far it got, and After is when.
	State State
	After time.Duration
	// Peaks are the most memory that each container held. One that ended quickly has none.
	Peaks    map[string]int64
	Contacts []Contact
	// Secrets are those of the pod and of the pods that it called.
	Secrets []string
	// Written are the folders to which the writer wrote.
	Written []string
}

// Passed reports that the pod started, and stayed up or finished.
func (o *Outcome) Passed() bool { return o.Failure == nil && o.Trouble == nil }

// Met lists the contacts of some kinds.
func (o *Outcome) Met(kinds ...ContactKind) []Contact { return ofKind(o.Contacts, kinds...) }

func ofKind(contacts []Contact, kinds ...ContactKind) []Contact {
	return slices.DeleteFunc(slices.Clone(contacts), func(c Contact) bool { return !slices.Contains(kinds, c.Kind) })
}

// State is how far a pod that passed has got.
type State string

// The states, worded to go before a time.
const (
	Ready     State = "ready in"
	Listening State = "listening in"
	Finished  State = "finished in"
	Running   State = "still running after"
)

// FailureKind is a way to fail.
type FailureKind int

// The ways in which a container fails.
const (
	// Exited includes code 0 from a container that must keep running.
	Exited FailureKind = iota + 1
	OutOfMemory
	// NotStarted means that the runtime could not make its process.
	NotStarted
	HookFailed
	// NeverReady means that a probe kept failing while the program had nothing to do.
	NeverReady
	// TooSlow means that a probe passed only after the kubelet would have killed the container.
	TooSlow
	// AnswersLate means that a probe passes only after its timeout.
	AnswersLate
	// NeverEnds is said of an init container.
	NeverEnds
)

// Failure is how one container failed.
type Failure struct {
	Kind      FailureKind
	Container *plan.Container
	Code      int
	// Output is the end of what the program wrote, or else what the hook or the runtime said.
	Output string
	// After is the time since the container started, and Waited the part of it in which the pod did nothing.
	After, Waited time.Duration
	// Starved is the part of it in which the container was kept from running.
	Starved time.Duration
	// Computed is the CPU time of a start that its CPU limit makes too slow, and Throttled how long that takes at the limit.
	Computed, Throttled time.Duration
	// Marginal means that on a node it may go either way.
	Marginal bool

	// Probe is the one that failed, and Answer what it last got.
	Probe  *plan.Probe
	Answer Answer
	// Listening is where the pod takes connections, and Elsewhere a port among those on which the probe passes.
	Listening []netip.AddrPort
	Elsewhere uint16
}

// ContactKind says what became of an attempt to reach something.
type ContactKind int

// The kinds of contact.
const (
	// OutOfReach is what the real pod might reach.
	OutOfReach ContactKind = iota + 1
	// Absent is what the real pod would not find either.
	Absent
	// Reached is a Service whose pod was rehearsed too.
	Reached
	// Imitated is such a Service whose pod lacked something of its own.
	Imitated
	// Answered is a call that the stand-in API server took.
	Answered
	// Refused is a call that the real API server would refuse too.
	Refused
)

// Contact is something that a pod tried to reach.
type Contact struct {
	Kind ContactKind
	// Name is the host as the program gave it, or else an address.
	Name string
	// Why is a clause that explains the kind, if it needs one.
	Why string
	// Service is the one that was meant, and Missing is its name if it is Absent.
	Service *corev1.Service
	Missing object.Ref
	// Took is the waiting time before the pod behind the Service was ready and listened.
	Took time.Duration
	// Call and Verdict are set for the API server.
	Call    standin.Call
	Verdict standin.Verdict
}

// output keeps the end of what a program writes. It is safe for concurrent use.
type output struct {
	mu    sync.Mutex
	tail  []byte
	total int64
}

const keptOutput = 32 << 10

func (o *output) Write(text []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total += int64(len(text))
	o.tail = append(o.tail, text...)
	if len(o.tail) > 2*keptOutput {
		o.tail = bytes.Clone(o.tail[len(o.tail)-keptOutput:])
	}
	return len(text), nil
}

// text has only whole lines, since half a secret would escape masking.
func (o *output) text() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if int64(len(o.tail)) == o.total {
		return string(o.tail)
	}
	_, whole, _ := bytes.Cut(o.tail, []byte("\n"))
	return string(whole)
}

func (o *output) size() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.total
}
