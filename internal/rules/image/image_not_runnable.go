package image

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

const nameImageNotRunnable = "image-not-runnable"

var imageNotRunnable = &check.Rule{
	Name:     nameImageNotRunnable,
	Stage:    check.StageImage,
	Predicts: []check.Status{check.CreateContainerError, check.ImagePullBackOff},
	Summary:  "The name resolves to something that is not a container image.",
	Doc: "Registries also hold Helm charts, signatures and other artifacts, often under names close to the image's. " +
		"Image volumes may mount any artifact, and a pod with a RuntimeClass may run WebAssembly, so neither is an error.\n\n" +
		"Images in Docker's old schema 1 format are an error on containerd 2, and a warning elsewhere.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *pullWalk) artifact(p *pull.Pull) {
	if p.Image.Volume || p.Workload.Pod.Spec.RuntimeClassName != nil && !strings.Contains(p.Resolved.Artifact, "Helm") {
		return
	}
	j.add(nameImageNotRunnable, p, check.Finding{
		Message: fmt.Sprintf("%s is %s, not a container image", p.Image.Name, p.Resolved.Artifact),
		Help:    "use the name of the application's image, which is usually in a neighbouring repository",
	})
}

func (j *pullWalk) unsupported(p *pull.Pull, answer *registry.Error) {
	nodes := p.Placement.Likely()
	refusing := nodes.Where(func(node *corev1.Node) bool {
		return strings.HasPrefix(node.Status.NodeInfo.ContainerRuntimeVersion, "containerd://2")
	}).Len()
	doubts := check.DependsOnCluster
	if refusing > 0 && refusing == nodes.Len() {
		doubts = check.NoDoubt
	}
	j.add(nameImageNotRunnable, p, check.Finding{
		Doubts: doubts, Predicts: check.ImagePullBackOff,
		Message: fmt.Sprintf("%s is in a format that current runtimes refuse: %s", p.Image.Name, answer.Detail),
		Help:    "build and push it again with a current tool, or use a newer tag",
	})
}
