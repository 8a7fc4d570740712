package apply

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
)

var fieldConflict = &check.Rule{
	Name:     "field-conflict",
	Stage:    check.StageApply,
	Predicts: []check.Status{check.Rejected},
	Summary:  "Server-side apply is refused, because the manifest changes a field that someone else has set.",
	Doc: "The API server records who set each field. With `kubectl apply --server-side`, and in a release that Helm 4 installed, " +
		"a manifest may not change a field that `kubectl scale`, `kubectl edit` or a controller has changed since. " +
		"Flux and Argo CD take such fields over, so they never get this.\n\n" +
		"If someone else should keep setting the field, leave it out of the manifest, as with `replicas` beside an autoscaler. " +
		"Otherwise deploy once with `--force-conflicts`. " +
		"If your pipeline always passes that flag, turn this rule off.",
	Check: func(pass *check.Pass) {
		for change := range updates(pass.Facts) {
			for _, conflict := range change.Conflicts {
				pass.Report(describeConflict(change, conflict))
			}
		}
	},
}

func describeConflict(change cluster.Change, conflict apply.Conflict) check.Finding {
	finding := check.Finding{
		Object: change.After, Field: conflict.Field,
		Message: fmt.Sprintf("%s was last set by %s, so %s may not change it", conflict.Field, conflict.Owner, change.Method.Describe()),
		Help:    "deploy once with --force-conflicts to take it over, or leave the field out of the manifest",
	}
	if conflict.Owner.Subresource == "scale" {
		finding.Help = "if an autoscaler sets it, leave replicas out of the manifest. Otherwise deploy once with --force-conflicts"
	}
	return finding
}
