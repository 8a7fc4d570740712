package expected

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Pruned stands in for the workloads and policies that a Helm upgrade deletes:
// each is the live object, changed so that it takes and forbids nothing.
func Pruned(view *cluster.View, scope *object.Scope) (emptied []*object.Object) {
	if scope.Release == nil {
		return nil
	}
	namespaces := map[string]bool{}
	for _, o := range scope.Objects {
		namespaces[o.Namespace()] = true
	}
	delete(namespaces, "")
	kinds := []object.Kind{
		object.KindOf[*appsv1.Deployment](), object.KindOf[*appsv1.StatefulSet](), object.KindOf[*appsv1.DaemonSet](),
		object.KindOf[*corev1.ResourceQuota](), object.KindOf[*corev1.LimitRange](),
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		for _, kind := range kinds {
			for _, live := range cluster.ListKind[object.Value](view.Unapplied(), kind, namespace).Items {
				if Deleted(view, scope, kind, live) {
					emptied = append(emptied, object.Of(empty(live)))
				}
			}
		}
	}
	return emptied
}

// Deleted reports that a live object is of the scope's Helm release, which no longer has it.
func Deleted(view *cluster.View, scope *object.Scope, kind object.Kind, live object.Value) bool {
	return OfRelease(scope, live) && live.GetAnnotations()["helm.sh/resource-policy"] != "keep" && view.WrittenAs(kind, live.GetNamespace(), live.GetName()) == nil
}

func empty(live object.Value) object.Value {
	emptied, _ := live.DeepCopyObject().(object.Value)
	switch value := emptied.(type) {
	case *appsv1.Deployment:
		value.Spec.Replicas = new(int32)
	case *appsv1.StatefulSet:
		value.Spec.Replicas = new(int32)
	case *appsv1.DaemonSet:
		// No label has this value.
		value.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "no node"}
	case *corev1.ResourceQuota:
		value.Spec.Hard = nil
	case *corev1.LimitRange:
		value.Spec.Limits = nil
	}
	return emptied
}
