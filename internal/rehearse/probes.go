package rehearse

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/lastwords"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
	"github.com/kcheck-dev/kcheck/internal/rehearse/stage"
)

func probeName(probe *plan.Probe) string {
	return strings.Replace(string(probe.Kind), "Probe", " probe", 1)
}

// probeField is where the probe's action stands.
func (q *inquest) probeField() object.Path {
	probe := q.failure.Probe
	field := q.container.Path.Child(string(probe.Kind))
	switch {
	case probe.Exec != nil:
		return field.Child("exec.command")
	case probe.HTTPGet != nil:
		return field.Child("httpGet")
	case probe.GRPC != nil:
		return field.Child("grpc")
	}
	return field.Child("tcpSocket")
}

func (q *inquest) describeProbe() {
	f := q.failure
	asked := fmt.Sprintf("port %d", f.Probe.Port)
	if f.Probe.Exec != nil {
		asked = "the command"
	} else if f.Probe.HTTPGet != nil {
		asked = fmt.Sprintf("GET %s on %s", cmp.Or(f.Probe.HTTPGet.Path, "/"), asked)
	}
	q.note("after %s, %s still gave: %s", seconds(f.After), asked, lastwords.Read(f.Answer.Text, q.first.mask).Telling())
	q.quote("the probe said: ", lastwords.Read(f.Answer.Output, q.first.mask))
	var sockets []string
	for _, socket := range f.Listening {
		sockets = append(sockets, socket.String())
	}
	q.note("the pod listens on %s", cmp.Or(suggest.List(sockets, 6), "no TCP port"))
}

// blameProbe words a probe that asks for the wrong thing.
func (q *inquest) blameProbe() bool {
	f, finding := q.failure, &q.finding
	if f.Kind != stage.NeverReady {
		return false
	}
	switch status := f.Answer.Status; {
	case f.OnLoopback():
		finding.Message += fmt.Sprintf(", because it listens on port %d only on loopback", f.Probe.Port)
		finding.Help = "have it listen on 0.0.0.0. The kubelet and Services reach a pod at its own address"
		if !q.findWord("127.0.0.1") && !q.findWord("localhost") {
			finding.Field = q.probeField().Child("port")
		}
	case f.Answer.Unanswered && len(f.Listening) > 0:
		finding.Field, finding.Help = q.probeField().Child("port"), "probe a port on which it listens, or have it listen on this one"
		finding.Message += fmt.Sprintf(", because nothing listens on port %d", f.Probe.Port)
		if f.Elsewhere != 0 {
			q.note("the same probe passes on port %d", f.Elsewhere)
			port := strconv.Itoa(int(f.Elsewhere))
			finding.Fix = &check.Fix{Title: "probe port " + port, Edits: []check.Edit{{Field: finding.Field, Value: port, Literal: true}}}
		}
		q.doubtSleeper()
	case f.Answer.WrongProtocol:
		finding.Field, finding.Help = q.probeField().Child("scheme"), "set the scheme to HTTP"
		finding.Message += fmt.Sprintf(", because port %d does not speak TLS", f.Probe.Port)
	case status >= 400 && status < 500:
		finding.Field, finding.Help = q.probeField().Child("path"), "probe a path that answers with 200 to 399, and needs no login"
		finding.Message += ", because it answers with " + f.Answer.Text
		if status == 400 {
			finding.Help = "it may expect the scheme HTTPS, or a Host header under httpHeaders"
		}
	case f.Probe.Exec != nil && !q.first.log.Complains():
		finding.Field, finding.Help = q.probeField(), "the command must exit with code 0. It runs without a shell, as the container's user"
		finding.Message += ", because the probe's command fails"
		q.doubtSleeper()
	default:
		return false
	}
	return true
}

// doubtSleeper allows for a command that puts off its start for longer than a rehearsal waits.
func (q *inquest) doubtSleeper() {
	sleeps := slices.ContainsFunc(q.failure.Container.Command, func(word string) bool { return lastwords.HasWord(word, "sleep") })
	if sleeps && q.failure.Probe.Kind == plan.Readiness {
		q.finding.Doubt(check.Inferred, "Its command sleeps, so it may become ready later.")
	}
}

// blameSlowness needs no further run: the rehearsal's own probes were patient.
func (q *inquest) blameSlowness() {
	f, finding := q.failure, &q.finding
	probe, field := f.Probe, q.container.Path.Child(string(f.Probe.Kind))
	killed := fmt.Sprintf("%s is killed before it is up, because", q.program())
	switch allowed := stage.Allowed(probe).Seconds(); {
	case f.Kind == stage.AnswersLate:
		finding.Field, finding.Help = field.Child("timeoutSeconds"), "raise timeoutSeconds, or probe something that answers at once"
		finding.Message = fmt.Sprintf("%s takes longer to answer its %s than the timeout of %d s", q.program(), probeName(probe), probe.TimeoutSeconds)
	case f.Throttled > 0:
		finding.Field, finding.Help = q.container.Path.Child("resources.limits.cpu"), "raise or remove the CPU limit, or allow it longer with a startupProbe"
		finding.Message = fmt.Sprintf("%s its CPU limit of %s slows its start", killed, q.container.Resources.Limits.Cpu())
		q.note("it computed for %s before it passed its %s", seconds(f.Computed), probeName(probe))
		q.note("at the limit that takes %.0f s, and the probe allows %.0f s", f.Throttled.Seconds(), allowed)
	default:
		finding.Field, finding.Message = field, fmt.Sprintf("%s its %s allows it only %.0f s", killed, probeName(probe), allowed)
		q.note("left alone, it passed the probe after %s, of which it spent %s waiting", seconds(f.After), seconds(f.Waited))
		q.offerPatience(field)
	}
	if f.Marginal {
		finding.Doubt(check.Inferred, "It is close, and may go either way on a node.")
	}
	q.proven = len(q.first.Met(stage.OutOfReach, stage.Answered, stage.Refused, stage.Imitated)) == 0
}

func (q *inquest) offerPatience(field object.Path) {
	const margin = 2
	probe, finding := q.failure.Probe, &q.finding
	threshold := strconv.Itoa(int(math.Ceil(margin*q.failure.After.Seconds()/float64(probe.PeriodSeconds))) + 1)
	if probe.Kind == plan.Startup {
		finding.Field, finding.Help = field.Child("failureThreshold"), "raise its failureThreshold"
		finding.Fix = &check.Fix{Title: "set failureThreshold to " + threshold, Edits: []check.Edit{{Field: finding.Field, Value: threshold, Literal: true}}}
		return
	}
	finding.Help = fmt.Sprintf("add a startupProbe with the same check, periodSeconds: %d and failureThreshold: %s", probe.PeriodSeconds, threshold)
	startup, get := q.container.Path.Child(string(plan.Startup)), probe.HTTPGet
	edits := []check.Edit{
		{Field: startup.Child("periodSeconds"), Value: fmt.Sprint(probe.PeriodSeconds), Literal: true},
		{Field: startup.Child("timeoutSeconds"), Value: fmt.Sprint(probe.TimeoutSeconds), Literal: true},
		{Field: startup.Child("failureThreshold"), Value: threshold, Literal: true},
	}
	switch port := fmt.Sprint(probe.Port); {
	case q.container.StartupProbe != nil:
		finding.Help = "its startupProbe passes too soon: give that the same check as this probe"
		return
	case probe.TCPSocket != nil:
		edits = slices.Insert(edits, 0, check.Edit{Field: startup.Child("tcpSocket.port"), Value: port, Literal: true})
	case get != nil && len(get.HTTPHeaders) == 0 && get.Scheme != corev1.URISchemeHTTPS:
		edits = slices.Insert(edits, 0,
			check.Edit{Field: startup.Child("httpGet.path"), Value: cmp.Or(get.Path, "/")},
			check.Edit{Field: startup.Child("httpGet.port"), Value: port, Literal: true})
	default:
		return
	}
	finding.Fix = &check.Fix{Title: "add a startupProbe", Edits: edits}
}
