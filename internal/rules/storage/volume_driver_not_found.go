package storage

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/workload"
)

var volumeDriverNotFound = &check.Rule{
	Name:     "volume-driver-not-found",
	Stage:    check.StageStorage,
	Predicts: []check.Status{check.FailedMount},
	Summary:  "A csi volume in a pod names a driver that is not installed.",
	Doc: "The kubelet mounts such a volume only if a CSIDriver object of that name exists. This is what a pod with a Secrets Store volume meets on a cluster without that driver.\n\n" +
		"It is a warning if the deploy has something that may install the driver, such as a HelmRelease. A volume that no container mounts needs none.",
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			for i := range w.Pod.Spec.Volumes {
				if v := &w.Pod.Spec.Volumes[i]; v.CSI != nil && v.CSI.Driver != "" && mounted(w, v.Name) && !needs.Placeholder(pass.Facts, v.CSI.Driver) {
					checkDriver(pass, w, v.CSI.Driver, w.Path.Child("volumes").Index(i).Child("csi.driver"))
				}
			}
		}
	},
}

func mounted(w *workload.Workload, volume string) bool {
	return slices.ContainsFunc(w.Containers, func(c workload.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume })
	})
}

func checkDriver(pass *check.Pass, w *workload.Workload, name string, field object.Path) {
	switch driver := cluster.Get[*storagev1.CSIDriver](pass.Cluster, "", name); {
	case driver.Present():
	case driver.Unknown != nil:
		pass.Report(check.Finding{
			Severity: check.Unverified, Object: w.Object, Field: field, Message: fmt.Sprintf("the CSI driver %s was not looked up", name), Unknown: driver.Unknown,
		})
	default:
		pass.Report(unlessInstalled(pass, check.Finding{
			Severity: check.Error, Object: w.Object, Field: field, Absent: &object.Ref{Kind: "CSIDriver", Name: name},
			Message: fmt.Sprintf("the CSI driver %s is not installed", name),
			Help:    "install it, or use one that `kubectl get csidrivers` lists",
		}))
	}
}
