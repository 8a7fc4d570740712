package create

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
)

// surge reports a Deployment that fits, but has no room for the extra pod with
// which an update begins.
func (l *ledger) surge(e entry) {
	w := e.pods
	written, ok := w.Object.Value.(*appsv1.Deployment)
	if !ok || written.Spec.Paused || e.each.IsZero() || e.count == 0 || l.doubt != nil || !scheduler.SurgesFirst(w) {
		return
	}
	finding := e.finding
	finding.Doubts |= check.NotYet
	finding.Predicts, finding.Field = check.RolloutStuck, "spec.strategy"
	finding.Help = "set strategy.rollingUpdate.maxUnavailable to 1, so that an old pod goes first, or have the quota raised"
	switch peak := l.peak(e); {
	case peak.Cmp(l.hard) > 0:
		finding.Doubts = check.NoDoubt
		finding.Message = fmt.Sprintf("the update needs room for one more pod, which takes %s to %s, but %s", l.name, &peak, l.room(resource.Quantity{}))
		l.allowForEnding(&finding, peak)
	case !l.fits(l.used, e.each):
		finding.Message = fmt.Sprintf("the next update will need room for one more pod, with %s of %s, but %s", &e.each, l.name, l.room(l.used))
	default:
		return
	}
	l.report(e, finding)
}

// peak is the highest use during this deploy's update, and zero if it is none.
// One pod too many runs throughout: first one new pod beside the old ones, and
// last one old pod beside the new ones.
func (l *ledger) peak(e entry) resource.Quantity {
	live := cluster.Before[*appsv1.Deployment](l.pass.Cluster, e.pods.Namespace(), e.pods.Object.Name())
	if !live.Present() || !scheduler.Updates(l.pass.Cluster, e.pods) {
		return resource.Quantity{}
	}
	// Old pods that are not available are taken away at once.
	old := l.pods().of(e.pods)
	if len(old) == 0 || int(live.Value.Status.AvailableReplicas) < len(old) {
		return resource.Quantity{}
	}
	oldEach := l.sum(old[:1])
	last, first := plus(l.used, oldEach), plus(plus(l.used, l.sum(old[:min(len(old), e.count)])), e.each)
	first.Sub(e.total)
	if first.Cmp(last) > 0 {
		return first
	}
	return last
}
