package storage

import (
	"fmt"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var provisionerNotInstalled = &check.Rule{
	Name:     "provisioner-not-installed",
	Stage:    check.StageStorage,
	Predicts: []check.Status{check.FailedScheduling},
	Summary:  "A claim's StorageClass needs a cloud's CSI driver that the cluster does not have.",
	Doc: "The claim then waits for ever for an external provisioner. This is what `gp2` does on an EKS cluster without the EBS add-on.\n\n" +
		"kcheck can tell, because these drivers always install a CSIDriver object. Other provisioners may not, so they are not checked. " +
		"It is a warning if the deploy has something that may install the driver, such as a HelmRelease.",
	Check: func(pass *check.Pass) {
		for _, claim := range binding.Of(pass.Facts).Claims {
			if claim.Outcome != binding.Dynamic || len(claim.Volumes) > 0 {
				continue
			}
			driver, known := cloudDrivers[claim.Class.Provisioner]
			if known && cluster.Get[*storagev1.CSIDriver](pass.Cluster, "", driver).Absent() {
				reportClaim(pass, claim, classField(claim), unlessInstalled(pass, check.Finding{
					Absent:  &object.Ref{Kind: "CSIDriver", Name: driver},
					Message: fmt.Sprintf("StorageClass %q needs the CSI driver %s, which is not installed", claim.ClassName, driver),
					Help:    "install the driver, or use a class whose provisioner runs in this cluster",
				}))
			}
		}
	},
}

// unlessInstalled lowers the finding about a driver that the deploy may bring.
func unlessInstalled(pass *check.Pass, finding check.Finding) check.Finding {
	if by := needs.Installer(pass.Facts); by != nil {
		finding.Doubts |= check.MayBeSupplied
		finding.Help += fmt.Sprintf("\nThis is no fault if %s installs it.", by.Ref())
	}
	return finding
}

const (
	awsDisk    = "ebs.csi.aws.com"
	googleDisk = "pd.csi.storage.gke.io"
	azureDisk  = "disk.csi.azure.com"
)

// cloudDrivers maps provisioners to the CSI drivers that do their work.
var cloudDrivers = map[string]string{
	awsDisk: awsDisk, "kubernetes.io/aws-ebs": awsDisk,
	googleDisk: googleDisk, "kubernetes.io/gce-pd": googleDisk,
	azureDisk: azureDisk, "kubernetes.io/azure-disk": azureDisk,
	"efs.csi.aws.com": "efs.csi.aws.com", "file.csi.azure.com": "file.csi.azure.com",
}
