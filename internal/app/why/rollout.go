package why

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

// progress is how far a workload is, as its controller reports.
type progress struct {
	// unfinished says what is left to do. It is empty once all is done.
	unfinished string
	// working means that all that is left is for a Job's pods to end.
	working bool
	// unobserved means that the status is of an earlier spec.
	unobserved bool
	// missing counts the pods that are wanted and do not exist.
	missing int32
	// stalled is set once the progress deadline has passed.
	stalled *check.Evidence
	since   time.Time
}

func progressOf(s *subject) progress {
	if s.partial {
		return progress{}
	}
	p := progress{since: s.Value.GetCreationTimestamp().Time}
	count := func(observed int64, wanted, existing, updated, available int32) {
		p.unobserved, p.missing = observed < s.Value.GetGeneration(), wanted-existing
		switch {
		case p.unobserved:
			p.unfinished = "its controller has not seen the latest change"
		case available < wanted:
			p.unfinished = fmt.Sprintf("%d of %d pods are available", available, wanted)
		case updated < wanted:
			p.unfinished = fmt.Sprintf("%d of %d pods are up to date", updated, wanted)
		case existing > updated:
			p.unfinished = "old pods are still running"
		}
	}
	switch value := s.Value.(type) {
	case *appsv1.Deployment:
		status := &value.Status
		count(status.ObservedGeneration, ptr.Deref(value.Spec.Replicas, 1), status.Replicas, status.UpdatedReplicas, status.AvailableReplicas)
		for _, c := range status.Conditions {
			if c.LastUpdateTime.After(p.since) {
				p.since = c.LastUpdateTime.Time
			}
			if c.Reason == "ProgressDeadlineExceeded" && !p.unobserved && p.unfinished != "" {
				p.stalled = new(fact(value, c.LastUpdateTime.Time, c.Reason, c.Message))
			}
		}
	case *appsv1.StatefulSet:
		status := &value.Status
		updated := status.UpdatedReplicas + partition(value)
		if value.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
			updated = status.Replicas
		}
		count(status.ObservedGeneration, ptr.Deref(value.Spec.Replicas, 1), status.Replicas, updated, status.AvailableReplicas)
	case *appsv1.DaemonSet:
		status := &value.Status
		updated := status.UpdatedNumberScheduled
		if value.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			updated = status.CurrentNumberScheduled
		}
		count(status.ObservedGeneration, status.DesiredNumberScheduled, status.CurrentNumberScheduled, updated, status.NumberAvailable)
	case *appsv1.ReplicaSet:
		status := &value.Status
		count(status.ObservedGeneration, ptr.Deref(value.Spec.Replicas, 1), status.Replicas, status.Replicas, status.AvailableReplicas)
	case *corev1.ReplicationController:
		status := &value.Status
		count(status.ObservedGeneration, ptr.Deref(value.Spec.Replicas, 1), status.Replicas, status.Replicas, status.AvailableReplicas)
	case *batchv1.Job, *batchv1.CronJob:
		return jobProgress(s)
	default:
		if slices.ContainsFunc(s.pods, func(pod *corev1.Pod) bool { return workload.Alive(pod) && !workload.Ready(pod) }) {
			p.unfinished = "not every pod is ready"
		}
	}
	return p
}

func jobProgress(s *subject) progress {
	job := s.job
	if job == nil || workload.JobEnd(job) != nil || ptr.Deref(job.Spec.Suspend, false) {
		return progress{}
	}
	p := progress{since: job.CreationTimestamp.Time, working: ptr.Deref(job.Status.Ready, job.Status.Active) > 0}
	if job.Status.Active+job.Status.Failed+job.Status.Succeeded == 0 && ptr.Deref(job.Spec.Parallelism, 1) > 0 {
		p.missing = 1
	}
	// A CronJob is never done, so its runs are not waited for.
	if s.Value == job || !p.working {
		p.unfinished = "the Job has not finished"
	}
	return p
}

// rollout reports what is wrong with a workload beyond what its pods show.
func (e *exam) rollout(s *subject, found []*symptom) *symptom {
	if s.job != nil && !s.partial {
		if end := workload.JobEnd(s.job); end != nil && end.Type == batchv1.JobFailed {
			return e.failedJob(s, end, found)
		}
	}
	telling := func(sym *symptom) bool {
		return sym.severity != check.Warning && (!sym.outdated || s.keepsBrokenPods())
	}
	if s.progress.unfinished == "" || slices.ContainsFunc(found, telling) {
		return nil
	}
	sym := &symptom{
		stage: stageCreate, status: check.RolloutStuck, cause: rolloutStalled, since: s.progress.since, firsthand: true,
		message:  "the rollout has not finished: " + s.progress.unfinished,
		evidence: e.eventsOf(s.Value).evidence(),
	}
	deployment, _ := s.Value.(*appsv1.Deployment)
	switch {
	case deployment != nil && deployment.Spec.Paused && !s.progress.unobserved:
		sym.message, sym.help = "the rollout is paused: "+s.progress.unfinished, "no new template takes effect until it is resumed"
		sym.patience, sym.next = patience{warning: atOnce}, e.kubectl(s.Namespace(), "rollout resume", source(s.Ref()))
	case s.progress.working:
		sym.stage, sym.message = stageContainer, s.progress.unfinished
	case e.podsUnknown && !s.progress.unobserved:
		// With no pod to look at, any rule may hold the cause.
		sym.patience, sym.help = brief, "only its pods can tell more"
		sym.also = []check.Status{
			check.FailedCreate, check.ProvisioningFailed, check.FailedScheduling, check.FailedMount, check.InvalidImageName, check.ImagePullBackOff,
			check.ErrImageNeverPull, check.CreateContainerConfigError, check.CreateContainerError, check.CrashLoopBackOff,
		}
	case s.progress.missing > 0 && !slices.ContainsFunc(s.pods, func(p *corev1.Pod) bool { return p.Status.Phase != corev1.PodSucceeded }):
		sym.status, sym.patience, sym.firsthand = check.FailedCreate, brief, false
		sym.message, sym.help = "it has no pod, and no event says why", "events expire after an hour; if none comes, check that the controller manager runs"
	}
	return sym
}

// failedJob leaves the telling to the Job's pods, if any is left.
func (e *exam) failedJob(s *subject, end *batchv1.JobCondition, found []*symptom) *symptom {
	ended := fact(s.job, end.LastTransitionTime.Time, end.Reason, end.Message)
	sym := &symptom{
		stage: stageContainer, status: check.CrashLoopBackOff, cause: jobFailed, severity: check.Error, giveUpAfter: atOnce,
		evidence: []check.Evidence{ended}, next: e.kubectl(s.Namespace(), "describe", "job/"+s.job.Name),
	}
	if end.Reason == batchv1.JobReasonDeadlineExceeded {
		sym.status, sym.firsthand, sym.also = deadlineExceeded, true, []check.Status{check.ImagePullBackOff, check.FailedScheduling, check.FailedCreate}
		sym.message = fmt.Sprintf("the Job did not finish within its activeDeadlineSeconds of %d", ptr.Deref(s.job.Spec.ActiveDeadlineSeconds, 0))
		sym.help = "time that its pods spend Pending counts too: raise the deadline, or find what holds them up"
		return sym
	}
	told := false
	for _, own := range found {
		if own.pod != nil && controllerOf(own.pod) == s.job.UID {
			own.severity, own.giveUpAfter, own.evidence, told = check.Error, atOnce, append(own.evidence, ended), true
		}
	}
	if told {
		return nil
	}
	sym.message = "the Job has failed (" + cmp.Or(end.Reason, "no reason given") + "), and its pods are gone"
	if s.job.Spec.Template.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
		sym.help = "with restartPolicy: Never, failed pods and their logs are kept"
	}
	return sym
}
