package apply

import (
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var invalidManifest = &check.Rule{
	Name:     "invalid-manifest",
	Stage:    check.StageApply,
	Predicts: []check.Status{check.Rejected},
	Summary:  "A manifest does not parse, or kustomize or Helm cannot render it.",
	Doc: "kubectl stops at a document that it cannot read. kcheck reports it and goes on to the next one.\n\n" +
		"YAML with neither an `apiVersion` nor a `kind` line is skipped, since it probably belongs to some other tool.\n\n" +
		"The same goes for what Flux, Argo CD or a helmfile is told to deploy, where the source itself shows that the chart, the version, " +
		"the path\nor the values do not exist. A source that cannot be reached is `not-rendered`.\n\n" +
		"A key written twice is a warning, because `kubectl apply` silently keeps the last one.",
	HoldsIfPartial: true,
	Check: func(pass *check.Pass) {
		for problem, finding := range problems(pass, object.Syntax, object.RenderFailed, object.SourceMissing, object.DuplicateKey) {
			if problem.Kind == object.DuplicateKey {
				finding.Doubts |= check.NotFatal
			}
			pass.Report(finding)
		}
	},
}
