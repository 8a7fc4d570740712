// Package why explains workloads that are failing now. It reads symptoms from
// statuses and events, one stage a file, and asks the checker's rules for the
// cause behind them.
package why

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Examiner diagnoses the cluster that is its checker's target.
type Examiner struct {
	Checker *check.Checker
	Logs    Logs
	// Files, if set, reads an image whose program the kernel or loader has refused to start.
	Files check.Files
	// LogLines is how many lines of a log to show. With none, no log is read.
	LogLines int
	// Flags are what the suggested commands need to reach the same cluster.
	Flags []string
	Now   time.Time
	// Overdue makes an error of every rollout that has not finished.
	Overdue bool
}

// Diagnosis is the state of what a query names.
type Diagnosis struct {
	Findings          []check.Finding
	Workloads, Images int
	// Unfinished are the workloads whose pods are not all up to date and ready.
	Unfinished []object.Ref
	// Starting are those of them with no finding.
	Starting []object.Ref
	// WaitingIsFutile means that something fails in a way that waiting does not mend.
	WaitingIsFutile bool
}

// exam is one look at the cluster.
type exam struct {
	*Examiner
	ctx   context.Context
	view  *cluster.View
	query Query
	// namespaces are where it looks for workloads. An empty one means all.
	namespaces []string
	// deployers are those that the query leads to, and otherDeployers the names of the rest of their kind.
	deployers      []*deployer
	otherDeployers []string
	// all are the workloads in those namespaces, and subjects those that it names.
	all, subjects []*subject
	podsUnknown   bool
	eventsIn      map[string]map[object.Ref][]*corev1.Event
	gaps          []check.Finding
}

// Examine fails if the query names nothing, or if nothing can be read.
func (x Examiner) Examine(ctx context.Context, query Query) (*Diagnosis, error) {
	e := &exam{
		Examiner: &x, ctx: ctx, query: query, view: x.Checker.Target.View(ctx, &object.Scope{}),
		namespaces: []string{query.Namespace}, eventsIn: map[string]map[object.Ref][]*corev1.Event{},
	}
	if err := e.findDeployers(); err != nil {
		return nil, err
	}
	if err := e.gather(); err != nil {
		return nil, err
	}
	var symptoms []*symptom
	for _, s := range e.subjects {
		symptoms = append(symptoms, e.symptomsOf(s)...)
	}
	symptoms = merge(slices.Concat(e.blameNodes(symptoms), e.services(), e.namedClaim()))
	e.consult(symptoms)
	symptoms = e.weigh(symptoms)
	e.readLogs(symptoms)
	symptoms = e.traffic(symptoms)
	return e.conclude(append(symptoms, e.deployerSymptoms(symptoms)...)), nil
}

func (e *exam) symptomsOf(s *subject) []*symptom {
	s.progress = progressOf(s)
	var found []*symptom
	for _, p := range s.pods {
		for _, sym := range e.podSymptoms(s, p) {
			sym.subject, sym.pod, sym.pods = s, p, []string{p.Name}
			sym.outdated = s.outdated(p)
			sym.since = cmp.Or(sym.since, p.CreationTimestamp.Time)
			found = append(found, sym)
		}
	}
	if refused := e.creation(s); refused != nil {
		refused.subject, found = s, append(found, refused)
	}
	if stalled := e.rollout(s, found); stalled != nil {
		stalled.subject, found = s, append(found, stalled)
	}
	return found
}

// podSymptoms stops at the first stage that the pod has not passed.
func (e *exam) podSymptoms(s *subject, p *corev1.Pod) []*symptom {
	switch {
	case p.Status.Phase == corev1.PodSucceeded:
		return nil
	case p.DeletionTimestamp != nil:
		return e.terminating(p)
	case p.Status.Reason == string(check.ProviderFailed):
		return []*symptom{providerFailed(p)}
	case p.Status.Phase == corev1.PodFailed:
		return e.failed(s, p)
	case p.Spec.NodeName == "":
		return []*symptom{e.unscheduled(p)}
	}
	found := e.containers(p)
	if len(found) > 0 || workload.Ready(p) {
		return found
	}
	if p.Status.Phase == corev1.PodRunning {
		return e.unready(p)
	}
	return []*symptom{e.preparing(p)}
}

// weigh sets each symptom's severity, and drops those that are only a matter of time.
func (e *exam) weigh(symptoms []*symptom) []*symptom {
	failing := map[*subject]bool{}
	for _, sym := range symptoms {
		failing[sym.subject] = failing[sym.subject] || sym.severity == check.Error && !sym.outdated
	}
	return slices.DeleteFunc(symptoms, func(sym *symptom) bool {
		s, waited := sym.subject, e.Now.Sub(sym.since)
		stalled := s != nil && s.progress.stalled != nil
		overdue := stalled || e.Overdue && s != nil && s.progress.unfinished != ""
		if sym.severity == 0 {
			switch {
			case sym.cause == rolloutStalled && failing[s]:
				return true
			case overdue && !failing[s], sym.patience.error > 0 && waited >= sym.patience.error:
				sym.severity = check.Error
			case sym.patience.warning > 0 && waited >= sym.patience.warning:
				sym.severity = check.Warning
			default:
				return true
			}
			sym.waited = waited
		}
		if stalled && sym.severity == check.Error {
			sym.evidence, sym.giveUpAfter, sym.seen = append(sym.evidence, *s.progress.stalled), atOnce, none
		}
		return false
	})
}

func (e *exam) conclude(symptoms []*symptom) *Diagnosis {
	d := &Diagnosis{Workloads: len(e.subjects)}
	reported := map[*subject]bool{}
	for _, sym := range symptoms {
		d.Findings, reported[sym.subject] = append(d.Findings, e.finding(sym)), true
		d.WaitingIsFutile = d.WaitingIsFutile || e.waitingIsFutile(sym)
		for _, s := range sym.victims {
			reported[s] = true
		}
	}
	check.Sort(d.Findings)
	slices.SortStableFunc(d.Findings, func(a, b check.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	d.Findings = append(d.Findings, e.gaps...)
	images := map[string]bool{}
	for _, s := range e.subjects {
		if template := workload.TemplateOf(s.Object); template != nil {
			for _, c := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
				images[c.Image] = true
			}
		}
		if s.progress.unfinished != "" {
			d.Unfinished = append(d.Unfinished, s.Ref())
			if !reported[s] && !s.progress.working {
				d.Starting = append(d.Starting, s.Ref())
			}
		}
	}
	for _, deployer := range e.deployers {
		if deployer.state == working && !e.Overdue {
			d.Unfinished, d.Starting = append(d.Unfinished, deployer.ref), append(d.Starting, deployer.ref)
		}
	}
	d.Images = len(images)
	return d
}

func (e *exam) waitingIsFutile(sym *symptom) bool {
	if sym.severity != check.Error || sym.giveUpAfter == 0 {
		return false
	}
	// Retries come minutes apart, so an old failure proves nothing about the next.
	if !sym.seen.IsZero() && e.Now.Sub(sym.seen) > 30*time.Second {
		return false
	}
	// A rollout that is under way may be the mend.
	if s := sym.subject; s != nil && (s.progress.unobserved || sym.outdated && !s.keepsBrokenPods() && s.progress.stalled == nil) {
		return false
	}
	return sym.giveUpAfter == atOnce || e.Now.Sub(sym.since) >= sym.giveUpAfter
}

// gap records, once for each cause, what the answer lacks.
func (e *exam) gap(lacks string, status check.Status, unknown *cluster.Unknown) {
	// A snapshot holds no status, so the usual remedy does not apply.
	own := cluster.Unknown{Cause: unknown.Cause, Remedy: unknown.Remedy}
	if refusal(unknown) {
		own.Remedy = "ask for that right: deploy/why-reader.yaml names the roles"
	}
	e.addGap(check.Finding{
		Rule: string(partialAnswer), Severity: check.Unverified, Predicts: status,
		Message: "the answer lacks " + lacks, Unknown: &own, Help: own.Remedy,
	})
}

func (e *exam) addGap(f check.Finding) {
	if !slices.ContainsFunc(e.gaps, func(known check.Finding) bool { return known.Unknown.Cause == f.Unknown.Cause }) {
		e.gaps = append(e.gaps, f)
	}
}

// list reads a kind, and records it if the answer is partial for lack of it.
func list[T object.Value](e *exam, namespace string, status check.Status) ([]T, *cluster.Unknown) {
	listing := cluster.List[T](e.view, namespace)
	if listing.Unknown != nil {
		e.gap(object.KindOf[T]().Kind+"s", status, listing.Unknown)
	}
	return listing.Items, listing.Unknown
}

// listInScope lists a kind in all of the exam's namespaces.
func listInScope[T object.Value](e *exam, kind object.Kind) cluster.Listing[T] {
	var all cluster.Listing[T]
	for _, namespace := range e.namespaces {
		listing := cluster.ListKind[T](e.view, kind, namespace)
		all.Items, all.Unknown = append(all.Items, listing.Items...), cmp.Or(all.Unknown, listing.Unknown)
	}
	return all
}
