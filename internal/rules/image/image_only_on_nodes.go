package image

import (
	"fmt"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

const nameImageOnlyOnNodes = "image-only-on-nodes"

var imageOnlyOnNodes = &check.Rule{
	Name:     nameImageOnlyOnNodes,
	Stage:    check.StageImage,
	Predicts: []check.Status{check.ImagePullBackOff},
	Summary:  "The image cannot be pulled, and starts only where a node still holds it.",
	Doc: "This is always a warning. Under `IfNotPresent` a node that holds the image does not ask the registry, " +
		"so a withdrawn tag or an expired pull secret goes unnoticed until the pod moves. " +
		"From Kubernetes 1.35 the kubelet may ask again for a private image that another pod pulled.\n\n" +
		"An image that was loaded by hand into a local or one-node cluster draws no finding.",
	Check: reportVerdicts,
}

// lostSincePulled reports, in an audit, that nodes got the image from the
// registry, and that the tag or the pod's login has gone since.
func (j *pullWalk) lostSincePulled(p *pull.Pull) bool {
	w := p.Workload
	staysOnItsNode := w.IsPod() && len(w.Pod.OwnerReferences) == 0
	if !j.Scope.Running || staysOnItsNode || len(p.Held.Digests) == 0 || j.Cluster.Local().Product != "" {
		return false
	}
	return missing(p) != nil || len(p.Tried) > 0 || slices.ContainsFunc(p.Secrets, func(s *pull.Secret) bool { return s.Lookup.Absent() })
}

func (j *pullWalk) onlyOnNodes(p *pull.Pull) {
	if p.Held.Everywhere && len(p.Held.Digests) == 0 && !j.shared(p) {
		return
	}
	cause, help := registryName(p.Ref)+" refuses it: "+p.Err.Detail, "push it again, or use an image that the registry has"
	if answer := missing(p); answer != nil {
		cause = absence(p, answer)
	} else if p.Err.Reason == registry.Denied {
		if p.Untried() != nil || j.nodesMayLogIn(p) {
			j.denied(p)
			return
		}
		cause, help = registryName(p.Ref)+" refuses the pod's access", "give the pod a pull secret that works:\n"+createCommand(p, "NAME")
	}
	where := "only some nodes hold"
	if p.Held.Everywhere {
		where = "a new node could not pull"
	}
	if local := j.Cluster.Local(); local.Product != "" && !p.Held.Everywhere {
		help = loadHelp(local, p)
	}
	j.add(nameImageOnlyOnNodes, p, check.Finding{Doubts: check.NotYet, Message: fmt.Sprintf("%s %s: %s", where, p.Image.Name, cause), Help: help})
}
