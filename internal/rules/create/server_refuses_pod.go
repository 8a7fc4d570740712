package create

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/dryrun"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/policy"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var serverRefusesPod = &check.Rule{
	Name:     "server-refuses-pod",
	Stage:    check.StageCreate,
	Topic:    "the API server's verdict",
	Predicts: []check.Status{check.FailedCreate},
	Summary:  "The API server refuses a workload's pod in a dry run.",
	Doc: "This runs only with `--server-dry-run`, and needs the right to create pods. " +
		"The API server judges a Deployment without its pods, so kcheck also sends one pod of each template. " +
		"That shows what nothing else tells: a Pod Security level that is set for the whole cluster, " +
		"and the verdicts of webhooks such as Kyverno's and Gatekeeper's.\n\n" +
		"The pod is sent in your name, and not in the controller's. " +
		"So the refusal of a ValidatingAdmissionPolicy or of an SCC, which may ask who sends it, is a warning. " +
		"Quotas are left to `quota-exceeded`, which knows that old pods make room.",
	YieldsTo: []string{
		"policy-violation", "pod-security-violation", "limit-range-violation", "quota-needs-resources", "service-account-not-found", "secret-not-mountable",
		"priority-class-not-found", "runtime-class-not-found", "class-conflict", "scc-violation", "server-refuses",
	},
	Check: func(pass *check.Pass) {
		const waitingOnCluster = 16
		if !pass.Settings.ServerDryRun {
			return
		}
		workloads := slices.DeleteFunc(slices.Clone(pass.Workloads), func(w *workload.Workload) bool {
			return w.IsPod() || w.Custom || len(w.Object.Problems) > 0
		})
		for i, finding := range parallel.Map(workloads, waitingOnCluster, func(w *workload.Workload) *check.Finding { return tryPod(pass.Facts, w) }) {
			if finding != nil {
				pass.Report(onPods(workloads[i], *finding))
			}
		}
	},
}

// tryPod gives nil if the API server accepts the pod, or if another rule knows better.
func tryPod(facts *check.Facts, w *workload.Workload) *check.Finding {
	unverified := func(unknown *cluster.Unknown) *check.Finding {
		return &check.Finding{Field: w.Path, Message: "the API server did not judge its pods", Unknown: unknown}
	}
	view := facts.Cluster
	server, live := view.Target.Source.(cluster.Server)
	if !live {
		return unverified(dryrun.NeedsCluster)
	}
	// The dry run of the workload itself tells of these.
	if cluster.Before[*corev1.Namespace](view, "", w.Namespace()).Absent() || bytes.Contains(w.Object.JSON, []byte(`"ENC[`)) {
		return nil
	}
	switch refusal, err := server.DryRun(facts.Context, object.KindOf[*corev1.Pod](), podOf(facts, w), nil, apply.Method{}); {
	case err != nil:
		return unverified(cluster.AsUnknown(err))
	case refusal == nil, strings.Contains(refusal.Message, "exceeded quota"):
		return nil
	case dryrun.MendedByDeploy(view, w.Namespace(), refusal):
		return unverified(dryrun.TooEarly)
	case needs.Placeholder(facts, refusal.Message):
		return unverified(needs.Unfilled)
	case refusal.Details != nil && slices.ContainsFunc(refusal.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field != "" }):
		return nil // It is invalid, and the rules for that have the field's line.
	default:
		return podRefusal(w, refusal.Message)
	}
}

func podOf(facts *check.Facts, w *workload.Workload) *object.Object {
	attempts := policy.Made(facts, w)
	pod := attempts[len(attempts)-1].Pod()
	pod.APIVersion, pod.Kind = "v1", "Pod"
	// Blocking an owner's deletion takes a right of its own.
	pod.OwnerReferences[0].BlockOwnerDeletion = nil
	o := object.Of(pod)
	o.JSON, _ = json.Marshal(pod) // Kubernetes' types always encode.
	return o
}

func podRefusal(w *workload.Workload, message string) *check.Finding {
	if _, reason, found := strings.Cut(message, " is forbidden: "); found {
		message = reason
	}
	finding := &check.Finding{Field: w.Path, Message: "the API server refuses its pods: " + suggest.OneLine(message, 600),
		Help: "mend what it names in the pod template"}
	if strings.Contains(message, "ValidatingAdmissionPolicy") || strings.Contains(message, "security context constraint") {
		finding.Doubt(check.DependsOnCluster, "The pod was sent in your name, and the controller may be treated otherwise.")
	}
	return finding
}
