package create

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// ledger keeps the account of one resource of one quota.
type ledger struct {
	pass       *check.Pass
	quota      *corev1.ResourceQuota
	name       corev1.ResourceName
	hard, used resource.Quantity
	pods       func() *livePods
	blamed     map[*object.Object]check.Severity
	// doubt is why the pods that the deploy replaces are not known.
	doubt *cluster.Unknown
	// ending is the part of the use that other pods give back by themselves.
	ending resource.Quantity
}

// entry is a demand's share of the ledger's resource.
type entry struct {
	*demand
	each, total, frees resource.Quantity
	change             change
}

// change orders the entries: what is there already is charged first, and is
// blameless as long as its pods stay.
type change int

const (
	stays change = iota
	isReplaced
	grows
)

func plus(a, b resource.Quantity) resource.Quantity {
	sum := a.DeepCopy()
	sum.Add(b)
	return sum
}

func (l *ledger) fits(used, more resource.Quantity) bool {
	sum := plus(used, more)
	return more.Sign() <= 0 || sum.Cmp(l.hard) <= 0
}

func (l *ledger) charge(demands []demand) {
	entries := l.entries(demands)
	if len(entries) == 0 {
		return
	}
	l.used = l.current(entries[0].demand)
	worst := l.used
	for _, e := range entries {
		worst = plus(plus(worst, e.total), e.each)
	}
	if worst.Cmp(l.hard) <= 0 {
		return // There is no need to read the pods.
	}
	l.release(entries)
	others := l.used.DeepCopy()
	for _, turn := range []change{stays, isReplaced, grows} {
		for _, e := range entries {
			if e.passing || e.change != turn {
				continue
			}
			if turn != stays && !l.fits(l.used, e.total) {
				l.report(e, l.exceeded(e))
				l.used = plus(l.used, e.frees)
			} else {
				l.used = plus(l.used, e.total)
			}
		}
	}
	for _, e := range entries {
		if e.passing && !l.fits(l.used, e.each) {
			finding := l.exceeded(e)
			if l.fits(others, e.each) {
				finding.Doubt(check.DependsOnOrder, "It fits only if it runs before the other pods of this deploy.")
			}
			l.report(e, finding)
		} else if e.pods != nil {
			l.surge(e)
		}
	}
}

func (l *ledger) entries(demands []demand) []entry {
	var entries []entry
	for i := range demands {
		d := &demands[i]
		e := entry{demand: d, each: d.each[l.name], frees: d.frees[l.name]}
		if d.pods == nil && !unscoped(l.quota) || d.pods != nil && !covers(l.pass.Cluster, l.quota, d.pods.Pod) {
			e.each, e.frees = resource.Quantity{}, resource.Quantity{}
		}
		e.total = e.each.DeepCopy()
		e.total.Mul(int64(d.count))
		// A workload that no longer uses the resource still frees it.
		if !e.total.IsZero() || !e.frees.IsZero() || d.pods != nil && d.pods.Before != nil && ofPods(l.name) {
			entries = append(entries, e)
		}
	}
	return entries
}

func ofPods(name corev1.ResourceName) bool {
	kind, _, dotted := strings.Cut(string(name), ".")
	return dotted && (kind == "requests" || kind == "limits") && name != corev1.ResourceRequestsStorage ||
		slices.Contains([]corev1.ResourceName{"pods", "count/pods", "cpu", "memory", "ephemeral-storage"}, name)
}

// current is the use before the deploy. A new quota has not counted it yet.
func (l *ledger) current(like *demand) resource.Quantity {
	if live := cluster.Before[*corev1.ResourceQuota](l.pass.Cluster, l.quota.Namespace, l.quota.Name); live.Present() {
		if used, counted := live.Value.Status.Used[l.name]; counted {
			return used.DeepCopy()
		}
	}
	if like.pods != nil {
		return l.sum(l.pods().all)
	}
	return l.counted(like.kind)
}

// counted is the use by the live objects of a kind, as far as they can be listed.
func (l *ledger) counted(kind object.Kind) (total resource.Quantity) {
	if kind.Kind == "Secret" || l.pass.Cluster.Target.Confidential {
		return total
	}
	view := l.pass.Cluster
	live := cluster.ListKind[object.Value](view.Unapplied(), kind, l.quota.Namespace).Items
	for _, value := range live {
		total.Add(objectUsage(view, kind, value)[l.name])
	}
	if kind.Kind == "ConfigMap" && len(live) == 0 {
		return count(1) // Even a new namespace has kube-root-ca.crt.
	}
	return total
}

func (l *ledger) sum(pods []*corev1.Pod) (total resource.Quantity) {
	for _, pod := range pods {
		if covers(l.pass.Cluster, l.quota, pod) {
			total.Add(podUsage(pod)[l.name])
		}
	}
	return total
}

// release takes what the deploy replaces out of the current use.
func (l *ledger) release(entries []entry) {
	released := map[*corev1.Pod]bool{}
	// A hook may have to run while the old release is whole.
	early := slices.ContainsFunc(entries, func(e entry) bool {
		return e.pods != nil && l.pass.Cluster.Unit().StepOf(e.pods.Object).BeforeUpgrade()
	})
	for _, w := range check.Departing.Of(l.pass.Facts) {
		if w.Namespace() == l.quota.Namespace && ofPods(l.name) && (!early || len(entries) > 1) {
			leaving := l.pods().of(w)
			l.used.Sub(l.sum(leaving))
			for _, pod := range leaving {
				released[pod] = true
			}
		}
	}
	for i := range entries {
		e := &entries[i]
		if w := e.pods; w != nil {
			own := l.pods().of(w)
			for _, pod := range own {
				released[pod] = true
			}
			if e.frees = l.sum(own); w.Before != nil || w.Custom {
				l.doubt = l.pods().unknown
			}
		}
		l.used.Sub(e.frees)
		if e.total.Cmp(e.frees) > 0 {
			e.change = grows
		} else if e.pods != nil && (l.pass.Scope.Running || scheduler.Updates(l.pass.Cluster, e.pods)) {
			e.change = isReplaced
		}
	}
	if l.used.Sign() < 0 {
		l.used = resource.Quantity{}
	}
	if ofPods(l.name) {
		l.ending = l.sum(slices.DeleteFunc(slices.Clone(l.pods().all), func(pod *corev1.Pod) bool {
			return released[pod] || workload.Alive(pod) && (!scheduler.Passing(pod) || len(pod.OwnerReferences) == 0)
		}))
	}
}

// allowForEnding lowers a finding if a controller that tries again gets through.
func (l *ledger) allowForEnding(finding *check.Finding, needed resource.Quantity) {
	if needed = needed.DeepCopy(); finding.Predicts != check.Rejected && l.ending.Sign() > 0 {
		if needed.Sub(l.ending); needed.Cmp(l.hard) <= 0 {
			finding.Doubt(check.DependsOnOrder, "It fits once running Jobs, and pods that are being deleted, have ended.")
		}
	}
}

func (l *ledger) room(used resource.Quantity) string {
	if used.IsZero() {
		return fmt.Sprintf("ResourceQuota %q allows %s", l.quota.Name, &l.hard)
	}
	return fmt.Sprintf("ResourceQuota %q allows %s, of which %s is taken", l.quota.Name, &l.hard, &used)
}

func (l *ledger) exceeded(e entry) check.Finding {
	finding := e.finding
	subject := "the " + e.noun + " needs"
	if e.count > 1 {
		subject = suggest.Count(e.count, e.noun) + " need"
	}
	finding.Message = fmt.Sprintf("%s %s of %s, but %s", subject, &e.total, l.name, l.room(l.used))
	finding.Help = fmt.Sprintf("ask for less, or have the quota raised to %s or more", new(plus(l.used, e.total)))
	if w := e.pods; w != nil {
		finding.Field = "spec.replicas"
		if list, name, ok := strings.Cut(string(l.name), "."); !l.fits(l.used, e.each) && !strings.HasSuffix(string(l.name), "pods") {
			if !ok {
				list, name = "requests", list
			}
			finding.Field = largestShare(w, list, corev1.ResourceName(name))
		}
	}
	l.allowForEnding(&finding, plus(l.used, e.total))
	if e.pods != nil && keepsOldPods(e.pods) {
		finding.Doubt(check.NotYet, "Its update strategy leaves some pods as they are, so this may show only when they are replaced.")
	}
	if l.doubt != nil && l.fits(resource.Quantity{}, e.total) && !l.doubt.WholeRun {
		finding.Unknown, finding.Help = l.doubt, ""
		finding.Message += ", perhaps by pods that this deploy replaces"
	}
	return finding
}

// keepsOldPods reports that a StatefulSet's update does not reach all of its pods.
func keepsOldPods(w *workload.Workload) bool {
	set, isSet := w.Object.Value.(*appsv1.StatefulSet)
	if !isSet || w.Before == nil {
		return false
	}
	if live, ok := w.Before.Value.(*appsv1.StatefulSet); !ok || w.Replicas > ptr.Deref(live.Spec.Replicas, 1) {
		return false
	}
	strategy := set.Spec.UpdateStrategy
	return strategy.Type == appsv1.OnDeleteStatefulSetStrategyType || strategy.RollingUpdate != nil && ptr.Deref(strategy.RollingUpdate.Partition, 0) > 0
}

// largestShare is where most of a pod's requests or limits of a resource stand.
func largestShare(w *workload.Workload, list string, name corev1.ResourceName) object.Path {
	share := func(resources corev1.ResourceRequirements) resource.Quantity {
		if list == "limits" {
			return resources.Limits[name]
		}
		return resources.Requests[name]
	}
	at, most := w.Path, share(ptr.Deref(w.Pod.Spec.Resources, corev1.ResourceRequirements{}))
	for _, c := range w.Containers {
		if own := share(c.Resources); own.Cmp(most) > 0 {
			at, most = c.Path, own
		}
	}
	return at.Child("resources").Child(list).Key(string(name))
}

// report keeps to one finding for each object, unless a graver one turns up.
func (l *ledger) report(e entry, finding check.Finding) {
	raced(l.pass.Facts, &finding, l.quota)
	if finding.Grade() > l.blamed[e.finding.Object] {
		l.blamed[e.finding.Object] = finding.Grade()
		l.pass.Report(finding)
	}
}
