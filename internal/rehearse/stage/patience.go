package stage

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
)

// The caps.
const (
	longestRun = 3 * time.Minute
	// longestLife is for a container that a killed kcheck has left, and for a backend.
	longestLife = 10 * time.Minute
	mostLives   = 5
	mostOutput  = 64 << 20
	mostDisk    = 1 << 30
)

// These are all waiting time: time in which the pod had nothing to do. A slow or busy
// machine stretches a rehearsal, and does not change its verdict.
const (
	// How long a container must stay up to pass.
	stayAfterProbes = time.Second
	stayListening   = 2 * time.Second
	staySilent      = 5 * time.Second
	stayExpected    = 20 * time.Second
	stayRetrying    = 40 * time.Second

	// How long a probe may fail.
	waitAfterRefusal  = 8 * time.Second
	waitAtOtherPort   = 20 * time.Second
	waitForCommand    = 30 * time.Second
	waitWhileServing  = 45 * time.Second
	waitInSilence     = 60 * time.Second
	longestWait       = 100 * time.Second
	waitWithoutOthers = 15 * time.Second

	waitForHook  = 3 * time.Second
	peerPatience = 5 * time.Second
	// longLife is too long to be lived twice.
	longLife = 8 * time.Second
)

// For a program that never rests, these are on the clock.
const (
	busyAfterProbes = 10 * time.Second
	busyWithout     = time.Minute
	enoughCPU       = 20 * time.Second
	recently        = 8 * time.Second
)

// letsNextStart reports that an init container has finished, or a sidecar has started.
func (c *container) letsNextStart() bool {
	if c.Role == workload.Init || c.life == nil {
		return c.finished
	}
	probes, hooked := c.life.probed()
	return hooked && (len(probes) == 0 || c.Probes[0].Kind != plan.Startup || probes[0].passing)
}

// up reports that the container runs, and that its probes pass.
func (c *container) up() bool {
	if c.life == nil || c.Role == workload.Init {
		return false
	}
	probes, hooked := c.life.probed()
	return hooked && !slices.ContainsFunc(probes, func(p probing) bool { return !p.passing })
}

// settled reports that the container has been up for long enough to believe it.
func (c *container) settled() bool {
	p, l := c.pod, c.life
	if l == nil || l.upAfter == 0 || !c.up() || p.waitsForBackend() {
		return false
	}
	stay, busy := staySilent, busyWithout
	switch {
	case p.retrying():
		stay = stayRetrying
	case len(c.Probes) > 0:
		stay, busy = stayAfterProbes, busyAfterProbes
	case len(p.sockets()) > 0 && len(p.Containers) == 1:
		stay = stayListening
	case len(p.sockets()) == 0 && (c.Serves || c.restartPolicy() != corev1.RestartPolicyAlways):
		stay = stayExpected
	}
	return p.waited-l.upAt >= stay || time.Since(l.started) > l.upAfter+busy || len(c.Probes) == 0 && l.usage.CPU > enoughCPU
}

// retrying reports that the pod keeps trying something that is not there, and so may yet give up.
func (p *pod) retrying() bool {
	p.stage.mu.Lock()
	defer p.stage.mu.Unlock()
	lastTry := p.lastInVain
	return !lastTry.IsZero() && time.Since(lastTry) < recently && len(ofKind(p.contacts, OutOfReach)) == 0 &&
		!slices.ContainsFunc(p.routes, func(r *route) bool { return len(r.open) > 0 && lastTry.Before(r.openedAt.Add(2*tick)) })
}

func (p *pod) has(kinds ...ContactKind) bool {
	contacts, _ := p.met()
	return len(ofKind(contacts, kinds...)) > 0
}

// judge gives up on a container that runs, and will not get any further.
func (c *container) judge(ctx context.Context) (*Failure, error) {
	p, l := c.pod, c.life
	failure := &Failure{Container: c.Container, After: time.Since(l.started), Waited: p.waited - l.bornAt, Listening: p.sockets()}
	probes, hooked := l.probed()
	switch {
	case c.Role == workload.Init && failure.Waited > c.initPatience():
		failure.Kind = NeverEnds
	case !hooked && failure.Waited > waitInSilence:
		return nil, fmt.Errorf("the postStart hook of container %q was still running after %s", c.Name, waitInSilence)
	}
	for i := 0; i < len(probes) && failure.Kind == 0; i++ {
		failure.Probe, failure.Answer, failure.Elsewhere = c.Probes[i], probes[i].answer, probes[i].elsewhere
		c.judgeProbe(failure, probes[i])
		if failure.Kind == NeverReady && Allowed(failure.Probe) > longestWait && !failure.refuses() {
			return nil, fmt.Errorf("container %q was not up after %s, and its probe allows it longer", c.Name, longestWait)
		}
	}
	if failure.Kind == 0 {
		return nil, nil
	}
	failure.Output = l.output.text()
	if failure.Answer.Unanswered {
		// What it says of the node's calls is about the probes that were tried on its other ports.
		failure.Output = withoutLines(failure.Output, p.Address.Prev().String()+":")
	}
	if c.Memory > 0 && l.OutOfMemory(ctx) {
		failure.Kind = OutOfMemory
	}
	return failure, nil
}

func withoutLines(text, having string) string {
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.Contains(line, having) })
	return strings.Join(lines, "\n")
}

func (c *container) initPatience() time.Duration {
	if c.pod.has(OutOfReach, Absent) {
		return waitWithoutOthers
	}
	return waitInSilence
}

// Allowed is the longest that the kubelet lets a probe fail before it kills. For readiness, it is just the delay.
func Allowed(probe *plan.Probe) time.Duration {
	seconds := int64(probe.InitialDelaySeconds)
	if probe.Kind != plan.Readiness {
		seconds += int64(probe.PeriodSeconds) * int64(probe.FailureThreshold)
	}
	return time.Duration(min(seconds, 1<<20)) * time.Second
}

func (c *container) judgeProbe(failure *Failure, state probing) {
	probe := failure.Probe
	switch {
	case state.tries == 0:
	case state.late >= int(max(probe.FailureThreshold, 3)):
		failure.Kind, failure.Marginal = AnswersLate, probe.Exec != nil
	case !state.passing && state.late == 0 && failure.Waited-state.since > c.probePatience(failure):
		failure.Kind = NeverReady
	case state.passedAfter == 0 || probe.Kind == plan.Readiness:
	default:
		c.judgeStart(failure, state)
	}
}

// judgeStart asks whether the kubelet would have waited for a probe that has passed.
func (c *container) judgeStart(failure *Failure, state probing) {
	const farFactor = 3
	probe, allowed := failure.Probe, Allowed(failure.Probe)
	// The first attempt comes at any time within a period.
	least := allowed - time.Duration(probe.PeriodSeconds)*time.Second
	// What it computed under a startup probe does not count against the others.
	computed := state.computed
	if probe.Kind != plan.Startup && c.Probes[0].Kind == plan.Startup {
		computed = 0
	}
	var throttled time.Duration
	if c.MilliCPU > 0 {
		throttled = computed * 1000 / time.Duration(c.MilliCPU)
	}
	switch {
	case state.failedUntil > allowed, min(computed, state.passedAfter) > farFactor*allowed:
	case throttled > farFactor*allowed/2:
		failure.Computed, failure.Throttled, failure.Marginal = computed, throttled, throttled <= farFactor*allowed
	case state.failedUntil > max(least, time.Second):
		failure.Marginal = true
	default:
		return
	}
	failure.Kind, failure.After, failure.Waited = TooSlow, state.passedAfter, state.failedUntil
}

// OnLoopback reports that the probe's port is open only to the pod itself.
func (f *Failure) OnLoopback() bool {
	return f.Probe != nil && f.Answer.Unanswered &&
		slices.ContainsFunc(f.Listening, func(l netip.AddrPort) bool { return l.Port() == f.Probe.Port && l.Addr().IsLoopback() })
}

// refuses reports an answer that more time seldom changes.
func (f *Failure) refuses() bool {
	const tooEarly, tooMany = 425, 429
	status := f.Answer.Status
	return f.OnLoopback() || f.Answer.WrongProtocol || status >= 400 && status < 500 && status != tooEarly && status != tooMany
}

func (c *container) probePatience(f *Failure) time.Duration {
	allowed := min(Allowed(f.Probe), longestWait)
	switch {
	case c.pod.has(OutOfReach):
		return max(waitWithoutOthers, min(allowed, waitWhileServing))
	case f.refuses():
		return max(waitAfterRefusal, min(allowed, waitWhileServing))
	case c.pod.has(Absent, Refused), f.Elsewhere != 0:
		return max(waitAtOtherPort, allowed)
	case len(f.Listening) == 0:
		return max(waitInSilence, allowed)
	case f.Probe.Exec != nil:
		return max(waitForCommand, allowed)
	}
	return max(waitWhileServing, allowed)
}
