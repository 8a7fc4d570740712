// Package validate finds the mistakes for which the API server refuses an object
// that decodes. It covers those that people make, not all that are possible.
package validate

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// The rules under which findings are filed.
const (
	InvalidName        = "invalid-name"
	InvalidLabel       = "invalid-label"
	InvalidPort        = "invalid-port"
	InvalidSchedule    = "invalid-schedule"
	InvalidValue       = "invalid-value"
	MissingField       = "missing-field"
	DuplicateEntry     = "duplicate-entry"
	ConflictingFields  = "conflicting-fields"
	SelectorMismatch   = "selector-mismatch"
	MountWithoutVolume = "mount-without-volume"
	RequestOverLimit   = "request-over-limit"
)

// Options describe the target.
type Options struct {
	// Minor is the x of Kubernetes 1.x, or 0 if unknown.
	Minor int
	// PlaceholdersFilled means that no tool will fill in a placeholder any more.
	PlaceholdersFilled bool
	// Method is how the object is applied. It is zero for one that the API server has already.
	Method apply.Method
	// Update means that the object exists, and MayBeUpdate that this is unknown.
	Update, MayBeUpdate bool
}

// Object gives one finding for each mistake, with its Rule set.
func Object(o *object.Object, options Options) []check.Finding {
	v := &validator{Options: options, object: o}
	v.metadata()
	switch value := o.Value.(type) {
	case *corev1.Pod:
		v.podSpec("spec", &value.Spec, nil)
		oneOf(v, "spec.restartPolicy", value.Spec.RestartPolicy, "Always", "OnFailure", "Never")
	case *appsv1.Deployment:
		v.deployment(&value.Spec)
	case *appsv1.StatefulSet:
		v.statefulSet(value)
	case *appsv1.DaemonSet:
		v.daemonSet(&value.Spec)
	case *appsv1.ReplicaSet:
		v.controller(value.Spec.Selector, &value.Spec.Template, value.Spec.Replicas)
		v.podSpec(templateSpec, &value.Spec.Template.Spec, nil)
	case *corev1.ReplicationController:
		v.replicationController(&value.Spec)
	case *batchv1.Job:
		v.job("spec", &value.Spec)
	case *batchv1.CronJob:
		v.cronJob(&value.Spec)
	case *corev1.Service:
		v.service(&value.Spec)
	case *networkingv1.Ingress:
		v.ingress(value)
	case *networkingv1.NetworkPolicy:
		v.networkPolicy(&value.Spec)
	case *corev1.Namespace:
		v.securityLevels(value.Labels)
	case *corev1.Secret:
		v.secret(value)
	case *corev1.ConfigMap:
		v.configMap(value)
	case *corev1.PersistentVolumeClaim:
		v.claim("spec", &value.Spec)
	case *corev1.PersistentVolume:
		v.persistentVolume(&value.Spec)
	case *storagev1.StorageClass:
		v.storageClass(value)
	case *autoscalingv1.HorizontalPodAutoscaler:
		v.autoscaler(value.Spec.ScaleTargetRef.Kind, value.Spec.ScaleTargetRef.Name, value.Spec.MinReplicas, value.Spec.MaxReplicas)
	case *autoscalingv2.HorizontalPodAutoscaler:
		v.autoscaler(value.Spec.ScaleTargetRef.Kind, value.Spec.ScaleTargetRef.Name, value.Spec.MinReplicas, value.Spec.MaxReplicas)
	case *policyv1.PodDisruptionBudget:
		v.disruptionBudget(&value.Spec)
	case *rbacv1.Role:
		v.policyRules(value.Rules)
	case *rbacv1.ClusterRole:
		v.policyRules(value.Rules)
	case *rbacv1.RoleBinding:
		v.binding(value.RoleRef, value.Subjects, "Role", "ClusterRole")
	case *rbacv1.ClusterRoleBinding:
		v.binding(value.RoleRef, value.Subjects, "ClusterRole")
	}
	return v.findings
}

// Placeholder reports whether a later step is going to replace part of a value.
func Placeholder(value string) bool {
	// Helm 2 and early Helm 3 rendered this where no release was named.
	return placeholder.Find(value) != "" || strings.Contains(value, "RELEASE-NAME")
}
