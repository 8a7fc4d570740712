package create

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/labelindex"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// demand is what one part of the deploy asks of its namespace's quotas.
type demand struct {
	// finding says where to report it.
	finding check.Finding
	// noun is what it makes, count times, each taking as much as each.
	noun  string
	count int
	each  usage
	// kind is that of what it makes, unless that is pods.
	kind object.Kind
	// frees is what the live object that it replaces takes now.
	frees usage
	// pods is set if it makes pods, which have scopes and replace live pods.
	pods *workload.Workload
	// passing means that its pods finish, and so can wait for one another.
	passing bool
}

// demands lists what the checked objects of one namespace ask for.
func demands(facts *check.Facts, objects []*object.Object, workloads map[*object.Object]*workload.Workload) []demand {
	var all []demand
	for _, o := range objects {
		kind, builtin := object.Builtin(o.GVK)
		// Of an object that it has already, the API server says this itself.
		if builtin && kind.Kind != "Pod" && kind.Kind != "ResourceQuota" && !o.Validated {
			all = append(all, objectDemand(facts, kind, o))
		}
		w := workloads[o]
		if w == nil || w.ImagesOnly {
			continue
		}
		if kind.Kind == "Deployment" && w.Before == nil {
			all = append(all, demand{
				finding: check.Finding{Object: o}, noun: "ReplicaSet", count: 1,
				kind: object.KindOf[*appsv1.ReplicaSet](), each: usage{"count/replicasets.apps": count(1)},
			})
		}
		for _, template := range w.ClaimTemplates {
			all = append(all, demand{
				finding: check.Finding{Object: o, Field: template.Path.Child("spec.resources.requests").Key("storage"), Predicts: claimStatus(template)},
				noun:    "claim", count: newClaims(facts, w, template), each: claimUsage(facts.Cluster, template.Claim),
				kind: object.KindOf[*corev1.PersistentVolumeClaim](),
			})
		}
		pods := demand{finding: onPods(w, check.Finding{}), noun: "pod", count: int(w.Replicas), each: podUsage(w.Pod), pods: w}
		switch {
		case w.IsDaemonSet() && facts.Cluster.Nodes().Unknown == nil:
			pods.count = placement.Of(facts.Cluster, w.Pod).Likely().Len()
		case w.IsPod() && facts.Cluster.Unit().StepOf(o).Hook():
			pods.passing = true
		case kind.Kind == "Job" && w.Before != nil && !w.Recreated:
			continue // It has had its pods.
		case o.GVK.Kind == "ScaledJob" || !w.IsPod() && w.Pod.Spec.RestartPolicy != corev1.RestartPolicyAlways:
			pods.count, pods.passing = min(pods.count, 1), true
		}
		all = append(all, pods)
	}
	return all
}

func objectDemand(facts *check.Facts, kind object.Kind, o *object.Object) demand {
	d := demand{
		finding: check.Finding{Object: o, Predicts: check.Rejected}, noun: kind.Kind, kind: kind, count: 1, each: objectUsage(facts.Cluster, kind, o.Value),
	}
	if kind.Kind == "PersistentVolumeClaim" {
		d.noun, d.finding.Field = "claim", "spec.resources.requests[storage]"
	}
	// One that cannot be read may be counted already.
	if live, unknown := facts.Cluster.Before(kind, o.Namespace(), o.Value.GetName()); live != nil {
		d.frees = objectUsage(facts.Cluster, kind, live.Value)
	} else if unknown != nil && !unknown.WholeRun {
		d.count = 0
	}
	return d
}

// defaultClass is empty unless exactly one class is the default.
func defaultClass(view *cluster.View) string {
	defaults := slices.DeleteFunc(slices.Clone(cluster.List[*storagev1.StorageClass](view, "").Items), func(class *storagev1.StorageClass) bool {
		return !binding.IsDefault(class)
	})
	if len(defaults) != 1 {
		return ""
	}
	return defaults[0].Name
}

// livePods are a namespace's pods that count against quotas now.
type livePods struct {
	all     []*corev1.Pod
	index   labelindex.Items[*corev1.Pod]
	unknown *cluster.Unknown
}

func readPods(view *cluster.View, namespace string) *livePods {
	listing := cluster.List[*corev1.Pod](view.Unapplied(), namespace)
	pods := &livePods{unknown: listing.Unknown, all: slices.DeleteFunc(slices.Clone(listing.Items), workload.Finished)}
	for _, pod := range pods.all {
		pods.index.Add(pod.Labels, pod)
	}
	return pods
}

// of gives the pods that a workload has now, or adopts.
func (p *livePods) of(w *workload.Workload) []*corev1.Pod {
	selector := &metav1.LabelSelector{MatchLabels: w.Template.Labels}
	if w.Before != nil {
		switch live := w.Before.Value.(type) {
		case *appsv1.Deployment:
			selector = live.Spec.Selector
		case *appsv1.StatefulSet:
			selector = live.Spec.Selector
		case *appsv1.DaemonSet:
			selector = live.Spec.Selector
		case *appsv1.ReplicaSet:
			selector = live.Spec.Selector
		case *corev1.ReplicationController:
			selector = &metav1.LabelSelector{MatchLabels: live.Spec.Selector}
		}
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil || selector == nil || parsed.Empty() {
		return nil
	}
	pods := slices.Collect(p.index.Matching(parsed))
	if w.Before == nil && !w.Custom {
		return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !scheduler.Owns(w, pod) })
	}
	return pods
}
