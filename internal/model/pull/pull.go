// Package pull plays through each image pull as the kubelet would, and records
// what happens. Rules judge the record.
package pull

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/image/keyring"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/registry"
)

// The registry client bounds the load on each host. This only bounds memory.
const pullsAtOnce = 256

// Offline is why nothing is known of an image when no registry may be asked.
var Offline = &cluster.Unknown{Cause: "--offline contacts no registry", Remedy: "run without --offline to check the images", WholeRun: true}

// Pod is the pulls of one workload.
type Pod struct {
	Workload  *workload.Workload
	Placement *placement.Placement
	Secrets   []*Secret
	Pulls     []*Pull
}

// Pull is what happens to one use of an image. Its fields fill in order, as
// far as the pull gets.
type Pull struct {
	*Pod
	Image workload.Image

	// Placeholder is set if a later step decides the image.
	Placeholder *cluster.Unknown
	// NameError is set if the kubelet refuses the name.
	NameError *registry.NameError
	Ref       registry.Reference
	Held      Held

	// Asked means that the registry was asked, with the credentials of Tried
	// or, if there are none, anonymously.
	Asked bool
	Tried []keyring.Entry
	// Err is why the pod's own access fails, and Access is the credential that
	// got that answer.
	Err    *registry.Error
	Access registry.Credential
	// Public means that the image needs no login, although the pod's is refused.
	Public bool
	// Behind is what access other than the pod's found in place of the image.
	Behind *registry.Error

	// Resolved is the image, if any access could see it.
	Resolved *registry.Image
	// Choices has what each platform that the pod may land on takes from it.
	Choices []Choice
}

// Of returns the pulls of every workload of the scope.
func Of(facts *check.Facts) []*Pod { return analysis.Of(facts) }

var analysis = check.NewAnalysis(func(facts *check.Facts) []*Pod {
	secrets := &secretReader{facts: facts}
	limit := 1
	if facts.Registry != nil || facts.Cluster.Target.Origin == cluster.Live {
		limit = pullsAtOnce
	}
	return parallel.Map(facts.Workloads, limit, func(w *workload.Workload) *Pod {
		pod := &Pod{Workload: w, Placement: placement.Of(facts.Cluster, w.Pod), Secrets: secrets.of(w)}
		pod.Pulls = parallel.Map(w.Images, limit, func(image workload.Image) *Pull {
			p := &Pull{Pod: pod, Image: image}
			p.play(facts)
			return p
		})
		return pod
	})
})

// ValidPolicy reports whether the API server accepts the pull policy.
func (p *Pull) ValidPolicy() bool {
	policy := p.Image.Policy
	return policy == corev1.PullAlways || policy == corev1.PullIfNotPresent || policy == corev1.PullNever
}

// Cached reports that no node needs the registry for this image.
func (p *Pull) Cached() bool { return p.Image.Policy != corev1.PullAlways && p.Held.Everywhere }

// Runs reports whether nodes run the image that the registry showed, and not
// another of the same name that they hold.
func (p *Pull) Runs() bool {
	return p.Resolved != nil && (!p.Cached() || slices.Contains(p.Held.Digests, p.Resolved.Digest))
}

func (p *Pull) play(facts *check.Facts) {
	if p.Placeholder = placeholder(facts, p.Workload, p.Image); p.Placeholder != nil {
		return
	}
	var err error
	if p.Ref, err = registry.ParseReference(p.Image.Name); err != nil {
		if !errors.As(err, &p.NameError) {
			p.NameError = &registry.NameError{Cause: err.Error()}
		}
		return
	}
	if Matches(facts.Settings.BuiltLater, p.Ref) {
		p.Placeholder = builtLater
		return
	}
	if !p.ValidPolicy() {
		return
	}
	p.Held = listed(facts, p)
	if p.needsRegistry(facts) {
		p.ask(facts)
	}
	if !p.Held.Everywhere && (p.Image.Policy == corev1.PullNever || p.Resolved == nil || p.Err != nil) {
		p.Held = search(facts, p)
	}
	if p.Resolved != nil && p.Resolved.Artifact == "" {
		p.choose(facts)
	}
}

func (p *Pull) needsRegistry(facts *check.Facts) bool {
	if facts.Registry == nil || p.Image.Policy == corev1.PullNever || p.BeyondReach(facts) {
		return false
	}
	sideLoaded := p.Cached() && len(p.Held.Digests) == 0
	return !p.Held.Declared && (!sideLoaded || facts.Cluster.Local().Product == "") || !p.Cached()
}

// BeyondReach reports that the registry is on each node's own loopback, which
// is not kcheck's. A minikube node has its own, although its API server may be forwarded to kcheck's.
func (p *Pull) BeyondReach(facts *check.Facts) bool {
	return p.Ref.Loopback() && (facts.Cluster.Target.RemoteNodes || facts.Cluster.Local().Product == cluster.Minikube)
}

// ask tries the matching credentials in turn. Only if there is none does the
// kubelet try without.
func (p *Pull) ask(facts *check.Facts) {
	p.Asked, p.Tried = true, keyring.Lookup(p.entries(false), p.Ref)
	credentials := []registry.Credential{{}}
	if len(p.Tried) > 0 {
		credentials = credentials[:0]
		for _, entry := range p.Tried {
			credentials = append(credentials, entry.Credential)
		}
	}
	for _, credential := range credentials {
		image, err := resolve(facts, p.Ref, credential)
		if err == nil {
			p.Resolved, p.Err, p.Access = image, nil, credential
			return
		}
		if p.Err == nil || telling(err) > telling(p.Err) {
			p.Err, p.Access = err, credential
		}
	}
	if p.mayBeHidden(facts) {
		p.Err = &registry.Error{Reason: registry.Denied, Detail: "not found, or hidden (HTTP 404)", Mirrored: p.Err.Mirrored}
	}
	if p.Err.Reason == registry.Denied {
		p.lookBehind(facts)
	}
}

// telling ranks the answers to several credentials. One that was let in knows
// most, and one that got no answer might have been let in.
func telling(err *registry.Error) int {
	switch {
	case err.Reason == registry.Denied:
		return 0
	case !err.Reason.Conclusive():
		return 1
	}
	return 2
}

// lookBehind learns what the image is by other means than the pod's.
func (p *Pull) lookBehind(facts *check.Facts) {
	if len(p.Tried) > 0 {
		p.Resolved, p.Behind = resolve(facts, p.Ref, registry.Credential{})
		p.Public = p.Resolved != nil
		if p.Public || p.Ref.Official() {
			return
		}
		// Some registries answer strangers with 404 for what they hide.
		p.Behind = nil
	}
	if facts.Login == nil || p.Ref.Official() {
		return
	}
	if credential, ok := facts.Login.For(facts.Context, p.Ref); ok {
		if p.Resolved, p.Behind = resolve(facts, p.Ref, credential); p.Behind != nil {
			p.Access = credential
		}
	}
}

func resolve(facts *check.Facts, ref registry.Reference, credential registry.Credential) (*registry.Image, *registry.Error) {
	image, err := facts.Registry.Resolve(facts.Context, ref, credential)
	return image, classified(err)
}

func classified(err error) *registry.Error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*registry.Error](err); ok {
		return failure
	}
	return &registry.Error{Reason: registry.BadResponse, Detail: err.Error()}
}
