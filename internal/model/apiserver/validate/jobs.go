package validate

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The verdict on a time zone must not depend on the user's system.

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

func (v *validator) job(at object.Path, spec *batchv1.JobSpec) {
	pod := at.Child("template.spec")
	v.labels(at.Child("template.metadata.labels"), spec.Template.Labels)
	v.annotations(at.Child("template.metadata.annotations"), spec.Template.Annotations)
	v.podSpec(pod, &spec.Template.Spec, nil)
	const choose = `set it to Never, for a new pod after each failure, or to OnFailure`
	switch policy, field := spec.Template.Spec.RestartPolicy, pod.Child("restartPolicy"); {
	case len(spec.Template.Spec.Containers) == 0:
	case policy == "":
		v.fail(MissingField, field, "a Job's pod needs a restartPolicy, since the default, Always, is not allowed", choose).Fix = check.Guess(field, "Never")
	case policy == corev1.RestartPolicyAlways:
		v.fail(InvalidValue, field, "a Job's restartPolicy cannot be Always", choose).Fix = check.Guess(field, "OnFailure")
	case policy == corev1.RestartPolicyOnFailure && spec.PodFailurePolicy != nil:
		v.conflict(field, "a Job with a podFailurePolicy must have the restartPolicy Never", "set it to Never")
	default:
		oneOf(v, field, policy, "Never", "OnFailure")
	}
	atLeast(v, at, "parallelism", spec.Parallelism, 0)
	atLeast(v, at, "completions", spec.Completions, 0)
	atLeast(v, at, "backoffLimit", spec.BackoffLimit, 0)
	atLeast(v, at, "activeDeadlineSeconds", spec.ActiveDeadlineSeconds, 0)
	atLeast(v, at, "ttlSecondsAfterFinished", spec.TTLSecondsAfterFinished, 0)
	mode := ptr.Deref(spec.CompletionMode, "")
	oneOf(v, at.Child("completionMode"), mode, "NonIndexed", "Indexed")
	// A Job with neither count gets 1 for both.
	if mode == batchv1.IndexedCompletion && spec.Completions == nil && (spec.Parallelism != nil || at != "spec") {
		v.missing(at.Child("completions"), "an Indexed Job needs the number of its indexes")
	}
	v.jobSelector(at, spec)
}

func (v *validator) jobSelector(at object.Path, spec *batchv1.JobSpec) {
	const message, help = "Kubernetes makes a Job's selector itself", "remove the selector"
	switch manual := ptr.Deref(spec.ManualSelector, false); {
	case at != "spec":
		if spec.Selector != nil {
			v.conflict(at.Child("selector"), message, help)
		}
	case manual && spec.Selector == nil:
		v.missing("spec.selector", "add one, or remove manualSelector")
	case manual:
		if v.selector("spec.selector", spec.Selector) && !v.failedWithin(templateLabels) {
			v.selects("spec.selector.matchLabels", spec.Selector.MatchLabels, spec.Selector.MatchExpressions, spec.Template.Labels)
		}
	default:
		v.shorterThan(64, "its pods get it as a label")
		if written, ok := v.object.AsWritten().Value.(*batchv1.Job); ok && written.Spec.Selector == nil {
			return // The live Job's own selector stays.
		}
		for key := range ptr.Deref(spec.Selector, metav1.LabelSelector{}).MatchLabels {
			if key != batchv1.JobNameLabel && key != "job-name" {
				v.conflict("spec.selector", message, help+", and any controller-uid labels")
				return
			}
		}
	}
}

func (v *validator) cronJob(spec *batchv1.CronJobSpec) {
	v.shorterThan(53, "its Jobs get a suffix of 11 characters")
	v.job("spec.jobTemplate.spec", &spec.JobTemplate.Spec)
	oneOf(v, "spec.concurrencyPolicy", spec.ConcurrencyPolicy, "Allow", "Forbid", "Replace")
	atLeast(v, "spec", "startingDeadlineSeconds", spec.StartingDeadlineSeconds, 0)
	atLeast(v, "spec", "successfulJobsHistoryLimit", spec.SuccessfulJobsHistoryLimit, 0)
	atLeast(v, "spec", "failedJobsHistoryLimit", spec.FailedJobsHistoryLimit, 0)
	if v.require("spec", "schedule", spec.Schedule) && !v.pending(spec.Schedule) {
		v.schedule(spec.Schedule)
	}
	if zone := spec.TimeZone; zone != nil && !v.pending(*zone) {
		if _, err := time.LoadLocation(*zone); err != nil || *zone == "" || strings.EqualFold(*zone, "Local") {
			v.fail(InvalidSchedule, "spec.timeZone", fmt.Sprintf("%q is not a time zone", *zone),
				"use a name from the tz database, such as Europe/Berlin or Etc/UTC")
		}
	}
}

func (v *validator) schedule(schedule string) {
	const field, form = "spec.schedule", `write minute, hour, day of month, month and day of week (0 to 6), such as "*/5 * * * *", or a word such as @daily`
	if strings.Contains(schedule, "TZ") {
		if !apis.ZoneInScheduleRefused.NotIn(v.Minor) {
			v.fail(InvalidSchedule, field, "a schedule cannot name its time zone", "move the zone to spec.timeZone")
		}
		return
	}
	if _, err := cron.ParseStandard(schedule); err != nil {
		reason := err.Error()
		if fields := len(strings.Fields(schedule)); fields != 5 && !strings.HasPrefix(schedule, "@") {
			reason = fmt.Sprintf("it needs 5 fields, and has %d", fields)
		} else if before, _, found := strings.Cut(reason, ": strconv."); found {
			reason = fmt.Sprintf("%q is not a number", strings.TrimPrefix(before, "failed to parse int from "))
		}
		v.fail(InvalidSchedule, field, fmt.Sprintf("%q is not a schedule: %s", schedule, reason), form)
	}
}
