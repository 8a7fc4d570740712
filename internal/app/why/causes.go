package why

import "github.com/kcheck-dev/kcheck/internal/check"

// Causes describes the names that findings carry where no rule explains a symptom.
func Causes() []*check.Rule {
	seen := func(name cause, status check.Status, summary, doc string) *check.Rule {
		return &check.Rule{Name: string(name), Predicts: []check.Status{status}, Summary: summary, Doc: doc + "\n\nOnly `kcheck why` reports this."}
	}
	return []*check.Rule{
		seen(createRefused, check.FailedCreate, "The API server refuses the pods that a controller tries to create.",
			"The evidence quotes the refusal: a quota, Pod Security, a LimitRange, a webhook, or a missing account or class."),
		seen(rolloutStalled, check.RolloutStuck, "A rollout is paused or overdue, and no pod explains it.",
			"Resume a paused Deployment with `kubectl rollout resume`. Otherwise read its conditions with `kubectl describe`."),
		seen(deployerFails, check.RolloutStuck, "A HelmRelease, Kustomization or Application does not deploy, and no pod explains it.",
			"The evidence quotes Flux or Argo CD. Often a chart or revision cannot be fetched, or the API server refuses an object."),
		seen(unschedulable, check.FailedScheduling, "No node has been chosen for the pod.",
			"The evidence gives the scheduler's reasons. A scheduling gate or an absent scheduler has the same effect."),
		seen(claimUnbound, check.ProvisioningFailed, "A claim that the pod needs has no volume.",
			"Its provisioner has failed or is not running, or no existing volume matches. The claim's events tell which."),
		seen(mountFailed, check.FailedMount, "The node cannot attach or mount one of the pod's volumes.",
			"The evidence quotes the kubelet or the driver. Often the disk is still attached to another node."),
		seen(sandboxFailed, failedSandbox, "The node cannot set up the pod's sandbox or network.",
			"This is usually a fault of the node's network plug-in or runtime, or a lack of addresses."),
		seen(pullFailed, check.ImagePullBackOff, "The node cannot pull the image.",
			"The finding says what the runtime reported: not found, refused, rate limit, DNS, timeout, TLS or platform."),
		seen(pullFailsOnNode, check.ImagePullBackOff, "kcheck can pull the image with the pod's credentials, and the node cannot.",
			"So the name and the credentials are right. Look at the node's DNS, proxy, firewall, mirrors and trusted authorities."),
		seen(pullMended, check.ImagePullBackOff, "The cause of a failed pull is gone, but the pod has not recovered yet.",
			"It is waiting for its next try, or it was made before its pull secret was listed. Delete the pod to start again."),
		seen(containerNotStarted, check.CreateContainerError, "The runtime cannot create or start the container.",
			"The evidence names the variable, user, command, mount point or postStart hook that failed."),
		seen(containerExits, check.CrashLoopBackOff, "The container starts, and then exits.",
			"The finding explains the exit code, and shows the last lines of the log."),
		seen(oomKilled, check.OOMKilled, "The container was killed for lack of memory.",
			"Raise its memory limit, or make the program use less."),
		seen(jobFailed, deadlineExceeded, "A Job has given up.", "It has passed its deadline, or used up its retries. Its pods' logs tell why."),
		seen(killedByProbe, check.Unhealthy, "The kubelet restarts the container, because a liveness or startup probe fails.",
			"Check the probe's port and path. If the program is only slow to start, give it a startup probe."),
		seen(probeFails, check.Unhealthy, "The container runs, but does not become ready.",
			"Its readiness probe fails, or a readiness gate is not met, so Services send it no traffic."),
		seen(noEndpoints, check.Unreachable, "A Service leads to no pod.",
			"Its selector matches no ready pod, or it names a port that the pods lack."),
		seen(nodeUnhealthy, check.NodeNotReady, "The node is not ready, or is short of memory, disk or processes.",
			"All the failures that one node causes are one finding. Repair or replace the node."),
		seen(podEvicted, check.Evicted, "The kubelet evicted the pod.",
			"The node ran short of a resource, or the pod used more local storage than its limit."),
		seen(podRejected, check.RefusedByNode, "The kubelet refuses to run a pod that was assigned to it.",
			"The evidence gives its reason, such as a lack of room or a forbidden sysctl."),
		seen(podTerminating, terminating, "A deleted pod does not go away.",
			"A finalizer holds it, its node does not answer, or its containers do not stop."),
		seen(providerRefused, check.ProviderFailed, "A virtual node's provider refuses the pod.", "The evidence quotes the provider."),
		seen(slowStart, creating, "A pull, an init container or the creation of a container takes long.",
			"This need not be a fault. Follow it with `kcheck why --wait 5m`."),
		seen(partialAnswer, check.Nothing, "kcheck could not read something that the answer needs.",
			"This is always unverified. The finding names the right that is missing."),
	}
}
