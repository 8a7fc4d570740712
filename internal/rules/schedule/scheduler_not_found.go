package schedule

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var schedulerNotFound = &check.Rule{
	Name:     "scheduler-not-found",
	Stage:    check.StageSchedule,
	Predicts: failedScheduling,
	Summary:  "A pod names a scheduler that does not seem to run in the cluster.",
	Doc: "No scheduler looks at such a pod, so it stays Pending without any event. The API does not list schedulers, so this is always a warning. " +
		"kcheck takes a scheduler to exist if it has placed a pod, or if a pod or workload is named after it. Without a cluster, " +
		"only a misspelt `default-scheduler` is reported.",
	Check: func(pass *check.Pass) {
		var inDeploy memo.Map[string, bool]
		for _, w := range pass.Workloads {
			name := w.Pod.Spec.SchedulerName
			if name == "" || name == corev1.DefaultSchedulerName || w.Pod.Spec.NodeName != "" || slices.Contains(hostedSchedulers, name) {
				continue
			}
			misspelt := name == "default" || suggest.Distance(strings.ToLower(name), corev1.DefaultSchedulerName) <= 2
			placed, unknown := schedulerInCluster(pass.Cluster, name)
			deployed := inDeploy.Get(name, func() bool { return schedulerInDeploy(pass.Workloads, name) })
			if placed || deployed || unknown && !misspelt {
				continue
			}
			finding := check.Finding{
				Doubts: check.Inferred, Object: w.Object, Field: w.Path.Child("schedulerName"),
				Message: fmt.Sprintf("there is no sign of a scheduler named %q", name), Help: "install it, or remove schedulerName to use the default one",
			}
			if misspelt {
				finding.Help, finding.Fix = "did you mean "+corev1.DefaultSchedulerName+"?", check.Guess(finding.Field, corev1.DefaultSchedulerName)
			}
			pass.Report(finding)
		}
	},
}

// These run in a cloud's control plane, out of sight.
var hostedSchedulers = []string{"fargate-scheduler", "gke.io/default-scheduler", "gke.io/optimize-utilization-scheduler"}

func runsScheduler(pod, scheduler string) bool {
	return strings.Contains(pod, scheduler) || strings.Contains(pod, "scheduler") && !strings.HasPrefix(pod, "kube-scheduler")
}

func schedulerInDeploy(workloads []*workload.Workload, name string) bool {
	return slices.ContainsFunc(workloads, func(w *workload.Workload) bool {
		return w.Pod.Spec.SchedulerName != name && runsScheduler(w.Pod.Name, name)
	})
}

type schedulerKey string

func schedulerInCluster(view *cluster.View, name string) (found, unknown bool) {
	type answer struct{ found, unknown bool }
	now := view.Unapplied()
	result := cluster.Derive(now, schedulerKey(name), []object.Kind{object.KindOf[*corev1.Pod]()}, func() (answer, bool) {
		pods := cluster.List[*corev1.Pod](now, "")
		found := slices.ContainsFunc(pods.Items, func(pod *corev1.Pod) bool {
			if pod.Spec.SchedulerName == name {
				return pod.Spec.NodeName != ""
			}
			return runsScheduler(pod.Name, name)
		})
		return answer{found, pods.Unknown != nil}, pods.Unknown == nil
	})
	return result.found, result.unknown
}
