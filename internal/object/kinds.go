package object

import (
	"reflect"
	"sync"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// KnownMinor is the Kubernetes 1.x release whose fields kcheck knows.
const KnownMinor = 37

// Kind describes a kind of object and where the API server serves it.
type Kind struct {
	schema.GroupVersionKind
	// Resource is the plural name in URLs and RBAC rules.
	Resource   string
	Namespaced bool
	// Type is the Go struct of a built-in kind, and nil for any other.
	Type reflect.Type
}

// New returns an empty value of a built-in kind.
func (k Kind) New() Value {
	value, _ := reflect.TypeAssert[Value](reflect.New(k.Type))
	return value
}

// Builtin finds a kind that kcheck decodes into a Go type.
func Builtin(gvk schema.GroupVersionKind) (Kind, bool) {
	kind, ok := builtins().byName[gvk]
	return kind, ok
}

// Builtins lists the kinds that kcheck decodes into Go types. The caller must
// not change the list.
func Builtins() []Kind { return builtins().all }

// KindOf gives the built-in kind of a pointer type such as *corev1.Secret.
func KindOf[T Value]() Kind { return builtins().byType[reflect.TypeFor[T]().Elem()] }

// Of wraps a value of a built-in kind that came from no manifest.
func Of(value Value) *Object {
	kind, ok := builtins().byType[reflect.TypeOf(value).Elem()]
	if !ok {
		return &Object{GVK: value.GetObjectKind().GroupVersionKind(), Value: value}
	}
	return &Object{GVK: kind.GroupVersionKind, Value: value}
}

type kindTable struct {
	all    []Kind
	byName map[schema.GroupVersionKind]Kind
	byType map[reflect.Type]Kind
}

func namespaced[T any](version schema.GroupVersion, resource string) Kind {
	goType := reflect.TypeFor[T]()
	return Kind{GroupVersionKind: version.WithKind(goType.Name()), Resource: resource, Namespaced: true, Type: goType}
}

func clusterWide[T any](version schema.GroupVersion, resource string) Kind {
	kind := namespaced[T](version, resource)
	kind.Namespaced = false
	return kind
}

// A table of our own, since client-go's scheme knows neither plurals nor
// scopes, and costs milliseconds at every start.
var builtins = sync.OnceValue(func() kindTable {
	core, apps, batch := corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion, batchv1.SchemeGroupVersion
	network, rbac, storage := networkingv1.SchemeGroupVersion, rbacv1.SchemeGroupVersion, storagev1.SchemeGroupVersion
	admission := admissionregistrationv1.SchemeGroupVersion
	table := kindTable{byName: map[schema.GroupVersionKind]Kind{}, byType: map[reflect.Type]Kind{}, all: []Kind{
		namespaced[corev1.ConfigMap](core, "configmaps"),
		namespaced[corev1.Endpoints](core, "endpoints"), //nolint:staticcheck // Deprecated, and still applied.
		namespaced[corev1.Event](core, "events"),
		namespaced[corev1.LimitRange](core, "limitranges"),
		clusterWide[corev1.Namespace](core, "namespaces"),
		clusterWide[corev1.Node](core, "nodes"),
		clusterWide[corev1.PersistentVolume](core, "persistentvolumes"),
		namespaced[corev1.PersistentVolumeClaim](core, "persistentvolumeclaims"),
		namespaced[corev1.Pod](core, "pods"),
		namespaced[corev1.PodTemplate](core, "podtemplates"),
		namespaced[corev1.ReplicationController](core, "replicationcontrollers"),
		namespaced[corev1.ResourceQuota](core, "resourcequotas"),
		namespaced[corev1.Secret](core, "secrets"),
		namespaced[corev1.Service](core, "services"),
		namespaced[corev1.ServiceAccount](core, "serviceaccounts"),
		namespaced[appsv1.DaemonSet](apps, "daemonsets"),
		namespaced[appsv1.Deployment](apps, "deployments"),
		namespaced[appsv1.ReplicaSet](apps, "replicasets"),
		namespaced[appsv1.StatefulSet](apps, "statefulsets"),
		namespaced[batchv1.CronJob](batch, "cronjobs"),
		namespaced[batchv1.Job](batch, "jobs"),
		namespaced[autoscalingv1.HorizontalPodAutoscaler](autoscalingv1.SchemeGroupVersion, "horizontalpodautoscalers"),
		namespaced[autoscalingv2.HorizontalPodAutoscaler](autoscalingv2.SchemeGroupVersion, "horizontalpodautoscalers"),
		namespaced[coordinationv1.Lease](coordinationv1.SchemeGroupVersion, "leases"),
		namespaced[discoveryv1.EndpointSlice](discoveryv1.SchemeGroupVersion, "endpointslices"),
		namespaced[networkingv1.Ingress](network, "ingresses"),
		clusterWide[networkingv1.IngressClass](network, "ingressclasses"),
		namespaced[networkingv1.NetworkPolicy](network, "networkpolicies"),
		clusterWide[nodev1.RuntimeClass](nodev1.SchemeGroupVersion, "runtimeclasses"),
		namespaced[policyv1.PodDisruptionBudget](policyv1.SchemeGroupVersion, "poddisruptionbudgets"),
		clusterWide[rbacv1.ClusterRole](rbac, "clusterroles"),
		clusterWide[rbacv1.ClusterRoleBinding](rbac, "clusterrolebindings"),
		namespaced[rbacv1.Role](rbac, "roles"),
		namespaced[rbacv1.RoleBinding](rbac, "rolebindings"),
		clusterWide[schedulingv1.PriorityClass](schedulingv1.SchemeGroupVersion, "priorityclasses"),
		clusterWide[storagev1.CSIDriver](storage, "csidrivers"),
		clusterWide[storagev1.StorageClass](storage, "storageclasses"),
		clusterWide[admissionregistrationv1.MutatingWebhookConfiguration](admission, "mutatingwebhookconfigurations"),
		clusterWide[admissionregistrationv1.ValidatingWebhookConfiguration](admission, "validatingwebhookconfigurations"),
		clusterWide[admissionregistrationv1.ValidatingAdmissionPolicy](admission, "validatingadmissionpolicies"),
		clusterWide[admissionregistrationv1.ValidatingAdmissionPolicyBinding](admission, "validatingadmissionpolicybindings"),
	}}
	for _, kind := range table.all {
		table.byName[kind.GroupVersionKind], table.byType[kind.Type] = kind, kind
	}
	return table
})
