package apis

import (
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// young lists the fields that recent releases added to older types, as TYPE.FIELD. It follows k8s.io/api.
var young = map[int]string{
	26: "PodDisruptionBudgetSpec.unhealthyPodEvictionPolicy PodSpec.resourceClaims PodSpec.schedulingGates ResourceRequirements.claims " +
		"StatefulSetSpec.ordinals",
	27: "Container.resizePolicy MutatingWebhook.matchConditions ValidatingWebhook.matchConditions",
	28: "Container.restartPolicy JobSpec.backoffLimitPerIndex JobSpec.maxFailedIndexes JobSpec.podReplacementPolicy",
	29: "LifecycleHandler.sleep PersistentVolumeClaimSpec.volumeAttributesClassName PersistentVolumeSpec.volumeAttributesClassName " +
		"PodAffinityTerm.matchLabelKeys PodAffinityTerm.mismatchLabelKeys VolumeProjection.clusterTrustBundle",
	30: "JobSpec.managedBy JobSpec.successPolicy PodSecurityContext.appArmorProfile SecurityContext.appArmorProfile ServiceSpec.trafficDistribution " +
		"VolumeMount.recursiveReadOnly",
	31: "LeaseSpec.preferredHolder LeaseSpec.strategy PodResourceClaim.resourceClaimName PodResourceClaim.resourceClaimTemplateName " +
		"PodSecurityContext.supplementalGroupsPolicy ResourceClaim.request VolumeSource.image",
	32: "PodSecurityContext.seLinuxChangePolicy PodSpec.resources",
	33: "CSIDriverSpec.nodeAllocatableUpdatePeriodSeconds EndpointHints.forNodes HPAScalingRules.tolerance Lifecycle.stopSignal",
	34: "Container.restartPolicyRules EnvVarSource.fileKeyRef PodSpec.hostnameOverride VolumeProjection.podCertificate",
	35: "CSIDriverSpec.serviceAccountTokenInSecrets PodCertificateProjection.userAnnotations",
	36: "CSIDriverSpec.preventPodSchedulingIfMissing PodSpec.schedulingGroup",
	37: "ClusterTrustBundleProjection.user ConfigMapVolumeSource.defaultUser DownwardAPIVolumeFile.user DownwardAPIVolumeSource.defaultUser " +
		"EmptyDirVolumeSource.mode GRPCAction.mode HTTPGetAction.protocol JobSpec.scheduling KeyToPath.user PodCertificateProjection.user " +
		"PodSpec.evictionResponders ProjectedVolumeSource.defaultUser SecretVolumeSource.defaultUser ServiceAccountTokenProjection.user " +
		"VolumeMount.bindMountOptions",
}

// YoungField is a field of an object, and the x of the first Kubernetes 1.x that has it.
type YoungField struct {
	Path  object.Path
	Minor int
}

// NewerThan lists the fields of a built-in object that Kubernetes 1.minor lacks.
func NewerThan(minor int, o *object.Object) (fields []YoungField) {
	var walk func(value reflect.Value, at *field.Path)
	walk = func(value reflect.Value, at *field.Path) {
		switch value = reflect.Indirect(value); value.Kind() {
		case reflect.Slice:
			for i := range value.Len() {
				walk(value.Index(i), at.Index(i))
			}
		case reflect.Struct:
			for _, way := range waysToYoung()[value.Type()] {
				switch child := value.Field(way.index); {
				case child.IsZero(), child.Kind() == reflect.Slice && child.Len() == 0:
				case way.minor > minor:
					fields = append(fields, YoungField{object.Path(at.Child(way.name).String()), way.minor})
				case way.name == "":
					walk(child, at)
				default:
					walk(child, at.Child(way.name))
				}
			}
		default:
		}
	}
	walk(reflect.ValueOf(o.Value), nil)
	return fields
}

// way is a field of a struct that is young, or has young ones below it. An inlined struct has no name.
type way struct {
	index, minor int
	name         string
}

// waysToYoung keeps the walk of an object to the few fields that matter.
var waysToYoung = sync.OnceValue(func() map[reflect.Type][]way {
	minors, ways := map[string]int{}, map[reflect.Type][]way{}
	for minor, names := range young {
		for name := range strings.FieldsSeq(names) {
			minors[name] = minor
		}
	}
	var leadsToYoung func(goType reflect.Type) bool
	leadsToYoung = func(goType reflect.Type) bool {
		for goType.Kind() == reflect.Pointer || goType.Kind() == reflect.Slice {
			goType = goType.Elem()
		}
		if _, seen := ways[goType]; seen || goType.Kind() != reflect.Struct {
			return len(ways[goType]) > 0
		}
		ways[goType] = nil
		for i := range goType.NumField() {
			declared := goType.Field(i)
			name, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
			if !declared.IsExported() || name == "status" {
				continue
			}
			if minor := minors[goType.Name()+"."+name]; leadsToYoung(declared.Type) || minor != 0 {
				ways[goType] = append(ways[goType], way{i, minor, name})
			}
		}
		return len(ways[goType]) > 0
	}
	for _, kind := range object.Builtins() {
		leadsToYoung(kind.Type)
	}
	return ways
})
