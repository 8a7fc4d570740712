// Package apis knows when Kubernetes added and removed API versions and fields.
package apis

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// OldestMinor is the oldest Kubernetes 1.x that is assumed with no cluster to ask.
const OldestMinor = 29

// Removal is the end of some kinds in an API version.
type Removal struct {
	apiVersion, kinds string
	// Minor is the first release without them.
	Minor int
	// Replacement is an API version, or empty if there is none.
	Replacement string
	// Advice says what else must change. It is empty where nothing does.
	Advice string
}

const (
	needsSelector = "spec.selector is then required"
	newIngress    = "each path then needs a pathType, and each backend service.name and service.port in place of serviceName and servicePort"
	seeGuide      = "some fields differ: see https://kubernetes.io/docs/reference/using-api/deprecation-guide/"
	noPSP         = "label the namespace with pod-security.kubernetes.io/enforce instead"
	workloads     = "DaemonSet Deployment ReplicaSet StatefulSet"
	rbac          = "ClusterRole ClusterRoleBinding Role RoleBinding"
	flowControl   = "FlowSchema PriorityLevelConfiguration"
)

var removals = []Removal{
	{"extensions/v1beta1", workloads, 16, "apps/v1", needsSelector},
	{"apps/v1beta1", workloads, 16, "apps/v1", needsSelector},
	{"apps/v1beta2", workloads, 16, "apps/v1", ""},
	{"extensions/v1beta1", "NetworkPolicy", 16, "networking.k8s.io/v1", ""},
	{"extensions/v1beta1", "PodSecurityPolicy", 16, "", noPSP},
	{"batch/v2alpha1", "CronJob", 21, "batch/v1", ""},
	{"extensions/v1beta1", "Ingress", 22, "networking.k8s.io/v1", newIngress},
	{"networking.k8s.io/v1beta1", "Ingress", 22, "networking.k8s.io/v1", newIngress},
	{"networking.k8s.io/v1beta1", "IngressClass", 22, "networking.k8s.io/v1", ""},
	{"admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration", 22, "admissionregistration.k8s.io/v1", seeGuide},
	{"apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", 22, "apiextensions.k8s.io/v1", seeGuide},
	{"apiregistration.k8s.io/v1beta1", "APIService", 22, "apiregistration.k8s.io/v1", ""},
	{"certificates.k8s.io/v1beta1", "CertificateSigningRequest", 22, "certificates.k8s.io/v1", seeGuide},
	{"coordination.k8s.io/v1beta1", "Lease", 22, "coordination.k8s.io/v1", ""},
	{"rbac.authorization.k8s.io/v1beta1", rbac, 22, "rbac.authorization.k8s.io/v1", ""},
	{"rbac.authorization.k8s.io/v1alpha1", rbac, 23, "rbac.authorization.k8s.io/v1", seeGuide},
	{"scheduling.k8s.io/v1beta1", "PriorityClass", 22, "scheduling.k8s.io/v1", ""},
	{"storage.k8s.io/v1beta1", "CSIDriver CSINode StorageClass VolumeAttachment", 22, "storage.k8s.io/v1", ""},
	{"autoscaling/v2beta1", "HorizontalPodAutoscaler", 25, "autoscaling/v2", "each metric then has a target, such as target.averageUtilization"},
	{"batch/v1beta1", "CronJob", 25, "batch/v1", ""},
	{"discovery.k8s.io/v1beta1", "EndpointSlice", 25, "discovery.k8s.io/v1", seeGuide},
	{"events.k8s.io/v1beta1", "Event", 25, "events.k8s.io/v1", seeGuide},
	{"node.k8s.io/v1beta1", "RuntimeClass", 25, "node.k8s.io/v1", ""},
	{"policy/v1beta1", "PodDisruptionBudget", 25, "policy/v1", "an empty selector then selects every pod of the namespace"},
	{"policy/v1beta1", "PodSecurityPolicy", 25, "", noPSP},
	{"autoscaling/v2beta2", "HorizontalPodAutoscaler", 26, "autoscaling/v2", ""},
	{"flowcontrol.apiserver.k8s.io/v1beta1", flowControl, 26, "flowcontrol.apiserver.k8s.io/v1", seeGuide},
	{"storage.k8s.io/v1beta1", "CSIStorageCapacity", 27, "storage.k8s.io/v1", ""},
	{"flowcontrol.apiserver.k8s.io/v1beta2", flowControl, 29, "flowcontrol.apiserver.k8s.io/v1", seeGuide},
	{"flowcontrol.apiserver.k8s.io/v1beta3", flowControl, 32, "flowcontrol.apiserver.k8s.io/v1", seeGuide},
	{"admissionregistration.k8s.io/v1beta1", "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", 34, "admissionregistration.k8s.io/v1", ""},
}

// Removed finds the removal of a kind from an API version.
func Removed(gvk schema.GroupVersionKind) (Removal, bool) {
	apiVersion := gvk.GroupVersion().String()
	for _, removal := range removals {
		if removal.apiVersion == apiVersion && slices.Contains(strings.Fields(removal.kinds), gvk.Kind) {
			return removal, true
		}
	}
	return Removal{}, false
}

// Kinds that every cluster serves, beside those that kcheck decodes.
var standard = map[string]string{
	"v1":                              "Binding ComponentStatus",
	"apps/v1":                         "ControllerRevision",
	"apiextensions.k8s.io/v1":         "CustomResourceDefinition",
	"apiregistration.k8s.io/v1":       "APIService",
	"certificates.k8s.io/v1":          "CertificateSigningRequest",
	"events.k8s.io/v1":                "Event",
	"flowcontrol.apiserver.k8s.io/v1": flowControl,
	"storage.k8s.io/v1":               "CSINode CSIStorageCapacity VolumeAttachment",
}

// Standard reports whether every cluster serves a kind that kcheck does not decode.
func Standard(gvk schema.GroupVersionKind) bool {
	return slices.Contains(strings.Fields(standard[gvk.GroupVersion().String()]), gvk.Kind)
}
