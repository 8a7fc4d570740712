package nodeset

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Selected is a new set of the nodes that match a pod's nodeName, selector and
// required node affinity.
func (t *Table) Selected(spec *corev1.PodSpec) Set {
	selected := t.all.Clone()
	if spec.NodeName != "" {
		selected = t.Named(spec.NodeName)
	}
	for key, value := range spec.NodeSelector {
		selected = selected.And(t.Label(key).With(value))
	}
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return selected.Matching(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms...)
	}
	return selected
}

// Matching is a new set of those nodes that meet any of the terms. An invalid
// term matches nothing.
func (s Set) Matching(terms ...corev1.NodeSelectorTerm) Set {
	matched := s.table.None()
	for i := range terms {
		matched.AddAll(s.Sift(s.table.Distinctions(terms[i]), matcher(terms[i])))
	}
	return matched
}

func matcher(term corev1.NodeSelectorTerm) func(*corev1.Node) bool {
	selector := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	return func(node *corev1.Node) bool { matches, _ := selector.Match(node); return matches }
}

// Distinctions are all that a term can tell about nodes: see Sift.
func (t *Table) Distinctions(term corev1.NodeSelectorTerm) []Set {
	var sets []Set
	for _, r := range term.MatchExpressions {
		label, values := t.Label(r.Key), r.Values
		if r.Operator == corev1.NodeSelectorOpGt || r.Operator == corev1.NodeSelectorOpLt {
			values = nil
			meets := matcher(corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{r}})
			for value, node := range label.Samples() {
				if meets(node) {
					values = append(values, value)
				}
			}
		}
		sets = append(sets, label.With(values...), label.Covered())
	}
	// The name is the only field that a term may ask about.
	for _, r := range term.MatchFields {
		sets = append(sets, t.Named(r.Values...))
	}
	return sets
}
