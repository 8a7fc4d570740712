package scheduler

import (
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/devices"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// candidate is a workload of the deploy, as the scheduler sees its pods.
type candidate struct {
	*workload.Workload
	labels                 labels.Set
	requests               amounts
	ports                  []HostPort
	affinity, antiAffinity []term
	spreads                []spread
	placement              *placement.Placement
	// choice counts the eligible nodes.
	choice int
	// wanted is how many of its pods must run at once.
	wanted int
	// old are its pods that run now. They stay if settled, and go otherwise.
	old     []*corev1.Pod
	settled bool

	// placed are the nodes that the plan gave it. They are a guess unless forced.
	placed []*corev1.Node
	forced bool
}

func newSubject(view *cluster.View, w *workload.Workload) *candidate {
	// No cluster holds more pods, and the simulation has to end.
	const mostReplicas = 200_000
	s := &candidate{
		Workload: w, labels: PodLabels(w), ports: HostPorts(w.Pod),
		placement: placement.Of(view, w.Pod), wanted: min(int(w.Replicas), mostReplicas),
	}
	s.requests = slices.DeleteFunc(requestsOf(w.Pod), func(request amount) bool { return uncounted(view, w.Pod, request.name) })
	s.choice = s.placement.Eligible.Len()
	// A Job's pods can take turns.
	if Passing(w.Pod) {
		s.wanted = 1
	}
	// The kubelet checks resources and ports too, but none of these.
	if w.Pod.Spec.NodeName == "" {
		s.affinity = compileTerms(AffinityTerms(w.Pod), w.Namespace(), s.labels)
		s.antiAffinity = compileTerms(AntiAffinityTerms(w.Pod), w.Namespace(), s.labels)
		s.spreads = compileSpreads(w.Pod, s.labels)
	}
	return s
}

// uncounted reports an extended resource that the node need not list.
func uncounted(view *cluster.View, pod *corev1.Pod, name corev1.ResourceName) bool {
	if !extended(name) {
		return false
	}
	if node := nodeset.Of(view).Node(pod.Spec.NodeName); node != nil {
		// The kubelet leaves to the scheduler what it knows nothing of.
		_, listed := node.Status.Allocatable[name]
		return !listed
	}
	supplied, _ := devices.Supplies(view, name)
	return supplied
}

// PodLabels are the template's labels and those that the controller adds to
// every pod. A revision's hash is made up, and differs between workloads.
func PodLabels(w *workload.Workload) labels.Set {
	revision := "new" + strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(w.Object.Name()))), 36)
	var added labels.Set
	switch w.Object.Value.(type) {
	case *appsv1.Deployment:
		added = labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: revision}
	case *appsv1.StatefulSet, *appsv1.DaemonSet:
		added = labels.Set{appsv1.ControllerRevisionHashLabelKey: revision}
	case *batchv1.Job, *batchv1.CronJob:
		added = labels.Set{
			batchv1.JobNameLabel: w.Object.Name(), "job-name": w.Object.Name(),
			batchv1.ControllerUidLabel: revision, "controller-uid": revision,
		}
	default:
		return w.Pod.Labels
	}
	return labels.Merge(added, w.Pod.Labels)
}

func (s *candidate) holder() Holder { return Holder{Ref: s.Object.Ref()} }

func (s *candidate) matchedBy(view *cluster.View, t term, ifUnknown bool) bool {
	return t.selector.Matches(s.labels) && t.covers(view, s.Namespace(), ifUnknown)
}

// OnePerNode reports whether two of the workload's pods can never share a node.
func OnePerNode(view *cluster.View, w *workload.Workload) bool {
	return w.IsDaemonSet() || len(HostPorts(w.Pod)) > 0 || selectsItself(view, w, AntiAffinityTerms(w.Pod))
}

// Together reports whether the workload's pods must share a node.
func Together(view *cluster.View, w *workload.Workload) bool {
	return w.Pod.Spec.NodeName != "" || selectsItself(view, w, AffinityTerms(w.Pod))
}

func selectsItself(view *cluster.View, w *workload.Workload, written []corev1.PodAffinityTerm) bool {
	if len(written) == 0 {
		return false
	}
	s := candidate{Workload: w, labels: PodLabels(w)}
	return slices.ContainsFunc(compileTerms(written, w.Namespace(), s.labels), func(t term) bool {
		return t.key == corev1.LabelHostname && !t.perRevision && s.matchedBy(view, t, false)
	})
}

// Starts reports whether applying the workload asks for pods, now or on schedule.
func Starts(w *workload.Workload) bool {
	switch value := w.Object.Value.(type) {
	case *corev1.Pod:
		// A pod is scheduled once.
		if w.Before != nil {
			before, ok := w.Before.Value.(*corev1.Pod)
			return !ok || before.Spec.NodeName == ""
		}
	case *batchv1.Job:
		if ptr.Deref(value.Spec.Suspend, false) {
			return false
		}
	case *batchv1.CronJob:
		if ptr.Deref(value.Spec.Suspend, false) || ptr.Deref(value.Spec.JobTemplate.Spec.Suspend, false) {
			return false
		}
	case *appsv1.Deployment:
		if value.Spec.Paused {
			return false
		}
	}
	return w.Replicas > 0
}

// SurgesFirst reports whether an update keeps every old pod until a new one is ready.
func SurgesFirst(w *workload.Workload) bool {
	switch value := w.Object.Value.(type) {
	case *appsv1.Deployment:
		if value.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
			return false
		}
		update, quarter := ptr.Deref(value.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}), intstr.FromString("25%")
		surge, surgeErr := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(update.MaxSurge, quarter), int(w.Replicas), true)
		unavailable, err := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(update.MaxUnavailable, quarter), int(w.Replicas), false)
		return surgeErr == nil && err == nil && surge > 0 && unavailable == 0
	case *appsv1.DaemonSet:
		strategy := value.Spec.UpdateStrategy
		if strategy.Type == appsv1.OnDeleteDaemonSetStrategyType || strategy.RollingUpdate == nil {
			return false
		}
		surge, err := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxSurge, 1, true)
		return err == nil && surge > 0
	}
	return false
}

// Updates reports whether the cluster has the workload with another template,
// so that applying it starts a rollout. A field that the manifest merely lacks
// is no proof of that, since the API server fills in defaults.
func Updates(view *cluster.View, w *workload.Workload) bool {
	if w.Before == nil {
		return false
	}
	before := workload.TemplateOf(w.Before)
	if before == nil {
		return false
	}
	if change := view.Change(w.Object); change.Merged() && !change.ReducedBefore() {
		return change.Differs(object.Path(strings.TrimSuffix(string(w.Path), ".spec"))) && !mayRollBack(view, w)
	}
	template := w.Template
	if view.Target.Origin == cluster.Snapshot {
		template = withoutFreeText(template)
	}
	written, writtenErr := runtime.DefaultUnstructuredConverter.ToUnstructured(template)
	stored, storedErr := runtime.DefaultUnstructuredConverter.ToUnstructured(before)
	return writtenErr == nil && storedErr == nil && !equality.Semantic.DeepDerivative(written, stored) && !mayRollBack(view, w)
}

// mayRollBack reports that the live workload is in the middle of an update, and
// that the manifest may be the one from before it, whose pods still run.
func mayRollBack(view *cluster.View, w *workload.Workload) bool {
	midway := false
	switch live := w.Before.Value.(type) {
	case *appsv1.Deployment:
		midway = live.Status.UpdatedReplicas < live.Status.Replicas
	case *appsv1.DaemonSet:
		midway = live.Status.UpdatedNumberScheduled < live.Status.CurrentNumberScheduled
	}
	if !midway {
		return false
	}
	pods := cluster.List[*corev1.Pod](view.Unapplied(), w.Namespace())
	return pods.Unknown != nil || slices.ContainsFunc(pods.Items, func(pod *corev1.Pod) bool {
		return Owns(w, pod) && workload.Alive(pod) && pod.Spec.NodeName != "" && w.HasImagesOf(&pod.Spec)
	})
}

// withoutFreeText leaves what a snapshot keeps of a template.
func withoutFreeText(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	kept := template.DeepCopy()
	kept.Annotations, kept.Spec.Volumes = nil, nil
	for _, containers := range [][]corev1.Container{kept.Spec.InitContainers, kept.Spec.Containers} {
		for i, c := range containers {
			containers[i] = corev1.Container{Name: c.Name, Image: c.Image, Ports: c.Ports, Resources: c.Resources}
		}
	}
	return kept
}

// unchanged reports whether the workload's running pods may stay as they are.
func unchanged(view *cluster.View, w *workload.Workload) bool {
	if w.Before == nil {
		return false
	}
	before, written := workload.TemplateOf(w.Before), &w.Template.Spec
	return before != nil && len(before.Spec.Tolerations) == len(written.Tolerations) &&
		equality.Semantic.DeepEqual(before.Spec.Affinity, written.Affinity) && !Updates(view, w)
}

// priority is the highest that the pod may have, and the lowest possible if it
// never preempts.
func (s *candidate) priority(view *cluster.View) int32 {
	const system = 2_000_000_000
	spec := &s.Pod.Spec
	critical := strings.HasPrefix(spec.PriorityClassName, "system-")
	// A kubelet makes room only for a critical pod.
	if spec.NodeName != "" && !critical || ptr.Deref(spec.PreemptionPolicy, "") == corev1.PreemptNever {
		return math.MinInt32
	}
	if spec.Priority != nil {
		return *spec.Priority
	}
	if critical {
		return system
	}
	classes := cluster.List[*schedulingv1.PriorityClass](view, "")
	for _, class := range classes.Items {
		if class.Name == spec.PriorityClassName || spec.PriorityClassName == "" && class.GlobalDefault {
			if ptr.Deref(class.PreemptionPolicy, "") == corev1.PreemptNever {
				return math.MinInt32
			}
			return class.Value
		}
	}
	if spec.PriorityClassName != "" && classes.Unknown != nil {
		return system
	}
	return 0
}
