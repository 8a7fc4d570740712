package audit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// asAdmitted gives the workload with the images and pull secrets that admission
// gave to its newest pod, since the next pod will get them too.
func (d *deployed) asAdmitted(view *cluster.View) *object.Object {
	if pod, ok := d.object.Value.(*corev1.Pod); ok {
		// Debugging containers are never restarted.
		lasting := *pod
		lasting.Spec.EphemeralContainers = nil
		return &object.Object{GVK: d.object.GVK, Value: &lasting, Validated: true}
	}
	if d.witness == nil || slices.Equal(pullsOf(&d.witness.Spec), pullsOf(&workload.TemplateOf(d.object).Spec)) {
		return &object.Object{GVK: d.object.GVK, Value: d.object.Value, Withheld: d.object.Withheld, Validated: true}
	}
	admitted := &object.Object{GVK: d.object.GVK, Value: d.object.Value.DeepCopyObject().(object.Value), Validated: true}
	spec := &workload.TemplateOf(admitted).Spec
	for _, real := range slices.Concat(d.witness.Spec.InitContainers, d.witness.Spec.Containers) {
		for _, written := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			if i := slices.IndexFunc(written, func(c corev1.Container) bool { return c.Name == real.Name }); i >= 0 {
				written[i].Image, written[i].ImagePullPolicy = real.Image, real.ImagePullPolicy
			}
		}
	}
	if len(spec.ImagePullSecrets) > 0 || injectedSecrets(view, d.witness) {
		spec.ImagePullSecrets = d.witness.Spec.ImagePullSecrets
	}
	return admitted
}

// injectedSecrets tells secrets that a webhook added from those that the
// ServiceAccount had when the pod was made, and has lost since.
func injectedSecrets(view *cluster.View, pod *corev1.Pod) bool {
	account := cluster.Get[*corev1.ServiceAccount](view, pod.Namespace, pod.Spec.ServiceAccountName)
	if !account.Present() {
		return true
	}
	if !slices.ContainsFunc(pod.Spec.ImagePullSecrets, func(secret corev1.LocalObjectReference) bool {
		return !slices.Contains(account.Value.ImagePullSecrets, secret)
	}) {
		return false
	}
	hooks, unknown := mutation.Reaching(view, pod.Namespace, pod.Labels)
	return len(hooks) > 0 || unknown != nil
}

// weigh sets predictions against what the running pods show.
func weigh(findings []check.Finding, rules []*check.Rule, witnesses map[*object.Object]*corev1.Pod) []check.Finding {
	named := check.ByName(rules)
	kept := findings[:0]
	for _, f := range findings {
		stage, witness := named[f.Rule].Stage, witnesses[f.Object]
		switch {
		case witness == nil:
		case f.Object.GVK.Kind == "Pod" && (stage == check.StageCreate || stage == check.StageSchedule):
			// Only its containers restart. What an operator makes next is unknown.
			continue
		case stage == check.StageStart && f.Severity == check.Warning && f.Predicts != check.OOMKilled && workload.Ready(witness):
			continue
		case pulledWithoutLogin(&f, named[f.Rule], witness):
			f.Doubt(check.MayBeSupplied, "The pod "+witness.Name+" got the image all the same, so either nodes have their own login, or it was public then.")
		}
		kept = append(kept, f)
	}
	return kept
}

func pulledWithoutLogin(f *check.Finding, rule *check.Rule, pod *corev1.Pod) bool {
	if !rule.Has(check.NoLoginMatches) && (!rule.Has(check.NoLoginListed) || len(pod.Spec.ImagePullSecrets) > 0) {
		return false
	}
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(status corev1.ContainerStatus) bool {
		return status.Name == f.Container && status.ImageID != ""
	})
}
