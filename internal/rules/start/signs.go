package start

import (
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
	"github.com/kcheck-dev/kcheck/internal/model/platform"
)

// onOpenShift reports a sign of OpenShift, which gives pods a user and an fsGroup.
func (j *containerWalk) onOpenShift() bool { return platform.OpenShift(j.Cluster, j.Workload) }

// restarts reports whether the kubelet starts the container again even after a success.
func restarts(w *workload.Workload, c *workload.Container) bool {
	if c.RestartPolicy != nil {
		return *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
	}
	_, job := w.Object.Value.(*batchv1.Job)
	_, cronJob := w.Object.Value.(*batchv1.CronJob)
	return c.Role == workload.Regular && w.Pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && !job && !cronJob && w.Object.GVK.Kind != "ScaledJob"
}

// hasNumber reports whether the text holds the number, and not as part of a longer one.
func hasNumber(text string, number int32) bool {
	digits := strconv.Itoa(int(number))
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < '0' || r > '9' }) {
		if field == digits {
			return true
		}
	}
	return false
}

func commandHasNumber(command launch.Command, number int32) bool {
	return slices.ContainsFunc(command, func(word launch.Word) bool { return hasNumber(word.Text, number) })
}

// quoted writes words as a YAML list.
func quoted(words []string) string {
	items := make([]string, len(words))
	for i, word := range words {
		items[i] = strconv.Quote(word)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// brief quotes a text, of which a message has room only for the start.
func brief(text string) string {
	const room = 80
	return strconv.Quote(suggest.Shortened(text, room))
}
