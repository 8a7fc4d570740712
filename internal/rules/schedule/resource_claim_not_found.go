package schedule

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/devices"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var resourceClaimNotFound = &check.Rule{
	Name:     "resource-claim-not-found",
	Stage:    check.StageSchedule,
	Topic:    "device claims",
	Predicts: failedScheduling,
	Summary:  "A pod's ResourceClaim or ResourceClaimTemplate, or a DeviceClass that it asks for, does not exist.",
	Doc: "The scheduler waits for every entry of `resourceClaims`, even one that no container uses. A DeviceClass comes with the driver for the device.\n\n" +
		"It is a warning if the deploy has something that may make the object, such as a HelmRelease. " +
		"Before Kubernetes 1.34 it is unverified, since the feature may be off. kcheck does not check whether a node has a free device.",
	YieldsAtField: []string{"invalid-name"},
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			for i, claim := range w.Pod.Spec.ResourceClaims {
				if need := claimNeed(w, i, claim); need.Name != "" && scheduler.Starts(w) {
					checkClaim(pass, need)
				}
			}
		}
	},
}

var devicesOptional = &cluster.Unknown{
	Cause: "before Kubernetes 1.34, dynamic resource allocation may be switched off", Remedy: "look with `kubectl get deviceclasses`",
}

func claimNeed(w *workload.Workload, i int, claim corev1.PodResourceClaim) needs.Need {
	switch at := w.Path.Child("resourceClaims").Index(i); {
	case claim.ResourceClaimName != nil:
		return needs.Need{Workload: w, Kind: object.ResourceClaims, Name: *claim.ResourceClaimName, Field: at.Child("resourceClaimName")}
	case claim.ResourceClaimTemplateName != nil:
		return needs.Need{
			Workload: w, Kind: object.ResourceClaimTemplates, Name: *claim.ResourceClaimTemplateName, Field: at.Child("resourceClaimTemplateName"),
		}
	}
	return needs.Need{}
}

func findDeviceObject(facts *check.Facts, need needs.Need) (*object.Object, *cluster.Unknown) {
	if devices.Optional(facts.Cluster) {
		return facts.Cluster.WrittenAs(need.Kind, need.Namespace(), need.Name), devicesOptional
	}
	return need.Find(facts)
}

func checkClaim(pass *check.Pass, need needs.Need) {
	claim, unknown := findDeviceObject(pass.Facts, need)
	if claim == nil {
		finding := need.Missing(pass.Facts, unknown, "add it to the deploy, or remove this entry")
		if maker := need.LikelyMaker(pass.Facts); maker != nil {
			finding.Doubt(check.MayBeSupplied, fmt.Sprintf("It works if the operator of %s makes it.", maker.Ref()))
		}
		pass.Report(finding)
		return
	}
	for _, name := range devices.ClassesOf(claim) {
		class := needs.Need{Workload: need.Workload, Kind: object.DeviceClasses, Name: name, Field: need.Field}
		found, unknown := findDeviceObject(pass.Facts, class)
		if found != nil {
			continue
		}
		finding := class.Missing(pass.Facts, unknown, "install the driver for the device")
		// The name to mend is in the claim, not at this field.
		finding.Message, finding.Fix = fmt.Sprintf("%s asks for a device, but %s", need, finding.Message), nil
		if by := needs.Installer(pass.Facts); by != nil {
			finding.Doubt(check.MayBeSupplied, fmt.Sprintf("This is no fault if %s installs it.", by.Ref()))
		}
		pass.Report(finding)
		return
	}
}
