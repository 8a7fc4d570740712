package object

import (
	"reflect"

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

// Row is all that kcheck knows of a kind. What snapshots hold and leave out, what
// the webhook watches, and the roles in deploy/ and in the chart follow from the rows.
type Row struct {
	Kind
	Reading Reading
	// Private lists the fields that no snapshot holds. "[]" stands for each item of a list.
	Private []Path
}

// Reading says who reads a kind from a cluster, and how.
type Reading uint8

// The ways of reading.
const (
	// Listed: the command may list it, and snapshots hold it.
	Listed Reading = 1 << iota
	// Watched: the webhook follows it, from when a rule first asks.
	Watched
	// Awaited: the webhook is not ready before it has read it.
	Awaited
	// Fetched: the webhook asks the API server, and remembers the answer briefly.
	Fetched
	// ByName: the webhook asks the API server for one at a time, and never lists them.
	ByName
	// Sensitive: the right to read it is granted apart from the others.
	Sensitive

	unread    Reading = 0
	watched           = Listed | Watched
	essential         = Listed | Watched | Awaited
)

// Is reports whether the kind is read in any of these ways.
func (r Row) Is(ways Reading) bool { return r.Reading&ways != 0 }

// The kinds that rules read untyped, since clusters serve them in several API versions, or not at all.
var (
	ResourceClaims         = untyped("resource.k8s.io", "ResourceClaim", "resourceclaims", true)
	ResourceClaimTemplates = untyped("resource.k8s.io", "ResourceClaimTemplate", "resourceclaimtemplates", true)
	DeviceClasses          = untyped("resource.k8s.io", "DeviceClass", "deviceclasses", false)
	KarpenterNodePools     = untyped("karpenter.sh", "NodePool", "nodepools", false)
	ImageStreams           = untyped("image.openshift.io", "ImageStream", "imagestreams", true)
	Definitions            = untyped("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", false)
	MutatingPolicies       = untyped(admissionregistrationv1.GroupName, "MutatingAdmissionPolicy", "mutatingadmissionpolicies", false)
	MutatingPolicyBindings = untyped(admissionregistrationv1.GroupName, "MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings", false)
)

// rows is a table of our own, since client-go's scheme knows neither plurals
// nor scopes, and costs milliseconds at every start.
func rows() []Row {
	core, apps, batch := corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion, batchv1.SchemeGroupVersion
	network, rbac, storage := networkingv1.SchemeGroupVersion, rbacv1.SchemeGroupVersion, storagev1.SchemeGroupVersion
	admission := admissionregistrationv1.SchemeGroupVersion
	row := func(kind Kind, reading Reading, private ...Path) Row { return Row{kind, reading, private} }
	return []Row{
		row(namespaced[corev1.ConfigMap](core, "configmaps"), Listed|ByName),
		row(namespaced[corev1.Endpoints](core, "endpoints"), unread), //nolint:staticcheck // Deprecated, and still applied.
		row(namespaced[corev1.Event](core, "events"), unread),
		row(namespaced[corev1.LimitRange](core, "limitranges"), essential),
		row(clusterWide[corev1.Namespace](core, "namespaces"), essential),
		row(clusterWide[corev1.Node](core, "nodes"), essential),
		row(clusterWide[corev1.PersistentVolume](core, "persistentvolumes"), essential, "spec.mountOptions", "spec.flexVolume", "spec.csi.volumeAttributes"),
		row(namespaced[corev1.PersistentVolumeClaim](core, "persistentvolumeclaims"), essential),
		row(namespaced[corev1.Pod](core, "pods"), essential),
		row(namespaced[corev1.PodTemplate](core, "podtemplates"), unread),
		row(namespaced[corev1.ReplicationController](core, "replicationcontrollers"), Listed),
		row(namespaced[corev1.ResourceQuota](core, "resourcequotas"), essential),
		row(namespaced[corev1.Secret](core, "secrets"), Listed|ByName|Sensitive),
		row(namespaced[corev1.Service](core, "services"), watched),
		row(namespaced[corev1.ServiceAccount](core, "serviceaccounts"), essential),
		row(namespaced[appsv1.DaemonSet](apps, "daemonsets"), Listed),
		row(namespaced[appsv1.Deployment](apps, "deployments"), Listed),
		row(namespaced[appsv1.ReplicaSet](apps, "replicasets"), Listed),
		row(namespaced[appsv1.StatefulSet](apps, "statefulsets"), Listed),
		row(namespaced[batchv1.CronJob](batch, "cronjobs"), Listed, "status"),
		row(namespaced[batchv1.Job](batch, "jobs"), Listed),
		row(namespaced[autoscalingv1.HorizontalPodAutoscaler](autoscalingv1.SchemeGroupVersion, "horizontalpodautoscalers"), unread),
		row(namespaced[autoscalingv2.HorizontalPodAutoscaler](autoscalingv2.SchemeGroupVersion, "horizontalpodautoscalers"), watched),
		row(namespaced[coordinationv1.Lease](coordinationv1.SchemeGroupVersion, "leases"), unread),
		row(namespaced[discoveryv1.EndpointSlice](discoveryv1.SchemeGroupVersion, "endpointslices"), unread),
		row(namespaced[networkingv1.Ingress](network, "ingresses"), unread),
		row(clusterWide[networkingv1.IngressClass](network, "ingressclasses"), unread),
		row(namespaced[networkingv1.NetworkPolicy](network, "networkpolicies"), watched),
		row(clusterWide[nodev1.RuntimeClass](nodev1.SchemeGroupVersion, "runtimeclasses"), essential),
		row(namespaced[policyv1.PodDisruptionBudget](policyv1.SchemeGroupVersion, "poddisruptionbudgets"), unread),
		row(clusterWide[rbacv1.ClusterRole](rbac, "clusterroles"), unread),
		row(clusterWide[rbacv1.ClusterRoleBinding](rbac, "clusterrolebindings"), Listed, "subjects"),
		row(namespaced[rbacv1.Role](rbac, "roles"), unread),
		row(namespaced[rbacv1.RoleBinding](rbac, "rolebindings"), Listed, "subjects"),
		row(clusterWide[schedulingv1.PriorityClass](schedulingv1.SchemeGroupVersion, "priorityclasses"), essential),
		row(clusterWide[storagev1.CSIDriver](storage, "csidrivers"), watched),
		row(clusterWide[storagev1.StorageClass](storage, "storageclasses"), essential, "parameters", "mountOptions"),
		row(clusterWide[admissionregistrationv1.MutatingWebhookConfiguration](admission, "mutatingwebhookconfigurations"), watched, "webhooks[].clientConfig"),
		row(clusterWide[admissionregistrationv1.ValidatingWebhookConfiguration](admission, "validatingwebhookconfigurations"), Listed,
			"webhooks[].clientConfig"),
		row(clusterWide[admissionregistrationv1.ValidatingAdmissionPolicy](admission, "validatingadmissionpolicies"), watched, "status"),
		row(clusterWide[admissionregistrationv1.ValidatingAdmissionPolicyBinding](admission, "validatingadmissionpolicybindings"), watched),
		row(MutatingPolicies, Listed|Fetched, "spec.mutations", "spec.variables"),
		row(MutatingPolicyBindings, Listed|Fetched),
		row(Definitions, Listed, "spec.conversion.webhook", "status"),
		row(ImageStreams, Listed|Fetched, "spec.tags", "status"),
		row(DeviceClasses, Listed|Fetched, "spec.config"),
		row(ResourceClaims, Listed|Fetched, "spec.devices.config", "status.devices", "status.reservedFor", "status.allocation.devices"),
		row(ResourceClaimTemplates, Listed|Fetched, "spec.spec.devices.config", "spec.metadata.annotations"),
		row(KarpenterNodePools, Listed|Fetched, "status.conditions"),
	}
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

func untyped(group, kind, resource string, namespaced bool) Kind {
	return Kind{GroupVersionKind: schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}, Resource: resource, Namespaced: namespaced}
}
