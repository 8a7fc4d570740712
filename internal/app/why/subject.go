package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// subject is a workload with all that it controls. For an operator's resource,
// or one that cannot be read, the object holds only its kind and name.
type subject struct {
	*object.Object
	pods []*corev1.Pod
	sets []*appsv1.ReplicaSet
	// job is the subject itself, or a CronJob's latest telling run.
	job *batchv1.Job
	// partial means that only some of its pods are of interest.
	partial  bool
	progress progress
	// darkens names the Services that select it and have no ready pod.
	darkens []string
}

// gather sorts the pods and controllers under their topmost owners.
func (e *exam) gather() error {
	kinds := []object.Kind{
		object.KindOf[*appsv1.Deployment](), object.KindOf[*appsv1.StatefulSet](), object.KindOf[*appsv1.DaemonSet](),
		object.KindOf[*batchv1.CronJob](), object.KindOf[*corev1.ReplicationController](),
		object.KindOf[*appsv1.ReplicaSet](), object.KindOf[*batchv1.Job](), object.KindOf[*corev1.Pod](),
	}
	listings := parallel.Map(kinds, len(kinds), func(kind object.Kind) cluster.Listing[object.Value] {
		return listInScope[object.Value](e, kind)
	})
	if !slices.ContainsFunc(listings, func(l cluster.Listing[object.Value]) bool { return l.Unknown == nil || len(l.Items) > 0 }) {
		return fmt.Errorf("cannot read any workload: %w", listings[len(listings)-1].Unknown)
	}
	// Owners come before what they own, in the order of the kinds.
	top := map[object.Ref]*subject{}
	for i, listing := range listings {
		if listing.Unknown != nil {
			e.gap(kinds[i].Kind+"s", check.Unhealthy, listing.Unknown)
			e.podsUnknown = e.podsUnknown || kinds[i].Kind == "Pod"
		}
		for _, value := range listing.Items {
			e.file(top, object.Of(value))
		}
	}
	for _, s := range e.all {
		s.dropPastRuns()
	}
	return e.choose()
}

func (e *exam) file(top map[object.Ref]*subject, o *object.Object) {
	s := e.ownerOf(top, o)
	// What the query names stands for itself, unless its owner has the same name.
	if s == nil || e.query.names(o.GVK.Kind, o.Name()) && !e.query.names(s.GVK.Kind, s.Name()) {
		s = &subject{Object: o}
		e.all = append(e.all, s)
	}
	switch value := o.Value.(type) {
	case *corev1.Pod:
		s.pods = append(s.pods, value)
		return
	case *appsv1.ReplicaSet:
		s.sets = append(s.sets, value)
	case *batchv1.Job:
		if s.job == nil || tellsMore(value, s.job) {
			s.job = value
		}
	}
	top[o.Ref()] = s
}

func (e *exam) ownerOf(top map[object.Ref]*subject, o *object.Object) *subject {
	owner := metav1.GetControllerOfNoCopy(o.Value)
	if owner == nil || owner.Kind == kindNode {
		return nil
	}
	ref := object.Ref{Kind: owner.Kind, Namespace: o.Namespace(), Name: owner.Name}
	if s := top[ref]; s != nil || o.GVK.Kind != "Pod" {
		return s
	}
	// Where ReplicaSets cannot be read, their names still lead to the Deployment.
	if name, ok := strings.CutSuffix(owner.Name, "-"+o.Value.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]); ok && owner.Kind == "ReplicaSet" {
		if s := top[object.Ref{Kind: "Deployment", Namespace: ref.Namespace, Name: name}]; s != nil {
			return s
		}
	}
	named := &unstructured.Unstructured{}
	named.SetAPIVersion(owner.APIVersion)
	named.SetKind(owner.Kind)
	named.SetNamespace(ref.Namespace)
	named.SetName(ref.Name)
	top[ref] = &subject{Object: object.Of(named)}
	e.all = append(e.all, top[ref])
	return top[ref]
}

// tellsMore prefers the later of a CronJob's runs, unless it has only just begun
// and the earlier one is over.
func tellsMore(job, other *batchv1.Job) bool {
	later, earlier := job, other
	if job.CreationTimestamp.Before(&other.CreationTimestamp) {
		later, earlier = other, job
	}
	untried := workload.JobEnd(later) == nil && later.Status.Failed == 0 && later.Status.Active > 0
	if end := workload.JobEnd(earlier); untried && end != nil && end.Type == batchv1.JobFailed {
		return job == earlier
	}
	return job == later
}

// dropPastRuns forgets the failures that a later success has made history.
func (s *subject) dropPastRuns() {
	if s.job == nil {
		return
	}
	end := workload.JobEnd(s.job)
	succeeded := end != nil && end.Type == batchv1.JobComplete
	// A CronJob may keep its failed runs for longer than the others.
	if cron, ok := s.Value.(*batchv1.CronJob); ok && end != nil && end.LastTransitionTime.Before(cron.Status.LastSuccessfulTime) {
		succeeded = true
	}
	s.pods = slices.DeleteFunc(s.pods, func(p *corev1.Pod) bool {
		return p.Status.Phase == corev1.PodFailed && (succeeded || controllerOf(p) != s.job.UID)
	})
	if succeeded {
		s.job = nil
	}
}

func controllerOf(p *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(p); owner != nil {
		return owner.UID
	}
	return ""
}

const revisionAnnotation = "deployment.kubernetes.io/revision"

func (s *subject) isCurrent(set *appsv1.ReplicaSet) bool {
	return set.Annotations[revisionAnnotation] == s.Value.GetAnnotations()[revisionAnnotation]
}

// outdated reports that the pod was made from an earlier template.
func (s *subject) outdated(p *corev1.Pod) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	switch value := s.Value.(type) {
	case *appsv1.Deployment:
		return slices.ContainsFunc(s.sets, func(set *appsv1.ReplicaSet) bool { return set.UID == controllerOf(p) && !s.isCurrent(set) })
	case *appsv1.StatefulSet:
		return int(partition(value)) == 0 && differ(p.Labels[appsv1.ControllerRevisionHashLabelKey], value.Status.UpdateRevision)
	case *appsv1.DaemonSet:
		return differ(p.Labels["pod-template-generation"], value.Annotations[appsv1.DeprecatedTemplateGeneration])
	}
	return false
}

func partition(set *appsv1.StatefulSet) int32 {
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil && update.Partition != nil {
		return *update.Partition
	}
	return 0
}

// keepsBrokenPods reports that a mended template does not reach a pod that is not ready.
func (s *subject) keepsBrokenPods() bool {
	switch value := s.Value.(type) {
	case *appsv1.StatefulSet:
		return cmp.Or(value.Spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement) == appsv1.OrderedReadyPodManagement ||
			value.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	case *appsv1.DaemonSet:
		return value.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
	}
	return false
}

// servedBy reports that the Service selects the subject's pods, or would if there were any.
func (s *subject) servedBy(service *corev1.Service) bool {
	if service.Namespace != s.Namespace() || len(service.Spec.Selector) == 0 {
		return false
	}
	selector := labels.ValidatedSetSelector(service.Spec.Selector)
	if template := workload.TemplateOf(s.Object); template != nil && selector.Matches(labels.Set(template.Labels)) {
		return true
	}
	return slices.ContainsFunc(s.pods, func(p *corev1.Pod) bool { return selector.Matches(labels.Set(p.Labels)) })
}
