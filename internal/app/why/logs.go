package why

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/internal/model/lastwords"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Logs reads the end of a container's log. It is safe for concurrent use.
type Logs interface {
	Tail(ctx context.Context, pod *corev1.Pod, container string, previous bool, lines int) (string, error)
}

// LiveLogs reads logs through an API server.
type LiveLogs struct{ Client *live.Client }

// Tail implements Logs.
func (l LiveLogs) Tail(ctx context.Context, pod *corev1.Pod, container string, previous bool, lines int) (string, error) {
	const mostBytes = 256 << 10
	request := l.Client.Request(object.KindOf[*corev1.Pod](), pod.Namespace).Name(pod.Name).SubResource("log").
		SetHeader("Accept", "*/*").Param("container", container).Param("previous", strconv.FormatBool(previous)).
		Param("tailLines", strconv.Itoa(lines)).Param("limitBytes", strconv.Itoa(mostBytes))
	// A kubelet that does not answer is no sign that the cluster is lost.
	result, err := l.Client.Again().Do(ctx, request, "get pods/log in the namespace "+pod.Namespace)
	if err != nil {
		return "", err
	}
	body, _ := result.Raw()
	text := string(body)
	if len(text) >= mostBytes {
		// Half a secret would escape masking.
		text = text[:strings.LastIndexByte(text, '\n')+1]
	}
	return text, nil
}

type tail struct {
	text string
	err  error
}

// readLogs adds each symptom's log, and masks all that a container may have written.
func (e *exam) readLogs(symptoms []*symptom) {
	const logsAtOnce = 8
	symptoms = slices.DeleteFunc(slices.Clone(symptoms), func(sym *symptom) bool {
		return sym.pod == nil || sym.stage != stageContainer && sym.stage != stageProbe
	})
	tails := parallel.Map(symptoms, logsAtOnce, e.tail)
	e.lookInsideImages(symptoms, tails)
	masks := parallel.Map(symptoms, logsAtOnce, func(sym *symptom) *mask { return e.maskFor(sym.pod) })
	for i, sym := range symptoms {
		if err := tails[i].err; err != nil && !errors.Is(err, cluster.ErrAbsent) {
			e.gap("container logs", sym.status, cluster.AsUnknown(err))
		}
		e.show(sym, tails[i].text, masks[i])
	}
}

// lookInsideImages asks the rules again, with the image's files, where the log has only the kernel's few words.
// Those are the same for a script with Windows line endings as for one whose interpreter is absent.
func (e *exam) lookInsideImages(symptoms []*symptom, tails []tail) {
	if e.Files == nil || e.Checker.Files != nil {
		return
	}
	var open []*symptom
	for i, sym := range symptoms {
		lines := strings.Split(strings.TrimSpace(tails[i].text), "\n")
		if _, byLoader := read(lastWords, lines[len(lines)-1]); byLoader && sym.cause == containerExits && !sym.explained {
			open = append(open, sym)
		}
	}
	deep := *e.Checker
	deep.Files = e.Files
	e.explain(&deep, open, func(sym *symptom) object.Value { return sym.pod })
}

func (e *exam) tail(sym *symptom) tail {
	if sym.run == nil || e.LogLines == 0 {
		return tail{}
	}
	// Where the kubelet keeps a run's log shifts as the container restarts.
	text, err := e.Logs.Tail(e.ctx, sym.pod, sym.container, sym.run.previous, e.LogLines)
	gone := func() bool { return strings.HasPrefix(text, "unable to retrieve container logs") }
	if (gone() || err != nil && !refusal(cluster.AsUnknown(err))) && sym.run.end != nil && !sym.run.previous {
		text, err = e.Logs.Tail(e.ctx, sym.pod, sym.container, true, e.LogLines)
	}
	if gone() {
		text = ""
	}
	// The termination message is the program's own account, or a copy of its log.
	if text == "" && sym.run.end != nil {
		text = sym.run.end.Message
	}
	return tail{text, err}
}

func (e *exam) show(sym *symptom, text string, m *mask) {
	const longestQuote = 160
	log := lastwords.Read(text, m.Mask)
	log = log[max(0, len(log)-e.LogLines):]
	sym.message, sym.help = m.HideValues(sym.message), m.HideValues(sym.help)
	exposed := m.unknown != nil && sym.stage == stageContainer && namesSecret(containerNamed(sym.pod, sym.container))
	if exposed && sym.run == nil && sym.missing == "" {
		if sym.evidence = nil; sym.cause == containerNotStarted {
			sym.message = "the container cannot be started"
		}
		e.gap("errors that may quote a Secret which it cannot mask", sym.status, m.unknown)
	}
	withheld := m.unknown != nil && len(log) > 0
	for i := range sym.evidence {
		item := &sym.evidence[i]
		item.Message = m.Hide(item.Message)
		if lead, _, found := strings.Cut(item.Message, ": "); found && m.unknown != nil && holdsOutput(sym, item) {
			item.Message, withheld = lead+": (output withheld)", true
		}
	}
	if withheld {
		e.gap("the output of containers whose Secrets it cannot mask", sym.status, m.unknown)
	} else {
		sym.log = log
	}
	if sym.cause != containerExits || len(log) == 0 {
		return
	}
	if w, ok := read(lastWords, log[len(log)-1]); ok && sym.run.end.ExitCode != 0 && !sym.explained && !exposed {
		sym.message, sym.help = w.message, w.help
		if sym.severity == check.Error {
			sym.giveUpAfter = w.giveUpAfter
		}
	} else if code := sym.run.end.ExitCode; code != 0 && code < 128 {
		if code < 126 && !sym.explained {
			e.accuse(sym, log, withheld)
		}
		if !withheld {
			sym.message += fmt.Sprintf("; its log says: %s", suggest.Shortened(log.Telling(), longestQuote))
		}
	}
}

// holdsOutput reports evidence that quotes what a command in the container wrote.
func holdsOutput(sym *symptom, item *check.Evidence) bool {
	if item.Reason == "FailedPostStartHook" || item.Reason == "PostStartHookError" {
		return true
	}
	c := containerNamed(sym.pod, sym.container)
	runs := slices.ContainsFunc([]*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe},
		func(p *corev1.Probe) bool { return p != nil && p.Exec != nil })
	return runs && item.Reason == string(check.Unhealthy)
}
