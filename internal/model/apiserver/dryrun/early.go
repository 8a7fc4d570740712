package dryrun

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// The reasons why a dry run proves nothing.
var (
	NeedsCluster = &cluster.Unknown{Cause: "a dry run needs a live cluster", Remedy: "add --cluster", WholeRun: true}
	TooEarly     = &cluster.Unknown{Cause: "a dry run cannot see what the deploy itself creates or changes", Remedy: "run it again once that is applied"}
)

// MendedByDeploy reports whether admission refused a dry run by an object that the deploy writes.
func MendedByDeploy(view *cluster.View, namespace string, refusal *metav1.Status) bool {
	named := func(kind object.Kind, namespace string) bool {
		return slices.ContainsFunc(view.AllPlanned(kind, namespace), func(other *object.Object) bool { return strings.Contains(refusal.Message, other.Name()) })
	}
	changed := func(kind object.Kind, namespace, name string) bool {
		return slices.ContainsFunc(view.AllPlanned(kind, namespace), func(o *object.Object) bool {
			change := view.Change(o)
			return (name == "" || o.Name() == name) && (!change.Merged() || change.Differs("spec") || change.Differs("metadata.labels"))
		})
	}
	says := func(words string) bool { return strings.Contains(refusal.Message, words) }
	if says("ValidatingAdmissionPolicy") {
		policies, bindings := object.KindOf[*admissionv1.ValidatingAdmissionPolicy](), object.KindOf[*admissionv1.ValidatingAdmissionPolicyBinding]()
		return named(policies, "") && changed(policies, "", "") || named(bindings, "") && changed(bindings, "", "") ||
			changed(object.KindOf[*corev1.LimitRange](), namespace, "")
	}
	if refusal.Reason != metav1.StatusReasonForbidden {
		return false
	}
	return says("serviceaccount") && named(object.KindOf[*corev1.ServiceAccount](), namespace) ||
		says("PriorityClass") && named(object.KindOf[*schedulingv1.PriorityClass](), "") ||
		says("RuntimeClass") && named(object.KindOf[*nodev1.RuntimeClass](), "") ||
		says("quota") && named(object.KindOf[*corev1.ResourceQuota](), namespace) ||
		(says("usage per") || says("must specify") || says("ratio per")) && len(view.AllPlanned(object.KindOf[*corev1.LimitRange](), namespace)) > 0 ||
		says("PodSecurity") && changed(object.KindOf[*corev1.Namespace](), "", namespace) ||
		says("can be resized") && len(view.AllPlanned(object.KindOf[*storagev1.StorageClass](), "")) > 0
}
