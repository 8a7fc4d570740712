package schedule

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var untoleratedTaint = &check.Rule{
	Name:     untoleratedTaintName,
	Stage:    check.StageSchedule,
	Traits:   check.BlocksReplacement,
	Predicts: failedOrRefused,
	Summary:  "Every node that the pod could use has a taint that it does not tolerate.",
	Doc: "A toleration must have the taint's key. It must have the taint's effect, unless it gives none. It must also have the taint's value, " +
		"unless its operator is `Exists`.\n\n" +
		"kcheck adds the tolerations that Kubernetes gives to every pod, to DaemonSets and through a RuntimeClass, " +
		"and on cloud clusters those for extended resources. It cannot see any that a mutating webhook adds to pods." + whenWarning,
	Check: report,
}

func (m miss) tellTainted() account {
	taint := m.Nearest.Taint
	told := account{
		field: m.tolerationsField(),
		cause: fmt.Sprintf("the pod does not tolerate the taint %s of node %s", taint.ToString(), m.Nearest.Node.Name),
		help: fmt.Sprintf("if the pod belongs on that node, add:\n  tolerations:\n  - {key: %s, operator: Exists, effect: %s}",
			taint.Key, taint.Effect),
	}
	for i, toleration := range m.Template.Spec.Tolerations {
		part, meant := "", ""
		switch {
		case toleration.Key != taint.Key:
			part, meant = "key", suggest.Nearest(toleration.Key, []string{taint.Key})
		case toleration.Operator != corev1.TolerationOpExists && toleration.Value != taint.Value:
			part, meant = "value", taint.Value
		default:
			part, meant = "effect", string(taint.Effect)
		}
		if meant != "" {
			told.field = m.Path.Child("tolerations").Index(i).Child(part)
			told.help, told.fix = fmt.Sprintf("this toleration's %s must be %s", part, meant), check.Guess(told.field, meant)
			break
		}
	}
	return told
}

// tolerationsField is the pod's tolerations or, without any, what ties it to the nodes.
func (m miss) tolerationsField() object.Path {
	if field, selects := nodeConstraint(m.Workload); selects && len(m.Template.Spec.Tolerations) == 0 {
		return field
	}
	return m.Path.Child("tolerations")
}
