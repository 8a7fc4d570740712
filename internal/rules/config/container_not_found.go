package config

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var containerNotFound = &check.Rule{
	Name:     "container-not-found",
	Stage:    check.StageConfig,
	Predicts: statuses,
	Summary:  "A resourceFieldRef names a container that the pod does not have.",
	Doc: "The API server does not check `containerName`, so this often follows the renaming of a container. In a variable it can be left out.\n\n" +
		"It is a warning where an operator or a mutating webhook may add the container, and so with no cluster.",
	NeverHeals: true,
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			for _, c := range w.Containers {
				for i, variable := range c.Env {
					if from := variable.ValueFrom; from != nil && from.ResourceFieldRef != nil {
						findContainer(pass, w, from.ResourceFieldRef, c.Path.Child("env").Index(i).Child("valueFrom"), c.Name)
					}
				}
			}
			for i := range w.Pod.Spec.Volumes {
				volume := &w.Pod.Spec.Volumes[i]
				if (volume.DownwardAPI != nil || volume.Projected != nil) && setUp(w, volume.Name) {
					findContainersOfVolume(pass, w, volume, w.Path.Child("volumes").Index(i))
				}
			}
		}
	},
}

func findContainersOfVolume(pass *check.Pass, w *workload.Workload, volume *corev1.Volume, at object.Path) {
	each := func(source object.Path, files []corev1.DownwardAPIVolumeFile) {
		for i, file := range files {
			findContainer(pass, w, file.ResourceFieldRef, source.Child("downwardAPI.items").Index(i), "")
		}
	}
	if volume.DownwardAPI != nil {
		each(at, volume.DownwardAPI.Items)
		return
	}
	for i, source := range volume.Projected.Sources {
		if source.DownwardAPI != nil {
			each(at.Child("projected.sources").Index(i), source.DownwardAPI.Items)
		}
	}
}

// findContainer takes the container that has the variable, or "" for a volume.
func findContainer(pass *check.Pass, w *workload.Workload, ref *corev1.ResourceFieldSelector, parent object.Path, user string) {
	if ref == nil || ref.ContainerName == "" || w.ImagesOnly {
		return
	}
	names := make([]string, len(w.Containers))
	for i, c := range w.Containers {
		names[i] = c.Name
	}
	if slices.Contains(names, ref.ContainerName) ||
		slices.ContainsFunc(append(names, ref.ContainerName), func(name string) bool { return needs.Placeholder(pass.Facts, name) }) {
		return
	}
	finding := check.Finding{
		Object: w.Object, Container: user, Field: parent.Child("resourceFieldRef.containerName"),
		Message: fmt.Sprintf("the pod has no container named %q", ref.ContainerName), Help: "its containers: " + suggest.List(names, 5),
	}
	if user == "" {
		finding.Predicts = check.FailedMount
	}
	if near := suggest.Nearest(ref.ContainerName, names); near != "" {
		finding.Help, finding.Fix = "did you mean "+near+"?", check.Guess(finding.Field, near)
	}
	mutation.Allow(pass.Cluster, w, mutation.AddContainer, &finding)
	pass.Report(finding)
}
