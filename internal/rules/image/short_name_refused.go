package image

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/platform"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

const nameShortNameRefused = "short-name-refused"

var shortNameRefused = &check.Rule{
	Name:     nameShortNameRefused,
	Stage:    check.StageImage,
	Predicts: []check.Status{check.ImagePullBackOff},
	Summary:  "An image's name has no registry, and the nodes run CRI-O.",
	Doc: "To containerd, `nginx` means Docker Hub. CRI-O tries the search list in the node's `registries.conf`, and from 1.34 on it refuses the name " +
		"if that list has several entries and no alias decides. The pod then shows `ImageInspectError`. This is common on Oracle's OKE.\n\n" +
		"It is a warning, since kcheck cannot read that file. OpenShift does not refuse short names, and draws no finding.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

// enforcesShortNames is the x of the first CRI-O 1.x that does so by default.
const enforcesShortNames = 34

func (j *pullWalk) shortName(p *pull.Pull) {
	if p.Placeholder != nil || p.NameError != nil || p.Ref.Host != registry.DockerHub || p.Image.Policy == corev1.PullNever || p.Cached() {
		return
	}
	first, _, hasSlash := strings.Cut(p.Image.Name, "/")
	nodes := p.Placement.Likely()
	if hasSlash && strings.Contains(first, ".") || nodes.Empty() {
		return
	}
	if nodes.Common(platform.Running(j.Cluster, platform.CRIO, enforcesShortNames)) == 0 || platform.OpenShift(j.Cluster, p.Workload) {
		return
	}
	full := registry.DockerHub + "/" + p.Image.Name
	if !hasSlash {
		full = registry.DockerHub + "/library/" + p.Image.Name
	}
	j.add(nameShortNameRefused, p, check.Finding{
		Doubts:  check.DependsOnCluster,
		Message: fmt.Sprintf("%s names no registry, and CRI-O refuses such a short name if it has several registries to search", p.Image.Name),
		Help:    "write it in full, as " + full, Fix: check.Guess(p.Image.Path, full),
	})
}
