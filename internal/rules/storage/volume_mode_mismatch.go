package storage

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
)

var volumeModeMismatch = &check.Rule{
	Name:     "volume-mode-mismatch",
	Stage:    check.StageStorage,
	Predicts: []check.Status{check.FailedMount},
	Summary:  "A Block claim is mounted as a folder, or a Filesystem claim is used as a device.",
	Doc: "A claim with `volumeMode: Block` goes under `volumeDevices`, and any other under `volumeMounts`. The API server accepts either, " +
		"and the kubelet then refuses the volume.",
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			for _, mount := range binding.Of(pass.Facts).Mounts[w] {
				if claim := mount.Of(0); claim != nil && claim.PersistentVolumeClaim != nil {
					checkMode(pass, w, mount.Volume, ptr.Deref(claim.Spec.VolumeMode, corev1.PersistentVolumeFilesystem))
				}
			}
		}
	},
}

func checkMode(pass *check.Pass, w *workload.Workload, volume string, mode corev1.PersistentVolumeMode) {
	for _, c := range w.Containers {
		report := func(list string, i int, help string) {
			pass.Report(check.Finding{
				Object: w.Object, Container: c.Name, Field: c.Path.Child(list).Index(i).Child("name"),
				Message: fmt.Sprintf("the volume %q has the volumeMode %s, but is listed under %s", volume, mode, list), Help: help,
			})
		}
		for i, mount := range c.VolumeMounts {
			if mount.Name == volume && mode == corev1.PersistentVolumeBlock {
				report("volumeMounts", i, "list it under volumeDevices, or remove volumeMode from the claim")
			}
		}
		for i, device := range c.VolumeDevices {
			if device.Name == volume && mode == corev1.PersistentVolumeFilesystem {
				report("volumeDevices", i, "list it under volumeMounts, or give the claim volumeMode: Block")
			}
		}
	}
}
