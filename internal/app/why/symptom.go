package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

type stage string

const (
	stageCreate    stage = "create"
	stageSchedule  stage = "schedule"
	stageVolume    stage = "volume"
	stageImage     stage = "image"
	stageContainer stage = "container"
	stageProbe     stage = "probe"
	stageNetwork   stage = "network"
	stageNode      stage = "node"
)

// cause stands where a rule's name does, unless a rule explains the symptom.
type cause string

const (
	createRefused       cause = "create-refused"
	unschedulable       cause = "unschedulable"
	claimUnbound        cause = "claim-unbound"
	mountFailed         cause = "mount-failed"
	sandboxFailed       cause = "sandbox-failed"
	pullFailed          cause = "pull-failed"
	pullFailsOnNode     cause = "pull-fails-on-node"
	pullMended          cause = "pull-mended"
	containerNotStarted cause = "container-not-started"
	containerExits      cause = "container-exits"
	oomKilled           cause = "oom-killed"
	killedByProbe       cause = "killed-by-probe"
	probeFails          cause = "probe-fails"
	podEvicted          cause = "pod-evicted"
	podRejected         cause = "pod-rejected"
	podTerminating      cause = "pod-terminating"
	providerRefused     cause = "provider-failed"
	nodeUnhealthy       cause = "node-unhealthy"
	jobFailed           cause = "job-failed"
	rolloutStalled      cause = "rollout-stalled"
	deployerFails       cause = "deployer-fails"
	slowStart           cause = "slow-start"
	noEndpoints         cause = "no-endpoints"
	partialAnswer       cause = "partial-answer"
)

// The statuses that only a cluster reports, and no rule predicts.
const (
	failedSandbox    check.Status = "FailedCreatePodSandBox"
	deadlineExceeded check.Status = "DeadlineExceeded"
	terminating      check.Status = "Terminating"
	creating         check.Status = "ContainerCreating"
)

// How long a failure must last before waiting is given up. Zero is for ever.
const (
	atOnce time.Duration = 1
	// unlessItArrives leaves time for an object that an operator makes, or that
	// the same deploy applies later.
	unlessItArrives = 45 * time.Second
)

// patience is how long a wait is normal. Zero is for ever.
type patience struct{ warning, error time.Duration }

var (
	// brief is for what a controller does in seconds.
	brief = patience{30 * time.Second, 5 * time.Minute}
	// lengthy is for cloud disks and new nodes.
	lengthy = patience{2 * time.Minute, 10 * time.Minute}
	// openEnded is for work whose size only its author knows.
	openEnded = patience{warning: 2 * time.Minute}
)

// symptom is one thing wrong with a pod, workload, Service or node. Its message
// holds nothing that differs between replicas, bar the names of pod and node.
type symptom struct {
	stage  stage
	status check.Status
	cause  cause
	// severity is zero for a wait, which patience turns into a finding.
	severity    check.Severity
	patience    patience
	since       time.Time
	waited      time.Duration
	giveUpAfter time.Duration
	// seen is when it last failed, if it may have been mended unseen since.
	seen time.Time
	// missing is the object that it lacked, as KIND/NAME or KIND/NAME/KEY.
	missing string

	message, help, next string
	container           string
	// field is relative to the container, or to the pod's spec if there is none.
	field    object.Path
	evidence []check.Evidence

	// also are further statuses under which rules predict this failure.
	also []check.Status
	// firsthand means that the message tells what no rule can, and so stays.
	firsthand bool
	// explained means that a rule has given the cause, and ruleField where.
	explained bool
	ruleField object.Path
	// notTraffic means that the program's own words, or its answer to a probe, rule out dropped traffic.
	notTraffic bool
	// byPressure means that a node short of memory or disk may be the cause.
	byPressure bool
	pull       *pullError
	// run is the container run whose log is of interest.
	run *run
	log []string

	subject *subject
	// object is set in place of a subject.
	object *object.Object
	// pod stands for all of pods.
	pod  *corev1.Pod
	pods []string
	// outdated means that the pod is of an earlier template.
	outdated bool
	// victims are the workloads that a node's fault hits.
	victims []*subject
}

// merge makes one symptom of those that replicas share.
func merge(symptoms []*symptom) []*symptom {
	type identity struct {
		subject            *subject
		object             *object.Object
		container, message string
		outdated           bool
	}
	var merged []*symptom
	first := map[identity]*symptom{}
	for _, sym := range symptoms {
		id := identity{sym.subject, sym.object, sym.container, sym.message, sym.outdated}
		if sym.pod != nil {
			id.message = impersonal(sym.message, sym.pod)
		}
		known := first[id]
		if known == nil {
			first[id], merged = sym, append(merged, sym)
			continue
		}
		pods := append(known.pods, sym.pods...)
		if cmp.Or(cmp.Compare(sym.severity, known.severity), cmp.Compare(sym.giveUpAfter, known.giveUpAfter), known.since.Compare(sym.since)) > 0 {
			*known = *sym
		}
		known.pods = pods
	}
	return merged
}

func (e *exam) finding(sym *symptom) check.Finding {
	f := check.Finding{
		Rule: string(sym.cause), Severity: sym.severity, Predicts: sym.status, Message: sym.message, Help: sym.help,
		Object: sym.object, Container: sym.container, Field: sym.ruleField,
		Observed: &check.Observation{
			Stage: string(sym.stage), Pods: append([]string{}, sym.pods...), Evidence: inTimeOrder(sym.evidence), Log: sym.log, Next: sym.next,
		},
	}
	slices.Sort(f.Observed.Pods)
	if sym.waited >= time.Second && !sym.since.IsZero() {
		f.Message += " (for " + duration.HumanDuration(sym.waited) + ")"
	}
	if s := sym.subject; s != nil {
		f.Object, f.Field = s.Object, cmp.Or(f.Field, e.fieldOf(sym))
		if len(s.darkens) > 0 && sym.severity == check.Error {
			f.Help = lines(f.Help, "Service "+suggest.List(s.darkens, 3)+" has no ready endpoint meanwhile.")
		}
		if sym.outdated && sym.severity == check.Error && sym.pod != nil {
			f.Field = ""
			if s.keepsBrokenPods() {
				f.Help = lines("the template has changed since, but a "+s.GVK.Kind+" does not replace this pod by itself: delete it.", f.Help)
				f.Observed.Next = e.kubectl(sym.pod.Namespace, "delete pod", sym.pod.Name)
			} else {
				f.Help = lines(f.Help, "These pods are of an earlier template, and go when the rollout finishes.")
			}
		}
	}
	if f.Observed.Next == "" {
		about := f.Object
		if sym.pod != nil {
			about = object.Of(sym.pod)
		}
		f.Observed.Next = e.kubectl(about.Namespace(), "describe", source(about.Ref()))
	}
	return f
}

// fieldOf is empty if the workload's template lacks the container.
func (e *exam) fieldOf(sym *symptom) object.Path {
	if sym.field == "" {
		return ""
	}
	w := workload.Build(e.view, sym.subject.Object, e.Checker.Settings.Shapes)
	if w == nil {
		return ""
	}
	if sym.container == "" {
		return w.Path.Child(string(sym.field))
	}
	for _, c := range w.Containers {
		if c.Name == sym.container {
			return c.Path.Child(string(sym.field))
		}
	}
	return ""
}

func (e *exam) kubectl(namespace string, words ...string) string {
	return e.command("kubectl", namespace, words...)
}

func (e *exam) command(program, namespace string, words ...string) string {
	if namespace != "" {
		words = append(words, "-n", namespace)
	}
	return strings.Join(slices.Concat([]string{program}, words, e.Flags), " ")
}

// restart is the command that replaces a symptom's pods. It is empty for a pod
// that nothing would make again.
func (e *exam) restart(sym *symptom) string {
	switch ref := sym.subject.Ref(); {
	case ref.Kind == "Deployment" || ref.Kind == "DaemonSet":
		return e.kubectl(ref.Namespace, "rollout restart", source(ref))
	case sym.pod != nil && len(sym.pod.OwnerReferences) > 0:
		return e.kubectl(ref.Namespace, "delete pod", sym.pod.Name)
	}
	return ""
}

// source names an object as kubectl does.
func source(ref object.Ref) string { return fmt.Sprintf("%s/%s", strings.ToLower(ref.Kind), ref.Name) }

// lines joins the parts of a help text. All but the first start with a capital.
func lines(parts ...string) string {
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	for i := 1; i < len(parts); i++ {
		parts[i] = suggest.Capitalised(parts[i])
	}
	return strings.Join(parts, "\n")
}
