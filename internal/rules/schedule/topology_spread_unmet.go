package schedule

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
)

var topologySpreadUnmet = &check.Rule{
	Name:     topologySpreadUnmetName,
	Stage:    check.StageSchedule,
	Predicts: failedScheduling,
	Summary:  "A topology spread constraint with DoNotSchedule cannot hold for all replicas.",
	Doc: "Nodes without the topology label take no pod. The others form one domain, such as a zone, for each value of that label.\n\n" +
		"No domain may have over `maxSkew` pods more than the emptiest one. A domain whose nodes are full or tainted, as a control-plane node is, " +
		"still counts. So it limits all the others. The emptiest counts as having no pods if there are fewer domains than `minDomains`.\n\n" +
		"Where the selector also matches another workload of the deploy, only the label is checked." + whenWarning,
	Check: report,
}

func (m miss) tellSpreadUnmet() account {
	field := m.Path.Child(scheduler.SpreadField).Index(m.Nearest.Term)
	if m.Nearest.Reason == scheduler.SpreadKeyMissing {
		return m.tellKeyMissing(field)
	}
	constraint := m.Pod.Spec.TopologySpreadConstraints[m.Nearest.Term]
	told := account{
		field: field.Child("maxSkew"),
		cause: fmt.Sprintf("one more pod in any %s with room would exceed maxSkew %d", m.Nearest.Key, constraint.MaxSkew),
		help:  "a full or tainted domain still counts: set nodeTaintsPolicy: Honor, raise maxSkew, or use whenUnsatisfiable: ScheduleAnyway",
	}
	if domains := len(nodeLabels.Of(m.facts).values[m.Nearest.Key]); constraint.MinDomains != nil && int(*constraint.MinDomains) > domains {
		told.field, told.help = field.Child("minDomains"),
			fmt.Sprintf("lower minDomains to %d, the number that the nodes span, or add nodes in other domains", domains)
	}
	return told
}
