package start

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kcheck-dev/kcheck/internal/check"
)

const nameProbeTooEarly = "probe-too-early"

var probeTooEarly = &check.Rule{
	Name:     nameProbeTooEarly,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.Unhealthy},
	Summary:  "A probe kills the container before it has started.",
	Doc: "The kubelet restarts a container once its liveness or startup probe has failed `failureThreshold` times. " +
		"kcheck reports a probe that allows little time only if it has evidence that the program starts slowly.\n\n" +
		"It is an error if the command sleeps for longer than that before it serves. It is a warning for a JVM with no startup probe, " +
		"whose CPU limit gives it at most 10 seconds of CPU time by then, or under 15 if the liveness probe is a copy of the readiness probe.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// The CPU time that a JVM is likely to need. A liveness probe that is a copy of
// the readiness probe waits for the whole application.
const (
	jvmStart         = 10 * time.Second
	applicationStart = 15 * time.Second
)

func (j *containerWalk) probeTiming() {
	first := liveness
	if j.Container.StartupProbe != nil {
		first = startup
	}
	for _, a := range actionsOf(j.Container) {
		if a.field != first {
			continue
		}
		period := time.Duration(cmp.Or(a.probe.PeriodSeconds, 10)) * time.Second
		// The first attempt comes at some time within a period, so this is the most.
		allowed := time.Duration(a.probe.InitialDelaySeconds)*time.Second + period*time.Duration(min(cmp.Or(a.probe.FailureThreshold, 3), 1<<16))
		if finding, ok := j.slowStart(a, allowed); ok && allowed > 0 {
			finding.Rule, finding.Field = nameProbeTooEarly, j.Container.Path.Child(a.field)
			finding.Help = "add a startupProbe with the same check and a failureThreshold that covers the start"
			if first == startup {
				finding.Help = "raise its failureThreshold"
			}
			a.weigh(&finding, j.Workload, j.Container, true)
			j.add(finding)
		}
	}
}

func (j *containerWalk) slowStart(a action, allowed time.Duration) (check.Finding, bool) {
	if script, ok := j.Command.Script(); ok && a.port != nil && !a.elsewhere {
		_, declared := j.portOf(a)
		if main, delay, _ := script.Main(); declared && main != nil && delay > allowed && j.nobodyServes(j.Container) {
			return check.Finding{
				Message: fmt.Sprintf("the %s gives up within %.0fs, but the command first sleeps for %.0fs", a.label, allowed.Seconds(), delay.Seconds()),
			}, true
		}
	}
	limit := j.Container.Resources.Limits.Cpu()
	if a.field != liveness || limit.Sign() <= 0 || limit.MilliValue() >= 1000 || allowed > time.Hour || !j.evidently(jvm) {
		return check.Finding{}, false
	}
	cpu, ready := allowed*time.Duration(limit.MilliValue())/1000, j.Container.ReadinessProbe
	copied := ready != nil && equality.Semantic.DeepEqual(ready.ProbeHandler, a.probe.ProbeHandler)
	if cpu > jvmStart && (!copied || cpu >= applicationStart) {
		return check.Finding{}, false
	}
	return check.Finding{
		Doubts: check.Inferred,
		Message: fmt.Sprintf("the liveness probe gives up within %.0fs, in which a JVM limited to %s CPU gets %.0fs of CPU time to start",
			allowed.Seconds(), limit, cpu.Seconds()),
	}, true
}
