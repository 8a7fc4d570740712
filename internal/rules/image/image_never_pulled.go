package image

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
)

const nameImageNeverPulled = "image-never-pulled"

var imageNeverPulled = &check.Rule{
	Name:     nameImageNeverPulled,
	Stage:    check.StageImage,
	Topic:    "images on nodes",
	Predicts: []check.Status{check.ErrImageNeverPull},
	Summary:  "The pull policy is Never, and nodes do not hold the image.",
	Doc: "Each node reports the images that it holds, and it is an error if none has this one. A node reports at most 50 images, and five names for each. " +
		"If its list is that full, it may hold the image all the same.\n\n" +
		"On a shared cluster `Never` is a warning even if the image is there: a new node lacks it, " +
		"and the kubelet deletes unused images when its disk fills. If your node image includes it, declare that with `--preloaded`.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *pullWalk) never(p *pull.Pull) {
	local, held, name := j.Cluster.Local(), p.Held, p.Image.Name
	finding := check.Finding{
		Doubts: check.MayBeSupplied,
		Help: "push it to a registry and use IfNotPresent, or put it on every node. If the node image includes it, declare that with " +
			j.Settings.Name(check.SettingPreloaded),
	}
	if local.Product != "" {
		finding.Help = loadHelp(local, p)
	}
	switch {
	case held.Declared, held.Everywhere && !j.shared(p), pulledBySibling(p):
		return
	case held.Everywhere:
		finding.Message = fmt.Sprintf("the pull policy Never works only while every node keeps %s, and a new node will lack it", name)
	case held.Somewhere():
		finding.Message = fmt.Sprintf("only some nodes list %s, and the pull policy Never stops the others from pulling it", name)
	case held.Unknown != nil && !j.shared(p):
		finding.Unknown = held.Unknown
		finding.Message, finding.Help = "the pull policy is Never, and it is unknown whether nodes hold "+name, held.Unknown.Remedy
	case held.Unknown != nil, held.Of == 0:
		finding.Message = fmt.Sprintf("no node lists %s, and the pull policy Never stops them from pulling it", name)
	case held.InDocker:
		finding.Doubts = check.NoDoubt
		finding.Message = fmt.Sprintf("%s is in your Docker but not in %s, and the pull policy is Never", name, local.Product)
	default:
		finding.Doubts = check.NoDoubt
		finding.Message = fmt.Sprintf("no node holds %s, and the pull policy Never stops them from pulling it", name)
	}
	finding.Help += j.otherTags(p)
	j.add(nameImageNeverPulled, p, finding)
}

// pulledBySibling reports that another container brings the image to the node.
// Init containers take turns, so for one of them it must be an earlier one.
func pulledBySibling(p *pull.Pull) bool {
	inits := p.Workload.Pod.Spec.InitContainers
	pulls := func(c corev1.Container) bool { return c.Image == p.Image.Name && c.ImagePullPolicy != corev1.PullNever }
	if i := slices.IndexFunc(inits, func(c corev1.Container) bool { return c.Name == p.Image.ContainerName() }); i >= 0 {
		return slices.ContainsFunc(inits[:i], pulls)
	}
	return slices.ContainsFunc(inits, pulls) || slices.ContainsFunc(p.Workload.Pod.Spec.Containers, pulls)
}

// shared reports a cluster whose nodes come and go, so that nobody loads
// images into them by hand.
func (j *pullWalk) shared(p *pull.Pull) bool {
	if j.Cluster.Local().Product != "" {
		return false
	}
	return j.Cluster.Target.Origin == cluster.Profile || len(j.Cluster.Nodes().Items) > 1 || placement.Growth(j.Facts, p.Workload.Pod) != ""
}
