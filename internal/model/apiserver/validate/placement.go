package validate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

func (v *validator) placement(at object.Path, spec *corev1.PodSpec) {
	if len(spec.NodeSelector) > 0 {
		v.labels(at.Child("nodeSelector"), spec.NodeSelector)
	}
	for i := range spec.Tolerations {
		v.toleration(at.Child("tolerations").Index(i), &spec.Tolerations[i])
	}
	v.spread(at, spec.TopologySpreadConstraints)
	if spec.Affinity == nil {
		return
	}
	if a := spec.Affinity.NodeAffinity; a != nil {
		v.nodeAffinity(at.Child("affinity.nodeAffinity"), a)
	}
	if a := spec.Affinity.PodAffinity; a != nil {
		v.podAffinity(at.Child("affinity.podAffinity"), a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := spec.Affinity.PodAntiAffinity; a != nil {
		v.podAffinity(at.Child("affinity.podAntiAffinity"), a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

func (v *validator) toleration(at object.Path, t *corev1.Toleration) {
	if t.Key != "" {
		v.spelt(InvalidLabel, at.Child("key"), "taint key", t.Key, &labelKey)
	}
	if oneOf(v, at.Child("effect"), t.Effect, "NoSchedule", "PreferNoSchedule", "NoExecute") &&
		t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
		v.conflict(at.Child("tolerationSeconds"), "tolerationSeconds goes only with the effect NoExecute", "remove it, or change the effect")
	}
	switch operator := at.Child("operator"); {
	case (t.Operator == "Lt" || t.Operator == "Gt") && !apis.NumericTolerations.NotIn(v.Minor):
	case !oneOf(v, operator, t.Operator, "Equal", "Exists"):
	case t.Operator == corev1.TolerationOpExists:
		if t.Value != "" && !v.pending(t.Value) {
			v.conflict(at.Child("value"), "a toleration with the operator Exists takes no value",
				"remove the value, or use the operator Equal").Fix = check.Guess(operator, "Equal")
		}
	case t.Key == "":
		v.missing(at.Child("key"), `name the taint, or add "operator: Exists" to tolerate every key`)
	default:
		v.spelt(InvalidLabel, at.Child("value"), "taint value", t.Value, &labelValue)
	}
}

const (
	required  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferred = "preferredDuringSchedulingIgnoredDuringExecution"
)

func (v *validator) nodeAffinity(at object.Path, affinity *corev1.NodeAffinity) {
	if selector := affinity.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
		v.nodeSelector(at.Child(required), selector)
		for i := 0; i < len(selector.NodeSelectorTerms) && apis.NodeSelectorValuesValidated.In(v.Minor); i++ {
			for j, e := range selector.NodeSelectorTerms[i].MatchExpressions {
				v.values(at.Child(required).Child("nodeSelectorTerms").Index(i).Child("matchExpressions").Index(j), e.Values)
			}
		}
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		v.weight(at.Child(preferred).Index(i), term.Weight)
		v.nodeTerm(at.Child(preferred).Index(i).Child("preference"), term.Preference)
	}
}

func (v *validator) weight(at object.Path, weight int32) {
	if weight == 0 {
		v.fail(MissingField, at.Child("weight"), "the preference has no weight", "give it one from 1 to 100")
	} else {
		between(v, at, "weight", &weight, 1, 100)
	}
}

func (v *validator) nodeSelector(at object.Path, selector *corev1.NodeSelector) {
	if len(selector.NodeSelectorTerms) == 0 {
		v.missing(at.Child("nodeSelectorTerms"), "add a term, or remove the affinity")
	}
	for i, term := range selector.NodeSelectorTerms {
		v.nodeTerm(at.Child("nodeSelectorTerms").Index(i), term)
	}
}

func (v *validator) nodeTerm(at object.Path, term corev1.NodeSelectorTerm) {
	for i, e := range term.MatchExpressions {
		v.requirement(at.Child("matchExpressions").Index(i), e.Key, string(e.Operator), e.Values, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
	}
	for i, e := range term.MatchFields {
		oneOf(v, at.Child("matchFields").Index(i).Child("key"), e.Key, "metadata.name")
	}
}

func (v *validator) podAffinity(at object.Path, needs []corev1.PodAffinityTerm, wishes []corev1.WeightedPodAffinityTerm) {
	for i := range needs {
		v.podTerm(at.Child(required).Index(i), &needs[i])
	}
	for i := range wishes {
		v.weight(at.Child(preferred).Index(i), wishes[i].Weight)
		v.podTerm(at.Child(preferred).Index(i).Child("podAffinityTerm"), &wishes[i].PodAffinityTerm)
	}
}

const topologyHelp = "name a node label, such as kubernetes.io/hostname or topology.kubernetes.io/zone"

func (v *validator) podTerm(at object.Path, term *corev1.PodAffinityTerm) {
	v.selector(at.Child("labelSelector"), term.LabelSelector)
	v.selector(at.Child("namespaceSelector"), term.NamespaceSelector)
	if term.TopologyKey == "" {
		v.fail(MissingField, at.Child("topologyKey"), "the affinity term has no topologyKey", topologyHelp)
	} else if !usualKey(term.TopologyKey) {
		v.spelt(InvalidLabel, at.Child("topologyKey"), "label key", term.TopologyKey, &labelKey)
	}
}

func (v *validator) spread(pod object.Path, constraints []corev1.TopologySpreadConstraint) {
	pairs := seen[[2]string]{}
	for i, c := range constraints {
		at := pod.Child("topologySpreadConstraints").Index(i)
		if c.MaxSkew == 0 {
			v.fail(MissingField, at.Child("maxSkew"), "the constraint needs a maxSkew above 0", "set it to 1 for the most even spread")
		} else {
			atLeast(v, at, "maxSkew", &c.MaxSkew, 1)
		}
		if c.TopologyKey == "" {
			v.missing(at.Child("topologyKey"), topologyHelp)
		}
		v.selector(at.Child("labelSelector"), c.LabelSelector)
		switch action := at.Child("whenUnsatisfiable"); {
		case c.WhenUnsatisfiable == "":
			v.missing(action, "set it to DoNotSchedule or ScheduleAnyway")
		case !oneOf(v, action, c.WhenUnsatisfiable, "DoNotSchedule", "ScheduleAnyway"):
		case pairs.again([2]string{c.TopologyKey, string(c.WhenUnsatisfiable)}):
			v.fail(DuplicateEntry, at.Child("topologyKey"),
				fmt.Sprintf("two constraints spread over %s with %s", c.TopologyKey, c.WhenUnsatisfiable), "remove one")
		case c.MinDomains != nil && c.WhenUnsatisfiable == corev1.ScheduleAnyway:
			v.conflict(at.Child("minDomains"), "minDomains goes only with DoNotSchedule", "remove it")
		}
	}
}
