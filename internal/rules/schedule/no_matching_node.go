package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var noMatchingNode = &check.Rule{
	Name:     noMatchingNodeName,
	Stage:    check.StageSchedule,
	Traits:   check.BlocksReplacement,
	Predicts: failedOrRefused,
	Summary:  "No node matches the pod's nodeName, node selector or required node affinity.",
	Doc: "A node must have every label of `nodeSelector`, including those that a RuntimeClass adds, " +
		"and meet one of the required affinity terms in full. Correct the label, or put it on a node." + whenWarning,
	YieldsTo: []string{"no-node-for-platform"},
	Check:    report,
}

// labelValues is what the nodes are labelled with, in order.
type labelValues struct {
	keys   []string
	values map[string][]string
}

var nodeLabels = check.NewAnalysis(func(facts *check.Facts) labelValues {
	values := map[string][]string{}
	for _, node := range facts.Cluster.Nodes().Items {
		for key, value := range node.Labels {
			values[key] = append(values[key], value)
		}
	}
	for key, all := range values {
		slices.Sort(all)
		values[key] = slices.Compact(all)
	}
	return labelValues{slices.Sorted(maps.Keys(values)), values}
})

func (m miss) tellNotSelected() account {
	spec, nodes, known := &m.Pod.Spec, nodeset.Of(m.facts.Cluster), nodeLabels.Of(m.facts)
	if spec.NodeName != "" && nodes.Node(spec.NodeName) == nil {
		told := account{field: m.Path.Child("nodeName"), cause: fmt.Sprintf("there is no node %q", spec.NodeName)}
		told.offerValue(told.field, spec.NodeName, m.facts.Cluster.Nodes().Names(), "the nodes are ")
		return told
	}
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		if nodes.Label(key).With(spec.NodeSelector[key]).Empty() {
			return m.tellSelector(key, known)
		}
	}
	terms := placement.RequiredTerms(spec)
	if len(terms) > 0 && nodes.All().Matching(terms...).Empty() {
		return m.tellNodeAffinity(terms, known)
	}
	told := account{field: m.Path.Child("nodeSelector"), help: "each part matches some node, but none matches all: drop one, or label a node"}
	switch {
	case spec.NodeName != "":
		told.field, told.cause = m.Path.Child("nodeName"), fmt.Sprintf("node %s does not match the pod's selector and affinity", spec.NodeName)
	case len(terms) > 0:
		told.cause = "no node matches both the selector and the node affinity"
	default:
		told.cause = "no node has all of the labels " + labels.Set(spec.NodeSelector).String()
	}
	return told
}

func (m miss) tellSelector(key string, known labelValues) account {
	value, selector := m.Pod.Spec.NodeSelector[key], m.Path.Child("nodeSelector")
	told := account{field: selector.Key(key), cause: fmt.Sprintf("no node has the label %s=%s", key, value)}
	if len(known.values[key]) > 0 {
		told.offerValue(told.field, value, known.values[key], "use a value that a node has for "+key+", or label a node. The values are ")
	} else if meant := nearestKey(key, known.keys); meant != "" {
		told.help = "did you mean " + meant + "?"
		told.fix = &check.Fix{Title: "change it to " + meant, Edits: []check.Edit{{Field: told.field, MoveTo: selector.Key(meant)}}}
	} else {
		told.help = fmt.Sprintf("remove it, or label a node:\n  kubectl label node NAME %s=%s", key, value)
	}
	if _, written := m.Template.Spec.NodeSelector[key]; !written {
		told.field, told.fix = m.Path.Child("runtimeClassName"), nil
		told.cause += ", which its RuntimeClass asks for"
	}
	return told
}

func (m miss) tellNodeAffinity(terms []corev1.NodeSelectorTerm, known labelValues) account {
	told := account{
		field: m.Path.Child(placement.TermsField), cause: "no node meets the required node affinity",
		help: "a node must meet all expressions of one term: loosen a term, or label a node",
	}
	if len(terms) > 1 {
		return told
	}
	for i, r := range terms[0].MatchExpressions {
		if !nodeset.Of(m.facts.Cluster).All().Matching(corev1.NodeSelectorTerm{MatchExpressions: terms[0].MatchExpressions[i : i+1]}).Empty() {
			continue
		}
		expression := told.field.Index(0).Child("matchExpressions").Index(i)
		told.field = expression.Child("key")
		told.cause = strings.TrimSpace(fmt.Sprintf("no node meets %s %s %s", r.Key, r.Operator, strings.Join(r.Values, ", ")))
		switch values := known.values[r.Key]; {
		case len(values) == 0:
			told.offerKey(told.field, r.Key, known.keys)
		case r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1:
			told.offerValue(expression.Child("values").Index(0), r.Values[0], values, "the nodes' values for "+r.Key+" are ")
		default:
			told.help = "the nodes' values for " + r.Key + " are " + listed(values)
		}
		break
	}
	return told
}

func (a *account) offerValue(field object.Path, written string, values []string, preamble string) {
	a.help = preamble + listed(values)
	if meant := suggest.Nearest(written, values); meant != "" {
		a.help, a.fix = "did you mean "+meant+"?", check.Guess(field, meant)
	}
}

func (a *account) offerKey(field object.Path, written string, keys []string) {
	if meant := nearestKey(written, keys); meant != "" {
		a.help, a.fix = "did you mean "+meant+"?", check.Guess(field, meant)
	}
}

// nearestKey also finds a key with another prefix: "zone" and the retired
// "failure-domain.beta.kubernetes.io/zone" for "topology.kubernetes.io/zone".
func nearestKey(written string, keys []string) string {
	if meant := suggest.Nearest(written, keys); meant != "" {
		return meant
	}
	name := written[strings.LastIndex(written, "/")+1:]
	for _, key := range slices.Backward(keys) {
		if key != written && strings.HasSuffix("/"+key, "/"+name) {
			return key
		}
	}
	return ""
}

func listed(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = `"` + value + `"`
	}
	return suggest.List(quoted, 5)
}
