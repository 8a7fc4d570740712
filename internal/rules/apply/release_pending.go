package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
)

// Helm gives up after five minutes unless told otherwise, so a release that is pending for this long is stuck.
const longestUpgrade = time.Hour

var releasePending = &check.Rule{
	Name:     "release-pending",
	Stage:    check.StageApply,
	Predicts: []check.Status{check.Rejected},
	Summary:  "The Helm release is stuck in an install, upgrade or rollback that never ended.",
	Doc: "This follows a cancelled CI job. Helm then refuses each upgrade with \"another operation (install/upgrade/rollback) is in progress\". " +
		"Roll the release back, or uninstall it if its first install is the one that is stuck.\n\n" +
		"It is a warning during the first hour, when the operation may still be running, and with a snapshot. " +
		"kcheck reads only the labels of Helm's Secrets, and says nothing if it may not list them.",
	Check: func(pass *check.Pass) {
		// Flux unlocks its own releases.
		if unit := pass.Cluster.Unit(); unit.Tool != apply.Helm || unit.ByController() || len(pass.Scope.Objects) == 0 {
			return
		}
		revisions := pass.Cluster.Revisions()
		if len(revisions) == 0 {
			return
		}
		latest := slices.MaxFunc(revisions, func(a, b metav1.Object) int { return cmp.Compare(revisionOf(a), revisionOf(b)) })
		if strings.HasPrefix(latest.GetLabels()["status"], "pending-") {
			pass.Report(describePending(pass.Facts, latest))
		}
	},
}

func revisionOf(record metav1.Object) int {
	revision, _ := strconv.Atoi(record.GetLabels()["version"])
	return revision
}

func describePending(facts *check.Facts, latest metav1.Object) check.Finding {
	release, verb := latest.GetLabels()["name"], "rollback"
	if revisionOf(latest) <= 1 {
		verb = "uninstall"
	}
	finding := check.Finding{
		Message: fmt.Sprintf("revision %d of the release %s is still %s, so Helm refuses another upgrade",
			revisionOf(latest), release, latest.GetLabels()["status"]),
		Help: fmt.Sprintf("make sure that no deploy is running, and then:\n  helm %s %s -n %s", verb, release, latest.GetNamespace()),
	}
	facts.AtUnit(&finding)
	began := latest.GetCreationTimestamp()
	if facts.Cluster.Target.Origin != cluster.Live || began.IsZero() || time.Since(began.Time) < longestUpgrade {
		finding.Doubt(check.DependsOnOrder, "It works if that operation ends first.")
	}
	return finding
}
