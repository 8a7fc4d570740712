package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func workloadKinds() []object.Kind {
	return []object.Kind{
		object.KindOf[*appsv1.Deployment](), object.KindOf[*appsv1.StatefulSet](), object.KindOf[*appsv1.DaemonSet](),
		object.KindOf[*batchv1.CronJob](), object.KindOf[*batchv1.Job](), object.KindOf[*appsv1.ReplicaSet](),
		object.KindOf[*corev1.ReplicationController](), object.KindOf[*corev1.Pod](),
	}
}

// Rules read these in every namespace, so one list of each saves many.
func neighbourKinds() []object.Kind {
	return []object.Kind{
		object.KindOf[*corev1.Namespace](), object.KindOf[*corev1.ServiceAccount](), object.KindOf[*corev1.LimitRange](),
		object.KindOf[*corev1.ResourceQuota](), object.KindOf[*corev1.PersistentVolumeClaim](),
	}
}

// deployed is the outermost built-in object behind some pods.
type deployed struct {
	object *object.Object
	// witness is the newest pod that was made from its present template, or nil.
	witness *corev1.Pod
}

type inventory struct {
	// deployed is sorted by namespace.
	deployed []*deployed
	unlisted []check.Finding
}

func survey(ctx context.Context, source cluster.Source, namespace string) inventory {
	var found inventory
	var all []*object.Object
	for _, kind := range workloadKinds() {
		listed, err := source.List(ctx, kind, namespace)
		if err != nil {
			unknown := cluster.AsUnknown(err)
			found.unlisted = append(found.unlisted, check.Finding{
				Rule: NotAudited.Name, Severity: check.Unverified, Predicts: check.Nothing,
				Message: kind.Kind + " objects were not audited", Help: unknown.Remedy, Unknown: unknown,
			})
		}
		all = append(all, listed...)
	}
	if namespace == "" && len(all) > 0 {
		for _, kind := range neighbourKinds() {
			_, _ = source.List(ctx, kind, "") // The source remembers it, and rules report what they cannot read.
		}
	}
	found.deployed = outermost(all)
	slices.SortFunc(found.deployed, func(a, b *deployed) int {
		return cmp.Or(cmp.Compare(a.object.Namespace(), b.object.Namespace()), cmp.Compare(a.object.Ref().String(), b.object.Ref().String()))
	})
	return found
}

func outermost(all []*object.Object) []*deployed {
	byUID, roots := map[types.UID]*object.Object{}, map[*object.Object]*deployed{}
	siblings := map[string]bool{}
	var found []*deployed
	for _, o := range all {
		byUID[o.Value.GetUID()] = o
		owner := metav1.GetControllerOfNoCopy(o.Value)
		if !makesPods(o) || owner != nil && builtin(owner) {
			continue
		}
		// The like pods of one operator's object are one workload.
		if pod, ok := o.Value.(*corev1.Pod); ok && owner != nil {
			key := fmt.Sprint(owner.UID, pullsOf(&pod.Spec))
			if siblings[key] {
				continue
			}
			siblings[key] = true
		}
		roots[o] = &deployed{object: o}
		found = append(found, roots[o])
	}
	for _, o := range all {
		if pod, ok := o.Value.(*corev1.Pod); ok {
			if d := roots[currentRoot(o, byUID)]; d != nil && (d.witness == nil || d.witness.CreationTimestamp.Before(&pod.CreationTimestamp)) {
				d.witness = pod
			}
		}
	}
	return found
}

// builtin is also true of a Node, which owns the mirrors of its static pods.
func builtin(owner *metav1.OwnerReference) bool {
	_, ok := object.Builtin(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
	return ok
}

// makesPods is false for what will never start a container again.
func makesPods(o *object.Object) bool {
	if o.Value.GetDeletionTimestamp() != nil {
		return false
	}
	switch value := o.Value.(type) {
	case *corev1.Pod:
		return !workload.Finished(value) && (value.Spec.RestartPolicy != corev1.RestartPolicyNever || metav1.GetControllerOfNoCopy(value) != nil)
	case *batchv1.Job:
		return workload.JobEnd(value) == nil
	case *batchv1.CronJob:
		return !ptr.Deref(value.Spec.Suspend, false)
	case *appsv1.ReplicaSet:
		return ptr.Deref(value.Spec.Replicas, 1) > 0
	case *corev1.ReplicationController:
		return ptr.Deref(value.Spec.Replicas, 1) > 0
	}
	return true
}

// currentRoot follows a pod's owners outward. It is nil if the pod stems from
// an earlier template.
func currentRoot(o *object.Object, byUID map[types.UID]*object.Object) *object.Object {
	const longestChain = 3
	for range longestChain {
		reference := metav1.GetControllerOfNoCopy(o.Value)
		if reference == nil || !builtin(reference) {
			return o
		}
		owner := byUID[reference.UID]
		if owner == nil || !current(o, owner) {
			return nil
		}
		o = owner
	}
	return nil
}

func current(made, owner *object.Object) bool {
	switch value := owner.Value.(type) {
	case *appsv1.StatefulSet:
		return value.Status.ObservedGeneration == value.Generation && made.Value.GetLabels()[appsv1.StatefulSetRevisionLabel] == value.Status.UpdateRevision
	case *appsv1.DaemonSet:
		return made.Value.GetLabels()["pod-template-generation"] == cmp.Or(value.Annotations[appsv1.DeprecatedTemplateGeneration],
			strconv.FormatInt(value.Generation, 10))
	case *appsv1.Deployment, *batchv1.CronJob:
		return slices.Equal(pullsOf(&workload.TemplateOf(made).Spec), pullsOf(&workload.TemplateOf(owner).Spec))
	case *batchv1.Job:
		return true
	}
	// A ReplicaSet's template is fixed only where a controller manages it.
	return metav1.GetControllerOfNoCopy(owner.Value) != nil || owner.Value.GetGeneration() <= 1
}

// pullsOf lists all that decides how a pod's images are pulled.
func pullsOf(spec *corev1.PodSpec) []string {
	pulls := []string{spec.ServiceAccountName}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		pulls = append(pulls, container.Image, string(container.ImagePullPolicy))
	}
	for _, secret := range spec.ImagePullSecrets {
		pulls = append(pulls, secret.Name)
	}
	return pulls
}
