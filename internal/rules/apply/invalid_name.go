package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
)

var invalidName = &check.Rule{
	Name:     validate.InvalidName,
	Stage:    check.StageApply,
	Predicts: validationStatuses,
	Summary:  "A name has characters that Kubernetes does not allow, or is too long.",
	Doc: "Most names take lower-case letters, digits, dashes and dots. Those of namespaces, Services, StatefulSets, containers and volumes take no dots, " +
		"and at most 63 characters. This also covers references by name, host names, resource names, and the keys of Secrets and ConfigMaps.\n\n" +
		"A CronJob's name may have 52 characters and a Job's 63. A StatefulSet with a name of more than 52 characters is accepted, " +
		"but usually makes no pods: Kubernetes adds a hash to the name, and the result must fit in a label.\n\n" +
		"A name with a placeholder such as `${APP}` is not checked. A name that only newer Kubernetes versions accept, " +
		"such as a Service name that starts with a digit, is a warning if the cluster's version is unknown.",
	NeverHeals:     true,
	HoldsIfPartial: true,
	Check:          reportMistakes,
}
