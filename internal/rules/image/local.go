package image

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

// localImage reports a failed pull of an image that was, by the evidence,
// built on the user's machine and never pushed.
func (j *pullWalk) localImage(p *pull.Pull) bool {
	answer, local := missing(p), j.Cluster.Local().Product != ""
	strangerRefused := p.Err.Reason == registry.Denied && len(p.Secrets) == 0 && p.Resolved == nil && len(p.Held.Digests) == 0
	if answer == nil && !strangerRefused {
		return false
	}
	unpublished := p.Ref.Official() && answer != nil && answer.Reason == registry.RepositoryMissing
	seen := p.Held.Somewhere() && (local || unpublished) || p.Held.InDocker
	presumed := unpublished && nearOfficial(p.Ref) == "" && (local || p.Placement.Unknown != nil)
	switch {
	case !seen && !presumed:
		return false
	case p.Image.Policy == corev1.PullAlways:
		j.pulled(p, answer)
	default:
		j.notLoaded(p, answer)
	}
	return true
}

// mayBeLoaded reports that nodes may hold the image unseen, in a place where
// people do load images by hand.
func (j *pullWalk) mayBeLoaded(p *pull.Pull) bool {
	return p.Image.Policy != corev1.PullAlways && p.Held.Unknown != nil && (j.Cluster.Local().Product != "" || p.Placement.Unknown != nil)
}

// otherTags is a line of help for an image that was loaded under another tag.
// Whoever may create a workload need not be allowed to read nodes.
func (j *pullWalk) otherTags(p *pull.Pull) string {
	if j.Cluster.Target.Confidential || p.Held.Somewhere() {
		return ""
	}
	tags := p.OtherTags(j.Cluster)
	if len(tags) == 0 {
		return ""
	}
	return fmt.Sprintf("\nThe cluster holds %s under other tags: %s.", p.Ref.Familiar(), suggest.List(tags, 5))
}

func registryName(ref registry.Reference) string {
	if ref.Host == registry.DockerHub {
		return "Docker Hub"
	}
	return ref.Host
}

// refusal completes "Docker Hub, which ...".
func refusal(p *pull.Pull, answer *registry.Error) string {
	switch {
	case p.Err.Reason == registry.Denied && answer != nil:
		return `has no such image and answers "access denied"`
	case answer != nil:
		return "does not have it"
	}
	return `answers "access denied"`
}

func clusterName(local cluster.Local) string {
	if local.Product == "" {
		return "the node"
	}
	return string(local.Product)
}

// loadHelp gives the commands that put an image into a local cluster.
func loadHelp(local cluster.Local, p *pull.Pull) string {
	image := p.Image.Name
	switch local.Product {
	case cluster.Minikube:
		minikube := "minikube"
		if local.Name != "" && local.Name != "minikube" {
			minikube += " -p " + local.Name
		}
		return fmt.Sprintf("load it into minikube:\n  %[1]s image load %[2]s\n"+
			"or build it there, after pointing Docker at minikube:\n"+
			"  eval $(%[1]s docker-env)                                  # sh, bash, zsh\n"+
			"  & %[1]s docker-env --shell powershell | Invoke-Expression  # PowerShell\n"+
			"  docker build -t %[2]s .", minikube, image)
	case cluster.Kind:
		return fmt.Sprintf("load it into kind:\n  kind load docker-image %s --name %s", image, local.Name)
	case cluster.K3d:
		return fmt.Sprintf("import it into k3d:\n  k3d image import %s -c %s", image, local.Name)
	case cluster.MicroK8s:
		return fmt.Sprintf("import it into MicroK8s:\n  docker save %s | microk8s images import", image)
	case cluster.RancherDesktop, cluster.Colima:
		return fmt.Sprintf("build it with the cluster's own runtime:\n  docker build -t %[1]s . "+
			"            # moby\n  nerdctl -n k8s.io build -t %[1]s .  # containerd", image)
	case cluster.DockerDesktop, cluster.OrbStack:
		return fmt.Sprintf("build it with the Docker that the cluster shares:\n  docker build -t %s .", image)
	}
	return fmt.Sprintf("load it with your cluster's command:\n  minikube image load %[1]s\n  kind load docker-image %[1]s\n  k3d image import %[1]s", image)
}
