package schedule

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var podAffinityUnmet = &check.Rule{
	Name:     podAffinityUnmetName,
	Stage:    check.StageSchedule,
	Predicts: failedScheduling,
	Summary:  "No node with room is near a pod that the required pod affinity asks for.",
	Doc: "One pod, running or in the deploy, must match all the required terms, and the node must have each term's topology label. " +
		"A term looks only at the pod's own namespace unless it names others. If a pod matches its own terms, the first replica may go to any node, " +
		"and the others then have to fit beside it.\n\n" +
		"If the deploy holds a custom resource, whose operator may create the pod that is asked for, this is a warning." + whenWarning,
	Check: report,
}

func (m miss) tellAffinityUnmet() account {
	miss := m.Nearest
	field := m.Path.Child(scheduler.AffinityField).Index(miss.Term)
	if _, labelled := miss.Node.Labels[miss.Key]; !labelled {
		return m.tellKeyMissing(field)
	}
	if miss.Holder.Own {
		return account{
			field: field.Child("topologyKey"), cause: fmt.Sprintf("the replicas must share one %s, which has no room for more", miss.Key),
			help: m.fewerReplicas() + "lower the requests, or make the affinity preferred",
		}
	}
	told := account{
		field: field.Child("labelSelector"),
		cause: fmt.Sprintf("no node with room shares its %s with a pod labelled %s", miss.Key,
			metav1.FormatLabelSelector(scheduler.AffinityTerms(m.Pod)[miss.Term].LabelSelector)),
		help: "deploy that pod first, correct the selector, or make the affinity preferred; a pod of another namespace counts only if the term names it",
	}
	if slices.ContainsFunc(slices.Concat(m.facts.Scope.Objects, m.facts.Scope.Neighbours), func(o *object.Object) bool {
		_, custom := o.Value.(*unstructured.Unstructured)
		return custom && o != m.Object && o.Namespace() == m.Namespace()
	}) {
		told.doubt = "an operator may make one"
	}
	return told
}

// tellKeyMissing is for a term or constraint whose topology label the node lacks.
func (m miss) tellKeyMissing(parent object.Path) account {
	told := account{
		field: parent.Child("topologyKey"), cause: "no node with room has the topology label " + m.Nearest.Key,
		help: "use a label that the nodes have, such as kubernetes.io/hostname, or label the nodes",
	}
	if !slices.Contains(m.nodeLabelKeys(), m.Nearest.Key) {
		told.cause = "no node has the topology label " + m.Nearest.Key
		told.offerKey(told.field, m.Nearest.Key, m.nodeLabelKeys())
	}
	return told
}
