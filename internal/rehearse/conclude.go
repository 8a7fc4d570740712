package rehearse

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/lastwords"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
	"github.com/kcheck-dev/kcheck/internal/rehearse/stage"
	"github.com/kcheck-dev/kcheck/internal/rehearse/standin"
	"github.com/kcheck-dev/kcheck/internal/rules/rehearsal"
)

// inquest finds out why a run failed, and words the finding.
type inquest struct {
	*trial
	first   *run
	failure *stage.Failure
	// container is the one that failed, as it is written.
	container *workload.Container
	finding   check.Finding
	// proven means that a relaxed run has shown the cause, whatever the pod lacked.
	proven bool
	// accused means that the program's own words name a setting.
	accused bool
}

func (t *trial) conclude(first *run) verdict {
	if first.Trouble != nil {
		return verdict{findings: []check.Finding{t.troubled(lastwords.Read(first.Trouble.Error(), first.mask).Telling())}}
	}
	if first.Failure != nil {
		return verdict{findings: []check.Finding{t.newInquest(first, first.Failure).hold()}}
	}
	pass := &Pass{Workload: t.Workload.Object.Ref(), State: first.State, After: first.After, Lacked: len(first.Met(stage.OutOfReach)) + len(first.pod.MadeUp)}
	var together int64
	for name, peak := range first.Peaks {
		pass.Peak = max(pass.Peak, peak)
		if first.pod.Container(name).Role != workload.Init && !first.pod.SharesProcesses {
			together += peak
		}
	}
	pass.Peak = max(pass.Peak, together)
	return verdict{pass: pass, findings: t.misgivings(first)}
}

// misgivings are the warnings about a pod that started.
func (t *trial) misgivings(first *run) []check.Finding {
	w := t.Workload
	// Client libraries retry a list for ever, and the program then does nothing. Other calls may be mere feelers.
	for _, contact := range first.Met(stage.Refused) {
		if contact.Verdict == standin.Forbidden && (contact.Call.Verb == "list" || contact.Call.Verb == "watch") {
			finding := check.Finding{Object: w.Object, Predicts: check.Unhealthy, Message: "the pod keeps running"}
			t.wordRefusal(&finding, contact, ", but ")
			return []check.Finding{finding}
		}
	}
	return t.warnOfRace(first)
}

// warnOfRace is for a pod that failed until a Service which is new to the cluster was ready.
func (t *trial) warnOfRace(first *run) []check.Finding {
	// One that waited for a while would have been served by a quicker machine.
	const impatient = 10 * time.Second
	// A Service that is ready before the first back-off is over costs one restart, which nobody notices.
	const firstBackOff = 10 * time.Second
	reached := first.Met(stage.Reached, stage.Imitated)
	if first.Stumble == nil || first.Stumble.After > impatient || len(reached) == 0 || t.behind(reached[0].Service).Workload.Before != nil {
		return nil
	}
	service, job := reached[0], plan.JobOf(t.Workload)
	oneChance := t.Workload.Pod.Spec.RestartPolicy == corev1.RestartPolicyNever && (job == nil || ptr.Deref(job.BackoffLimit, 1) == 0)
	if !oneChance && service.Took < firstBackOff {
		return nil
	}
	first.log = lastwords.Read(first.Stumble.Output, first.mask)
	q := t.newInquest(first, first.Stumble)
	if oneChance {
		q.finding.Message += fmt.Sprintf(" if the Service %s is not ready yet, and gets no second try", service.Name)
		q.finding.Help = "have it wait for the Service, or allow it retries with backoffLimit"
	} else {
		q.finding.Message += fmt.Sprintf(" again and again until the Service %s is ready, which takes at least %.0f s", service.Name, service.Took.Seconds())
		q.finding.Help = "have it, or an init container, wait for the Service. Each restart comes later than the one before"
	}
	q.finding.Doubt(check.DependsOnOrder, "It started once that Service's pod was ready.")
	return []check.Finding{q.finding}
}

func (t *trial) newInquest(first *run, failure *stage.Failure) *inquest {
	q := &inquest{trial: t, first: first, failure: failure, container: failure.Container.Process.Container}
	q.finding = check.Finding{
		Rule: rehearsal.Crash.Name, Predicts: check.CrashLoopBackOff, Object: t.Workload.Object, Container: q.container.Name,
		Field: q.container.Path.Child("name"), Message: q.program() + " " + q.fate(),
	}
	if failure.Kind != stage.TooSlow && failure.Kind != stage.AnswersLate && (failure.Kind != stage.NeverReady || first.log.Complains()) {
		q.quote("it said: ", first.log)
	}
	return q
}

// program names what runs, from the words as they are written, which hold no Secret.
func (q *inquest) program() string {
	name := q.failure.Container.Process.Command.Program()
	wrappers := []string{"", "sh", "bash", "env", "tini", "dumb-init", "run", "start", "entrypoint"}
	if strings.ContainsAny(name, " \n") || slices.Contains(wrappers, name) || path.Ext(name) == ".sh" {
		return "the program"
	}
	return name
}

func (q *inquest) fate() string {
	switch f := q.failure; {
	case f.Kind == stage.OutOfMemory:
		return "is killed at start"
	case f.Kind == stage.NotStarted:
		return "cannot be started"
	case f.Kind == stage.HookFailed:
		return "is killed when its postStart hook fails"
	case f.Kind == stage.NeverEnds:
		return "never finishes"
	case f.Kind != stage.Exited:
		return "never passes its " + probeName(f.Probe)
	case q.container.Role == workload.Init || q.first.pod.Restart != corev1.RestartPolicyAlways:
		return "fails"
	}
	return "exits at start"
}

func (q *inquest) note(format string, values ...any) {
	q.finding.Notes = append(q.finding.Notes, fmt.Sprintf(format, values...))
}

func (q *inquest) quote(lead string, log lastwords.Log) {
	for _, line := range log.Said() {
		q.note("%s%s", lead, line)
		lead = strings.Repeat(" ", len(lead))
	}
}

// hold seeks the cause by the surest means first.
func (q *inquest) hold() check.Finding {
	f, finding := q.failure, &q.finding
	switch f.Kind {
	case stage.OutOfMemory:
		finding.Rule, finding.Predicts = rehearsal.OutOfMemory.Name, check.OOMKilled
	case stage.NeverEnds:
		finding.Rule, finding.Predicts = rehearsal.NotReady.Name, check.PodInitializing
	case stage.NeverReady:
		finding.Rule, finding.Predicts = rehearsal.NotReady.Name, check.Unhealthy
		q.describeProbe()
	case stage.TooSlow, stage.AnswersLate:
		finding.Rule, finding.Predicts = rehearsal.SlowStart.Name, check.Unhealthy
		q.blameSlowness()
		q.weigh()
		return *finding
	}
	if refused := q.first.Met(stage.Refused); len(refused) > 0 && !q.showsOwnTrouble() {
		if finding.Predicts != check.Unhealthy {
			finding.Predicts = check.CrashLoopBackOff
		}
		// The last refusal is the one that it did not get over.
		q.wordRefusal(finding, refused[len(refused)-1], " when ")
		return *finding
	}
	for _, explains := range []func() bool{
		q.relaxSuspects, q.blameAbsent, q.blameProbe, q.blameReadOnlyMount, q.blameWords, q.blameMissingKey, q.relaxOthers, q.blameContainer,
	} {
		if explains() {
			break
		}
	}
	q.weigh()
	return *finding
}

func (q *inquest) showsOwnTrouble() bool {
	return q.failure.Kind == stage.OutOfMemory || q.first.log.Shows(lastwords.ReadOnly)
}

func (t *trial) wordRefusal(finding *check.Finding, refused stage.Contact, joint string) {
	w, call := t.Workload, refused.Call
	finding.Rule, finding.Field = rehearsal.APIRefused.Name, w.Path.Child("serviceAccountName")
	// The path of a call is the program's own text.
	what := lastwords.Read(call.String(), lastwords.NewMask(w.Pod, nil)).Telling()
	if account := w.Pod.Spec.ServiceAccountName; refused.Verdict == standin.Forbidden {
		finding.Message += fmt.Sprintf("%sit tries to %s, which its ServiceAccount %q may not", joint, what, account)
		finding.Help = "grant that in a role that is bound to the account"
		if account == "default" {
			finding.Help = "set serviceAccountName to an account that may, or " + finding.Help
		}
	} else {
		finding.Message += fmt.Sprintf("%sit tries to %s, which the cluster does not serve in %s", joint, what, call.Version)
		finding.Field = w.Path.Child("containers")
		finding.Help = "install the kind's CustomResourceDefinition, or use a release of the program that suits the cluster"
	}
	finding.Doubt(check.Inferred, "A stand-in answered it, and not the real API server.")
}

// lacks lists what the real pod will have and this one had not. Storage is apart, since an empty volume is often the truth.
func (q *inquest) lacks() (things, storage []string) {
	for _, contact := range q.first.Met(stage.OutOfReach, stage.Answered, stage.Refused) {
		switch name := q.first.mask.HideValues(contact.Name); {
		case contact.Kind != stage.OutOfReach:
			things = append(things, "a stand-in for the API server")
		case contact.Why != "":
			things = append(things, fmt.Sprintf("no way to %s (%s)", name, contact.Why))
		default:
			things = append(things, "no way to "+name)
		}
	}
	for _, made := range q.first.pod.MadeUp {
		if made.Storage {
			storage = append(storage, made.What)
		} else {
			things = append(things, made.What)
		}
	}
	return slices.Compact(things), storage
}

// weigh adds the doubts. A failure stays an error only if it is proven, or if the pod lacked nothing.
func (q *inquest) weigh() {
	finding, log := &q.finding, q.first.log
	if q.proven {
		return
	}
	things, storage := q.lacks()
	if had := suggest.List(things, 3); len(things) > 0 {
		if q.accused && log.Shows(lastwords.OwnInput) && !log.Shows(lastwords.Network) {
			finding.Doubt(check.Inferred, "This may not happen in the cluster: the rehearsal had "+had+".")
			return
		}
		finding.Field, finding.Position = q.container.Path.Child("name"), object.Position{}
		finding.Unknown = &cluster.Unknown{Cause: "the rehearsal had " + had}
		finding.Message, finding.Help, finding.Fix = q.program()+" "+q.fate()+" in rehearsal", "", nil
		if log.Complains() {
			finding.Message += fmt.Sprintf(" (%s)", suggest.Shortened(log.Telling(), 160))
		}
		return
	}
	if len(storage) > 0 {
		finding.Doubt(check.DependsOnCluster, "The rehearsal had "+storage[0]+".")
	}
	if imitated := q.first.Met(stage.Imitated); len(imitated) > 0 {
		finding.Doubt(check.DependsOnCluster, fmt.Sprintf("It called the Service %s, and %s.", imitated[0].Name, q.first.mask.HideValues(imitated[0].Why)))
	}
	if other := q.mayPrepare(); other != nil {
		finding.Doubt(check.DependsOnOrder, fmt.Sprintf("It called a pod that had only just started, and which %s may prepare.", other.Object.Ref()))
	}
	if log.Shows(lastwords.Sandbox) || q.failure.Code == illegalInstruction || q.failure.Code == killed && q.failure.Kind == stage.Exited {
		finding.Doubt(check.DependsOnCluster, "This machine, or the limits that the engine puts on a container, may be the cause.")
	}
	if q.failure.Starved > longStarved && log.Shows(lastwords.Deadline) {
		finding.Doubt(check.DependsOnCluster, "This machine was busy, and may have made it miss a deadline of its own.")
	}
	view := q.facts.Cluster
	if sign := cmp.Or(mutation.May(view, q.Workload, mutation.InjectSidecar), mutation.May(view, q.Workload, mutation.AddResourcesOrRights)); sign != "" {
		finding.Doubt(check.MayBeChanged, "The pod ran as it is written. "+sign)
	}
}

const longStarved = 10 * time.Second

// The exit codes after SIGILL and SIGKILL.
const (
	illegalInstruction = 132
	killed             = 137
)

// mayPrepare finds a workload that did not run, and may fill a backend with what this one needs, as a migration does.
func (q *inquest) mayPrepare() *workload.Workload {
	reached := q.first.Met(stage.Reached)
	for _, other := range q.beside() {
		ran := other == q.member || slices.ContainsFunc(reached, func(c stage.Contact) bool { return q.behind(c.Service) == other })
		if !ran && slices.ContainsFunc(reached, func(c stage.Contact) bool { return c.Service.Namespace == other.Workload.Namespace() }) {
			return other.Workload
		}
	}
	return nil
}
