package validate

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

const templateSpec object.Path = "spec.template.spec"

// controller checks what all kinds of the group apps have in common.
func (v *validator) controller(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec, replicas *int32) {
	v.keepsRunning(template, replicas)
	if selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		f := v.missing("spec.selector", "add spec.selector.matchLabels, with the labels of the pod template")
		if len(template.Labels) > 0 {
			f.Fix = &check.Fix{Title: "select the labels of the pod template"}
		}
		for _, key := range slices.Sorted(maps.Keys(template.Labels)) {
			f.Fix.Edits = append(f.Fix.Edits, check.Edit{Field: object.Path("spec.selector.matchLabels").Key(key), Value: template.Labels[key]})
		}
		return
	}
	if v.selector("spec.selector", selector) && !v.failedWithin(templateLabels) && len(template.Spec.Containers) > 0 {
		v.selects("spec.selector.matchLabels", selector.MatchLabels, selector.MatchExpressions, template.Labels)
	}
}

func (v *validator) failedWithin(field object.Path) bool {
	return slices.ContainsFunc(v.findings, func(f check.Finding) bool { return f.Field.Within(field) })
}

func (v *validator) keepsRunning(template *corev1.PodTemplateSpec, replicas *int32) {
	atLeast(v, "spec", "replicas", replicas, 0)
	v.labels(templateLabels, template.Labels)
	v.annotations("spec.template.metadata.annotations", template.Annotations)
	const policyField, useJob = templateSpec + ".restartPolicy", "remove it. For pods that run to an end, use a Job"
	if policy := template.Spec.RestartPolicy; policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure {
		v.fail(InvalidValue, policyField, fmt.Sprintf("a %s's restartPolicy must be Always, not %s", v.object.GVK.Kind, policy),
			useJob).Fix = check.Guess(policyField, "Always")
	} else {
		oneOf(v, policyField, policy, "Always")
	}
	if template.Spec.ActiveDeadlineSeconds != nil {
		v.conflict(templateSpec+".activeDeadlineSeconds", fmt.Sprintf("a %s's pods cannot have activeDeadlineSeconds", v.object.GVK.Kind), useJob)
	}
}

func (v *validator) replicationController(spec *corev1.ReplicationControllerSpec) {
	if spec.Template == nil {
		v.missing("spec.template", "add the pod template")
		return
	}
	v.keepsRunning(spec.Template, spec.Replicas)
	if len(spec.Selector)+len(spec.Template.Labels) == 0 {
		v.missing("spec.selector", "add it, and give the pod template the same labels")
	} else if v.labels("spec.selector", spec.Selector) && !v.failedWithin(templateLabels) {
		v.selects("spec.selector", spec.Selector, nil, spec.Template.Labels)
	}
	v.podSpec(templateSpec, &spec.Template.Spec, nil)
}

func (v *validator) deployment(spec *appsv1.DeploymentSpec) {
	v.controller(spec.Selector, &spec.Template, spec.Replicas)
	v.podSpec(templateSpec, &spec.Template.Spec, nil)
	atLeast(v, "spec", "minReadySeconds", &spec.MinReadySeconds, 0)
	atLeast(v, "spec", "revisionHistoryLimit", spec.RevisionHistoryLimit, 0)
	if deadline := ptr.Deref(spec.ProgressDeadlineSeconds, 600); deadline <= spec.MinReadySeconds {
		v.conflict("spec.progressDeadlineSeconds",
			fmt.Sprintf("progressDeadlineSeconds is %d, and must be more than minReadySeconds, which is %d",
				deadline, spec.MinReadySeconds), "raise progressDeadlineSeconds")
	}
	const at object.Path = "spec.strategy.rollingUpdate"
	switch rolling := spec.Strategy.RollingUpdate; {
	case !oneOf(v, "spec.strategy.type", spec.Strategy.Type, "RollingUpdate", "Recreate"), rolling == nil:
	case spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		v.conflict(at, "the strategy Recreate takes no rollingUpdate", "remove rollingUpdate")
	default:
		unavailable, surge := v.share(at, "maxUnavailable", rolling.MaxUnavailable, 1, true), v.share(at, "maxSurge", rolling.MaxSurge, 1, false)
		if unavailable == 0 && surge == 0 {
			v.conflict(at.Child("maxUnavailable"), bothZero, "raise one of them to 1")
		}
	}
}

const bothZero = "maxUnavailable and maxSurge are both 0, so no pod could be replaced"

// share checks a count or percentage of pods, and gives its number, or -1.
func (v *validator) share(parent object.Path, name string, value *intstr.IntOrString, unset int, capped bool) int {
	switch {
	case value == nil:
		return unset
	case value.Type == intstr.Int:
		atLeast(v, parent, name, &value.IntVal, 0)
		return max(-1, int(value.IntVal))
	case len(validation.IsValidPercent(value.StrVal)) > 0:
		if !v.pending(value.StrVal) {
			v.fail(InvalidValue, parent.Child(name), fmt.Sprintf("%s cannot be the text %q", name, value.StrVal),
				"write a number without quotes, or a whole percentage such as 25%").Fix = unquote(parent.Child(name), value.StrVal)
		}
		return -1
	}
	percent, _ := strconv.Atoi(strings.TrimSuffix(value.StrVal, "%"))
	if capped && percent > 100 {
		v.fail(InvalidValue, parent.Child(name), fmt.Sprintf("%s cannot be %s", name, value.StrVal), "use 100% or less")
		return -1
	}
	return percent
}

func (v *validator) daemonSet(spec *appsv1.DaemonSetSpec) {
	v.controller(spec.Selector, &spec.Template, nil)
	v.podSpec(templateSpec, &spec.Template.Spec, nil)
	strategy := spec.UpdateStrategy
	if !oneOf(v, "spec.updateStrategy.type", strategy.Type, "RollingUpdate", "OnDelete") ||
		strategy.Type == appsv1.OnDeleteDaemonSetStrategyType || strategy.RollingUpdate == nil {
		return
	}
	const at object.Path = "spec.updateStrategy.rollingUpdate"
	unavailable, surge := v.share(at, "maxUnavailable", strategy.RollingUpdate.MaxUnavailable, 1, true),
		v.share(at, "maxSurge", strategy.RollingUpdate.MaxSurge, 0, true)
	switch {
	case unavailable == 0 && surge == 0:
		v.conflict(at.Child("maxUnavailable"), bothZero, "raise one of them to 1")
	case unavailable > 0 && surge > 0:
		v.conflict(at.Child("maxSurge"), "a DaemonSet can have maxSurge only if maxUnavailable is 0", "set maxUnavailable to 0: it is 1 by default")
	}
}

func (v *validator) statefulSet(set *appsv1.StatefulSet) {
	spec := &set.Spec
	v.controller(spec.Selector, &spec.Template, spec.Replicas)
	oneOf(v, "spec.podManagementPolicy", spec.PodManagementPolicy, "OrderedReady", "Parallel")
	switch strategy := spec.UpdateStrategy; {
	case !oneOf(v, "spec.updateStrategy.type", strategy.Type, "RollingUpdate", "OnDelete"), strategy.RollingUpdate == nil:
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		v.conflict("spec.updateStrategy.rollingUpdate", "the strategy OnDelete takes no rollingUpdate", "remove rollingUpdate")
	default:
		atLeast(v, "spec.updateStrategy.rollingUpdate", "partition", strategy.RollingUpdate.Partition, 0)
	}
	if retention := spec.PersistentVolumeClaimRetentionPolicy; retention != nil && !apis.ClaimRetentionPolicy.NotIn(v.Minor) {
		oneOf(v, "spec.persistentVolumeClaimRetentionPolicy.whenDeleted", retention.WhenDeleted, "Retain", "Delete")
		oneOf(v, "spec.persistentVolumeClaimRetentionPolicy.whenScaled", retention.WhenScaled, "Retain", "Delete")
	}
	v.validatedSince(apis.ServiceNameValidated, func() { v.name("spec", "serviceName", "Service name", spec.ServiceName, &dnsLabel) })
	var claims []string
	for i := range spec.VolumeClaimTemplates {
		claim, at := &spec.VolumeClaimTemplates[i], object.Path("spec.volumeClaimTemplates").Index(i)
		claims = append(claims, claim.Name)
		v.validatedSince(apis.StatefulSetSpecValidated, func() { v.claim(at.Child("spec"), &claim.Spec) })
		v.validatedSince(apis.StatefulSetSpecValidated, func() { v.requiredName(at.Child("metadata"), "name", "volume name", claim.Name, &dnsLabel) })
	}
	// The controller overwrites these two.
	pod := spec.Template.Spec
	pod.Hostname, pod.Subdomain = "", ""
	v.validatedSince(apis.StatefulSetSpecValidated, func() { v.podSpec(templateSpec, &pod, claims) })

	if v.failedWithin("metadata.name") {
		return
	}
	if f := v.shorterThan(53, "its pods get a label of the name and a hash of up to 10 characters, and a label value may have 63"); f != nil {
		// About one hash in four is shorter.
		if f.Predicts = check.FailedCreate; len(set.Name) < 56 {
			f.Doubts |= check.Inferred
		}
	}
}
