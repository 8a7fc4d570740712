package storage

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var volumeDriverNotFound = &check.Rule{
	Name:     "volume-driver-not-found",
	Stage:    check.StageStorage,
	Predicts: []check.Status{check.FailedMount},
	Summary:  "A csi volume in a pod, or the PersistentVolume of its claim, names a driver that is not installed.",
	Doc: "The kubelet mounts such a volume only if a CSIDriver object of that name exists. " +
		"This is what a pod with a Secrets Store volume meets on a cluster without that driver.\n\n" +
		"The driver of a PersistentVolume can work without that object. So a missing one is an error only for a cloud's driver, which always has it. " +
		"For any other driver it is a warning, given only if no node has registered the driver.\n\n" +
		"It is a warning if the deploy has something that may install the driver, such as a HelmRelease. A volume that no container mounts needs no driver.",
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			for i := range w.Pod.Spec.Volumes {
				if v := &w.Pod.Spec.Volumes[i]; v.CSI != nil && v.CSI.Driver != "" && w.Mounts(v.Name) && !needs.Placeholder(pass.Facts, v.CSI.Driver) {
					checkDriver(pass, w, v.CSI.Driver, w.Path.Child("volumes").Index(i).Child("csi.driver"))
				}
			}
			for _, mount := range binding.Of(pass.Facts).Mounts[w] {
				if driver := staticDriver(mount); driver != "" && w.Mounts(mount.Volume) && !needs.Placeholder(pass.Facts, driver) {
					checkStaticDriver(pass, w, driver, mount)
				}
			}
		}
	},
}

func checkDriver(pass *check.Pass, w *workload.Workload, name string, field object.Path) {
	if finding, found := missingDriver(pass, w, name, field); found {
		pass.Report(finding)
	}
}

func missingDriver(pass *check.Pass, w *workload.Workload, name string, field object.Path) (check.Finding, bool) {
	driver := cluster.Get[*storagev1.CSIDriver](pass.Cluster, "", name)
	if driver.Unknown != nil {
		return check.Finding{
			Object: w.Object, Field: field, Message: fmt.Sprintf("the CSI driver %s was not looked up", name), Unknown: driver.Unknown,
		}, !driver.Present()
	}
	return unlessInstalled(pass, check.Finding{
		Object: w.Object, Field: field, Absent: &object.Ref{Kind: "CSIDriver", Name: name},
		Message: fmt.Sprintf("the CSI driver %s is not installed", name),
		Help:    "install it, or use one that `kubectl get csidrivers` lists",
	}), !driver.Present()
}

// staticDriver names the CSI driver of all the volumes that a mount may get.
func staticDriver(mount binding.Mount) string {
	driver := ""
	for _, claim := range mount.Claims {
		if claim.Outcome != binding.Static {
			return ""
		}
		for _, volume := range claim.Volumes {
			if volume.Spec.CSI == nil || driver != "" && driver != volume.Spec.CSI.Driver {
				return ""
			}
			driver = volume.Spec.CSI.Driver
		}
	}
	return driver
}

func checkStaticDriver(pass *check.Pass, w *workload.Workload, name string, mount binding.Mount) {
	finding, found := missingDriver(pass, w, name, mount.Path)
	if !found || registered(pass.Cluster, name) {
		return
	}
	if finding.Grade() != check.Unverified && cloudDrivers[name] != name {
		finding.Doubts |= check.Inferred
		finding.Message = "there is no sign of the CSI driver " + name
	}
	finding.Message = fmt.Sprintf("claim %q has a CSI volume, and %s", mount.Name, finding.Message)
	pass.Report(finding)
}

type registeredKey string

// registered goes by the annotation in which a kubelet lists its drivers.
func registered(view *cluster.View, driver string) bool {
	return nodeset.Derive(view, registeredKey(driver), func(table *nodeset.Table) bool {
		return !table.All().Where(func(node *corev1.Node) bool {
			return strings.Contains(node.Annotations["csi.volume.kubernetes.io/nodeid"], strconv.Quote(driver)+":")
		}).Empty()
	})
}
