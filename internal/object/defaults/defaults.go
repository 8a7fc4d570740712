// Package defaults fills in what the API server adds to an object that it stores.
package defaults

import (
	"cmp"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Set changes a built-in value in place. The minor is the x of Kubernetes 1.x, or 0 if unknown.
func Set(value object.Value, minor int) {
	switch value := value.(type) {
	case *corev1.Pod:
		pod(&value.Spec, minor)
	case *appsv1.Deployment:
		deployment(&value.Spec, minor)
	case *appsv1.StatefulSet:
		statefulSet(&value.Spec, minor)
	case *appsv1.DaemonSet:
		daemonSet(&value.Spec, minor)
	case *appsv1.ReplicaSet:
		fill(&value.Spec.Replicas, 1)
		podSpec(&value.Spec.Template.Spec, minor)
	case *corev1.ReplicationController:
		if fill(&value.Spec.Replicas, 1); value.Spec.Template != nil {
			podSpec(&value.Spec.Template.Spec, minor)
		}
	case *batchv1.Job:
		job(&value.Spec, minor)
	case *batchv1.CronJob:
		cronJob(&value.Spec, minor)
	case *corev1.Service:
		service(&value.Spec)
	case *corev1.PersistentVolumeClaim:
		claim(&value.Spec)
	case *corev1.PersistentVolume:
		or(&value.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
		fill(&value.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
		hostPath(value.Spec.HostPath)
	case *corev1.Secret:
		secret(value)
	case *corev1.Namespace:
		value.Labels = with(value.Labels, corev1.LabelMetadataName, value.Name)
	case *storagev1.StorageClass:
		fill(&value.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
		fill(&value.VolumeBindingMode, storagev1.VolumeBindingImmediate)
	case *autoscalingv2.HorizontalPodAutoscaler:
		fill(&value.Spec.MinReplicas, 1)
	case *networkingv1.NetworkPolicy:
		networkPolicy(&value.Spec)
	case *rbacv1.RoleBinding:
		binding(&value.RoleRef, value.Subjects)
	case *rbacv1.ClusterRoleBinding:
		binding(&value.RoleRef, value.Subjects)
	}
}

func fill[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

func or[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

func with[V any](entries map[string]V, key string, value V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, entries)
	all[key] = value
	return all
}

func deployment(spec *appsv1.DeploymentSpec, minor int) {
	fill(&spec.Replicas, 1)
	fill(&spec.RevisionHistoryLimit, 10)
	fill(&spec.ProgressDeadlineSeconds, 600)
	or(&spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		fill(&spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		fill(&spec.Strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
		fill(&spec.Strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
	}
	podSpec(&spec.Template.Spec, minor)
}

func statefulSet(spec *appsv1.StatefulSetSpec, minor int) {
	fill(&spec.Replicas, 1)
	fill(&spec.RevisionHistoryLimit, 10)
	or(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	strategy := &spec.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		fill(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		fill(&strategy.RollingUpdate.Partition, 0)
	}
	fill(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	or(&spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	or(&spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	for i := range spec.VolumeClaimTemplates {
		template := &spec.VolumeClaimTemplates[i]
		template.APIVersion, template.Kind = "v1", "PersistentVolumeClaim"
		or(&template.Status.Phase, corev1.ClaimPending)
		claim(&template.Spec)
	}
	podSpec(&spec.Template.Spec, minor)
}

func daemonSet(spec *appsv1.DaemonSetSpec, minor int) {
	fill(&spec.RevisionHistoryLimit, 10)
	or(&spec.UpdateStrategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		fill(&spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		fill(&spec.UpdateStrategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		fill(&spec.UpdateStrategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
	podSpec(&spec.Template.Spec, minor)
}

func job(spec *batchv1.JobSpec, minor int) {
	if spec.Parallelism == nil {
		fill(&spec.Completions, 1)
	}
	fill(&spec.Parallelism, 1)
	if spec.BackoffLimitPerIndex == nil {
		fill(&spec.BackoffLimit, 6)
	}
	fill(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	fill(&spec.Suspend, false)
	fill(&spec.ManualSelector, false)
	if spec.PodFailurePolicy != nil {
		fill(&spec.PodReplacementPolicy, batchv1.Failed)
		for _, rule := range spec.PodFailurePolicy.Rules {
			for i := range rule.OnPodConditions {
				or(&rule.OnPodConditions[i].Status, corev1.ConditionTrue)
			}
		}
	}
	fill(&spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
	podSpec(&spec.Template.Spec, minor)
}

func cronJob(spec *batchv1.CronJobSpec, minor int) {
	or(&spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
	fill(&spec.Suspend, false)
	fill(&spec.SuccessfulJobsHistoryLimit, 3)
	fill(&spec.FailedJobsHistoryLimit, 1)
	podSpec(&spec.JobTemplate.Spec.Template.Spec, minor)
}

func service(spec *corev1.ServiceSpec) {
	or(&spec.Type, corev1.ServiceTypeClusterIP)
	or(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	if spec.SessionAffinity == corev1.ServiceAffinityNone {
		spec.SessionAffinityConfig = nil
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		or(&port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if ReachableFromOutside(spec) {
		or(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if spec.Type != corev1.ServiceTypeExternalName {
		fill(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	}
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		fill(&spec.AllocateLoadBalancerNodePorts, true)
	}
}

// ReachableFromOutside reports whether a Service has an externalTrafficPolicy.
func ReachableFromOutside(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer ||
		spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0
}

func claim(spec *corev1.PersistentVolumeClaimSpec) {
	fill(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	round(spec.Resources.Requests)
}

func secret(value *corev1.Secret) {
	or(&value.Type, corev1.SecretTypeOpaque)
	if value.Data == nil && len(value.StringData) > 0 {
		value.Data = map[string][]byte{}
	}
	for key, text := range value.StringData {
		value.Data[key] = []byte(text)
	}
	value.StringData = nil
}

func networkPolicy(spec *networkingv1.NetworkPolicySpec) {
	if len(spec.PolicyTypes) == 0 {
		spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
		if len(spec.Egress) > 0 {
			spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		}
	}
}

func binding(role *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	or(&role.APIGroup, rbacv1.GroupName)
	for i := range subjects {
		if subjects[i].Kind != rbacv1.ServiceAccountKind {
			or(&subjects[i].APIGroup, rbacv1.GroupName)
		}
	}
}
