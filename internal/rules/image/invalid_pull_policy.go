package image

import (
	"fmt"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
)

const nameInvalidPullPolicy = "invalid-pull-policy"

var invalidPullPolicy = &check.Rule{
	Name:           nameInvalidPullPolicy,
	Stage:          check.StageImage,
	Predicts:       []check.Status{check.Rejected},
	Summary:        "A pull policy is not Always, IfNotPresent or Never.",
	Doc:            "The API server accepts exactly these three, in this case.",
	NeverHeals:     true,
	HoldsIfPartial: true,
	Check:          reportVerdicts,
}

func (j *pullWalk) invalidPolicy(p *pull.Pull) {
	written := string(p.Image.Policy)
	if strings.ContainsAny(written, "${") && !j.Scope.PlaceholdersFilled {
		return // A variable, which a later step fills in.
	}
	finding := check.Finding{
		Field:   p.Image.PolicyPath,
		Message: fmt.Sprintf("%q is not a pull policy", written), Help: "use Always, IfNotPresent or Never",
	}
	if near := suggest.Nearest(written, []string{"Always", "IfNotPresent", "Never"}); near != "" {
		finding.Help, finding.Fix = "did you mean "+near+"?", check.Guess(p.Image.PolicyPath, near)
		finding.Fix.Safe = true
	}
	j.add(nameInvalidPullPolicy, p, finding)
}
