package storage

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
)

var volumeMediumInvalid = &check.Rule{
	Name:     "volume-medium-invalid",
	Stage:    check.StageStorage,
	Predicts: []check.Status{check.FailedMount},
	Summary:  "An emptyDir has a medium that the kubelet cannot set up.",
	Doc: "The API server accepts any text, but the kubelet knows only `Memory` and `HugePages`, in this spelling. For the node's disk, " +
		"leave `medium` out.\n\n" +
		"`HugePages` with no container that asks for any is a warning, since a webhook may add the request.",
	NeverHeals: true,
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			for i, volume := range w.Pod.Spec.Volumes {
				if volume.EmptyDir == nil || volume.EmptyDir.Medium == "" || volume.EmptyDir.Medium == corev1.StorageMediumMemory {
					continue
				}
				if medium := string(volume.EmptyDir.Medium); w.SetsUp(volume.Name) && !w.Replaces(volume.Name) && !needs.Placeholder(pass.Facts, medium) {
					checkMedium(pass, w, medium, check.Finding{Object: w.Object, Field: w.Path.Child("volumes").Index(i).Child("emptyDir.medium")})
				}
			}
		}
	},
}

func checkMedium(pass *check.Pass, w *workload.Workload, medium string, finding check.Finding) {
	switch huge := medium == string(corev1.StorageMediumHugePages) || strings.HasPrefix(medium, string(corev1.StorageMediumHugePagesPrefix)); {
	case !huge:
		finding.Doubts, finding.Message = check.NoDoubt, fmt.Sprintf("the kubelet knows no medium %q", medium)
		finding.Help = "use Memory or HugePages, or remove it for the node's disk"
		if near := suggest.Nearest(medium, []string{"Memory", "HugePages"}); near != "" {
			finding.Help, finding.Fix = "did you mean "+near+"?", check.Guess(finding.Field, near)
			finding.Fix.Safe = strings.EqualFold(near, medium)
		}
	case asksForHugePages(w):
		return
	default:
		finding.Doubts |= check.Inferred
		finding.Message = "the volume is of huge pages, but the pod asks for none"
		finding.Help = "add a limit such as hugepages-2Mi to a container"
	}
	pass.Report(finding)
}

func asksForHugePages(w *workload.Workload) bool {
	has := func(resources *corev1.ResourceRequirements) bool {
		for name := range resources.Limits {
			if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
				return true
			}
		}
		return false
	}
	for _, c := range w.Containers {
		if has(&c.Resources) {
			return true
		}
	}
	return w.Pod.Spec.Resources != nil && has(w.Pod.Spec.Resources)
}
