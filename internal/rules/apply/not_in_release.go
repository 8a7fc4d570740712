package apply

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
)

var notInRelease = &check.Rule{
	Name:     "not-in-release",
	Stage:    check.StageApply,
	Topic:    "Helm's ownership",
	Predicts: []check.Status{check.Rejected},
	Summary:  "A chart has an object that exists already, and is not part of the release.",
	Doc: "Helm refuses to install or upgrade with \"exists and cannot be imported into the current release\". Deploy once with `--take-ownership`, " +
		"delete the live object, or give the chart's one another name. Flux takes objects over by default.\n\n" +
		"It is an error if the cluster shows that Helm has installed this release, and a warning on a first install, " +
		"since another tool may deploy the chart. If the objects belong to a release of another name, name that one with `--release`.",
	Check: func(pass *check.Pass) {
		for change := range updates(pass.Facts) {
			if change.Foreign != nil {
				pass.Report(describeForeign(change, pass.Cluster.Unit().Name))
			}
		}
	},
}

var otherReleaseName = &cluster.Unknown{
	Cause: "the chart was rendered under another release name than the live one", Remedy: "name the release with --release, and its namespace with -n",
}

func describeForeign(change cluster.Change, release string) check.Finding {
	o, other := change.After, change.Foreign.Release
	finding := check.Finding{
		Object: o, Field: "metadata.name",
		Message: fmt.Sprintf("the %s exists already and is not part of the release %s, so Helm refuses to touch it", o.GVK.Kind, release),
		Help:    "deploy once with helm's --take-ownership, or delete the live one first:\n  " + kubectlOn("delete", o),
	}
	if o.GVK.Kind == "PersistentVolumeClaim" || o.GVK.Kind == "PersistentVolume" || o.GVK.Kind == "Namespace" {
		finding.Help = "deploy once with helm's --take-ownership, or leave it out of the chart"
	}
	switch {
	case other != "" && !change.Foreign.Sure:
		finding.Message, finding.Help, finding.Unknown = fmt.Sprintf("the live %s belongs to the release %s", o.GVK.Kind, other), "", otherReleaseName
	case other != "":
		finding.Message = fmt.Sprintf("the live %s belongs to the release %s, so Helm refuses to give it to %s", o.GVK.Kind, other, release)
		finding.Help = "give it a name of its own in each release, or leave it out of one"
	case !change.Foreign.Sure:
		finding.Doubt(check.Inferred, "It works if another tool than Helm deploys the chart.")
	}
	return finding
}
