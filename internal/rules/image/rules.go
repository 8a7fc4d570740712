// Package image predicts whether a node gets a runnable image: its name, tag,
// platform, pull secret and pull policy.
package image

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
	"github.com/kcheck-dev/kcheck/registry"
)

// Rules lists the rules of this stage.
func Rules() []*check.Rule {
	return []*check.Rule{
		invalidImageName, shortNameRefused, imagePlaceholder, imageNotFound, imageIncomplete, imageNotRunnable, imageBlocked,
		registryUnreachable, registryRateLimited,
		platformMismatch, noNodeForPlatform,
		pullSecretRequired, pullSecretNotFound, pullSecretInvalid, pullSecretMismatch, pullSecretRefused,
		invalidPullPolicy, localImagePulled, localImageNotLoaded, imageNeverPulled, imageOnlyOnNodes,
	}
}

// A failed pull has one cause, so one walk decides which rule it belongs to.
var verdicts = check.NewAnalysis(func(facts *check.Facts) check.Verdicts {
	j := &pullWalk{Facts: facts, verdicts: check.Verdicts{}}
	steps := j.steps()
	for _, pod := range pull.Of(facts) {
		j.blamed = nil
		for _, p := range pod.Pulls {
			j.verdicts.AddAll(check.RunSteps(facts, steps, p))
		}
		j.verdicts.AddAll(facts.Survive(namePullSecretNotFound, func() { j.idleSecrets(pod) }))
	}
	return j.verdicts
})

func reportVerdicts(pass *check.Pass) { verdicts.Of(pass.Facts).Report(pass) }

type pullWalk struct {
	*check.Facts
	verdicts check.Verdicts
	// blamed are the current pod's secrets that a finding already names.
	blamed []string
}

// add files a finding about a pull, at its image unless it says otherwise.
func (j *pullWalk) add(rule string, p *pull.Pull, finding check.Finding) {
	finding.Object, finding.Container = p.Workload.Object, p.Image.ContainerName()
	if finding.Field == "" {
		finding.Field, finding.Culprit = p.Image.Path, culprit(p)
	}
	if p.Image.Volume && apis.ImageVolumes.NotIn(j.Cluster.Target.Minor) {
		finding.Doubt(check.DependsOnCluster, "This cluster mounts an empty folder instead, unless its ImageVolume feature gate is on.")
	}
	if finding.Certain() && p.Err != nil && p.Image.Policy == corev1.PullIfNotPresent && p.Held.Somewhere() && j.Scope.Running {
		finding.Help += "\nNodes that still hold the image hide this until a pod moves."
	}
	j.verdicts.Add(rule, finding)
}

// culprit gives the last byte of the part of a name that the registry does not have, or 0.
func culprit(p *pull.Pull) int {
	if p.Err == nil || missing(p) == nil {
		return 0
	}
	name := p.Image.Name
	if reason := missing(p).Reason; reason != registry.DigestMissing {
		if name, _, _ = strings.Cut(name, "@"); reason == registry.RepositoryMissing {
			name = strings.TrimSuffix(name, ":"+p.Ref.Tag)
		}
	}
	return len(name) - 1
}

// steps are the questions asked of each pull.
func (j *pullWalk) steps() []check.Step[*pull.Pull] {
	return []check.Step[*pull.Pull]{
		{Rule: nameInvalidPullPolicy, When: func(p *pull.Pull) bool { return !p.ValidPolicy() }, Judge: check.Always(j.invalidPolicy)},
		{Rule: nameShortNameRefused, Judge: check.Always(j.shortName)},
		{Rule: NotFound, Judge: check.Always(j.arrival)},
		{Rule: namePlatformMismatch, When: (*pull.Pull).Runs, Judge: check.Always(j.content)},
	}
}

// arrival judges whether the node gets the image at all.
func (j *pullWalk) arrival(p *pull.Pull) {
	switch {
	case p.Placeholder != nil:
		j.placeholder(p)
	case p.NameError != nil:
		j.invalidName(p)
	case !p.ValidPolicy(), j.undecodableSecret(p):
	case p.Image.Policy == corev1.PullNever:
		j.never(p)
	case !p.Asked:
		j.notAsked(p)
	case p.Err != nil:
		j.failure(p)
	}
}

func (j *pullWalk) failure(p *pull.Pull) {
	switch {
	case !p.Err.Reason.Conclusive():
		if !p.Cached() && !j.looksLocal(p) {
			j.noAnswer(p, p.Err)
		}
	case p.Image.Policy != corev1.PullAlways && p.Held.Somewhere() && !j.lostSincePulled(p):
		j.onlyOnNodes(p)
	case j.localImage(p):
	case p.Err.Reason == registry.Unsupported:
		j.unsupported(p, p.Err)
	case p.Err.Reason == registry.Blocked:
		j.blocked(p, p.Err)
	case p.Err.Reason == registry.ChildMissing:
		j.incomplete(p, check.NoDoubt, "")
	case missing(p) != nil:
		j.notFound(p, missing(p))
	default:
		j.denied(p)
	}
}

// content judges an image that the registry showed.
func (j *pullWalk) content(p *pull.Pull) {
	if p.Resolved.Artifact != "" {
		j.artifact(p)
		return
	}
	if !j.platforms(p) {
		j.children(p)
	}
}
