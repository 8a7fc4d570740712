package change

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	psa "k8s.io/pod-security-admission/api"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func breaksRunningWorkload(asked []*check.Rule) *check.Rule {
	return &check.Rule{
		Name:  "breaks-running-workload",
		Stage: check.StageChange,
		Topic: "workloads that run already",
		Predicts: []check.Status{
			check.CreateContainerConfigError, check.FailedMount, check.FailedCreate, check.FailedScheduling, check.ImagePullBackOff,
			check.CrashLoopBackOff, check.RolloutStuck, check.Unreachable,
		},
		Summary: "The deploy takes away something that another, running workload needs for its next pod.",
		Doc: "This looks at the Deployments, StatefulSets, DaemonSets and CronJobs that are in the cluster and not in the deploy. " +
			"It reports those that work now and would fail after the deploy. The cause may be a key that a ConfigMap or Secret loses, " +
			"an object that Helm, Flux or Argo CD deletes, " +
			"and a new or changed quota, LimitRange, Pod Security level or NetworkPolicy.\n\n" +
			"It is a warning, since the pods that run go on running. They fail when they are next replaced, which may be weeks later. " +
			"If another step of your pipeline updates that workload, check both together.",
		Check: func(pass *check.Pass) {
			if pass.Cluster.Target.ShowsDeployed() {
				checkBystanders(pass, asked)
			}
		},
	}
}

func checkBystanders(pass *check.Pass, asked []*check.Rule) {
	causes := map[string][]cause{}
	for _, o := range pass.Scope.Objects {
		if c, namespace, found := causeIn(pass.Cluster, o); found {
			causes[namespace] = append(causes[namespace], c)
		}
	}
	namespaces := slices.Sorted(maps.Keys(causes))
	if pass.Cluster.Unit().Prunes {
		namespaces = slices.Compact(slices.Sorted(slices.Values(append(namespaces, pass.Namespaces()...))))
	}
	var running []*object.Object
	for _, namespace := range namespaces {
		found, unknown := bystanders(pass.Cluster, namespace)
		running = append(running, found...)
		if unknown != nil && len(causes[namespace]) > 0 {
			pass.Report(check.Finding{Object: causes[namespace][0].object, Message: "the workloads that run beside it were not checked", Unknown: unknown})
		}
	}
	for _, f := range newFailures(pass.Facts, asked, running) {
		if finding, ours := blame(pass.Facts, &f, causes[f.Object.Namespace()]); ours {
			pass.Report(finding)
		}
	}
}

// cause is a change that can break a workload which it does not touch.
type cause struct {
	object *object.Object
	field  object.Path
}

func causeIn(view *cluster.View, o *object.Object) (_ cause, namespace string, found bool) {
	if o.JSON == nil {
		return cause{}, "", false
	}
	switch value := o.Value.(type) {
	case *corev1.ConfigMap, *corev1.Secret:
		before := view.Change(o).Before
		kept := object.KeysOf(value)
		lost := before != nil && slices.ContainsFunc(object.KeysOf(before.Value), func(key string) bool { return !slices.Contains(kept, key) })
		return cause{o, "data"}, o.Namespace(), lost
	case *corev1.ResourceQuota, *corev1.LimitRange, *networkingv1.NetworkPolicy:
		change := view.Change(o)
		return cause{o, "spec"}, o.Namespace(), change.Action != apply.Update || change.Differs("spec")
	case *corev1.Namespace:
		before := view.Change(o).Before
		differs := func(label string) bool { return before.Value.GetLabels()[label] != value.Labels[label] }
		field := object.Path("metadata.labels").Key(psa.EnforceLevelLabel)
		return cause{o, field}, value.Name, before != nil && (differs(psa.EnforceLevelLabel) || differs(psa.EnforceVersionLabel))
	}
	return cause{}, "", false
}

var reducedWorkloads = &cluster.Unknown{
	Cause: "the snapshot is too old to show what running workloads need", Remedy: "take the snapshot again with this kcheck",
}

// bystanders lists the live workloads of a namespace that no unit writes or deletes.
func bystanders(view *cluster.View, namespace string) (found []*object.Object, unknown *cluster.Unknown) {
	for _, kind := range []object.Kind{
		object.KindOf[*appsv1.Deployment](), object.KindOf[*appsv1.StatefulSet](), object.KindOf[*appsv1.DaemonSet](), object.KindOf[*batchv1.CronJob](),
	} {
		listed, unread := view.Bystanders(kind, namespace)
		unknown = cmp.Or(unknown, unread)
		for _, live := range listed {
			if live.Withheld != object.NothingWithheld && !live.Masked {
				unknown = cmp.Or(unknown, reducedWorkloads)
			} else {
				found = append(found, &object.Object{GVK: live.GVK, Value: live.Value, Validated: true})
			}
		}
	}
	return found, unknown
}

// newFailures asks the rules twice: with the deploy, and without it.
func newFailures(facts *check.Facts, asked []*check.Rule, running []*object.Object) []check.Finding {
	if len(running) == 0 {
		return nil
	}
	with := *facts.Scope
	with.Objects, with.Neighbours, with.Problems = running, slices.Clone(facts.Scope.Neighbours), nil
	with.PlaceholdersFilled, with.Running = true, true
	for _, o := range facts.Scope.Objects {
		with.Neighbours = append(with.Neighbours, o.AsWritten())
	}
	after := slices.DeleteFunc(facts.Ask(asked, &with), func(f check.Finding) bool { return f.Severity == check.Unverified || f.Object == nil })
	if len(after) == 0 {
		return nil
	}
	type problem struct {
		rule   string
		object *object.Object
		field  object.Path
	}
	already := map[problem]check.Severity{}
	for _, f := range facts.Ask(asked, &object.Scope{Objects: running, PlaceholdersFilled: true, Running: true}) {
		already[problem{f.Rule, f.Object, f.Field}] = f.Severity
	}
	return slices.DeleteFunc(after, func(f check.Finding) bool {
		// A workload that has no pods, or only a later rollout to fear, is not broken by this.
		return already[problem{f.Rule, f.Object, f.Field}] >= f.Severity || f.Doubts&check.NotYet != 0
	})
}

// blame moves a finding to the line of this unit that brings it about. Another unit's doing is that unit's finding.
func blame(facts *check.Facts, f *check.Finding, causes []cause) (check.Finding, bool) {
	finding := check.Finding{
		Doubts: check.NotYet, Predicts: f.Predicts, Fails: new(f.Ref()),
		Message: fmt.Sprintf("the next pod of %s, which runs now, would fail: %s", f.Ref(), f.Message),
		Help:    fmt.Sprintf("undo this part of the change, or update that %s in the same deploy", f.Object.GVK.Kind),
	}
	if f.Predicts == check.Unreachable {
		finding.Message, finding.Help = fmt.Sprintf("%s, which runs now, would be cut off: %s", f.Ref(), f.Message), f.Help
	}
	if f.Absent != nil {
		if unit := facts.Cluster.RemoverOf(*f.Absent); unit != nil {
			facts.AtUnit(&finding)
			// A tool that may leave the workload would leave what it needs too.
			return finding, unit.SameAs(facts.Cluster.Unit()) && unit.MayKeep == ""
		}
	}
	best := -1
	for _, c := range causes {
		said := f.Message + " " + f.Help
		score := mentions(said, c.object.GVK.Kind) + 2*mentions(said, c.object.Name()) + 2*mentions(said, `"`+c.object.Name()+`"`)
		if score > best && score > 0 {
			best, finding.Object, finding.Field = score, c.object, c.field
		}
	}
	return finding, best > 0
}

func mentions(text, word string) int {
	if strings.Contains(text, word) {
		return 1
	}
	return 0
}
