package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
)

var mountWithoutVolume = &check.Rule{
	Name:     validate.MountWithoutVolume,
	Stage:    check.StageApply,
	Predicts: validationStatuses,
	Summary:  "A container mounts a volume that its pod does not have.",
	Doc: "A mount names an entry of the pod's `volumes`, not a Secret, ConfigMap or claim. In a StatefulSet it can also name a claim template.\n\n" +
		"Before Kubernetes 1.34 such a StatefulSet is accepted, and makes no pods.",
	NeverHeals: true,
	Check:      reportMistakes,
}
