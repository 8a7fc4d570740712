package start

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

var memoryVolumeOverLimit = &check.Rule{
	Name:     "memory-volume-over-limit",
	Stage:    check.StageStart,
	Predicts: []check.Status{check.OOMKilled},
	Summary:  "A memory-backed emptyDir is larger than the memory limit of its writers.",
	Doc: "Files in an `emptyDir` with `medium: Memory` count against the limit of the container that writes them, and outlast its restarts. " +
		"The container is killed before the volume reaches its `sizeLimit`.\n\nIt is a warning, since the volume may never fill.",
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			for i, volume := range w.Pod.Spec.Volumes {
				dir := volume.EmptyDir
				if dir == nil || dir.Medium != corev1.StorageMediumMemory || dir.SizeLimit == nil || w.ImagesOnly {
					continue
				}
				if limit := writersLimit(w, volume.Name); limit.Sign() > 0 && limit.Cmp(*dir.SizeLimit) < 0 {
					pass.Report(check.Finding{
						Doubts: check.Inferred, Object: w.Object, Field: w.Path.Child("volumes").Index(i).Child("emptyDir.sizeLimit"),
						Message: fmt.Sprintf("the volume %q may hold %s in memory, but its writers are limited to %s",
							volume.Name, new(dir.SizeLimit.DeepCopy()), &limit),
						Help: "raise the memory limit to cover both the volume and the program, or lower sizeLimit",
					})
				}
			}
		}
	},
}

// writersLimit sums the limits of a volume's writers. It is zero if one has none.
func writersLimit(w *workload.Workload, volume string) resource.Quantity {
	var total resource.Quantity
	for i := range w.Containers {
		c := &w.Containers[i]
		if !c.Writes(volume) {
			continue
		}
		limit := memoryLimit(w, c)
		if limit == nil {
			return resource.Quantity{}
		}
		total.Add(*limit)
	}
	return total
}
