package change

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var deletesData = &check.Rule{
	Name:     "deletes-data",
	Stage:    check.StageChange,
	Predicts: []check.Status{check.Deleted},
	Summary:  "The deploy deletes a PersistentVolumeClaim or a Namespace.",
	Doc: "Helm deletes what a chart no longer has, and so do Flux and Argo CD where they are told to prune. " +
		"Renaming a claim deletes the one with the old name. A Helm hook is deleted and created again on each upgrade, " +
		"and Flux's `force` does the same to an object whose update is refused.\n\n" +
		"This is always a warning, since it may be meant. The help gives the annotation that keeps the object.",
	Check: func(pass *check.Pass) {
		claims, namespaces := object.KindOf[*corev1.PersistentVolumeClaim](), object.KindOf[*corev1.Namespace]()
		gone := map[string]bool{}
		for _, o := range pass.Cluster.Removed(namespaces, "") {
			gone[o.Name()] = true
			reportRemoved(pass, o)
		}
		for _, o := range pass.Cluster.Removed(claims, pass.Namespaces()...) {
			if !gone[o.Namespace()] {
				reportRemoved(pass, o)
			}
		}
		for _, d := range pass.Cluster.HandedOver() {
			if d.Written.GVK == claims.GroupVersionKind || d.Written.GVK == namespaces.GroupVersionKind {
				reportHandedOver(pass, d)
			}
		}
		for _, o := range pass.Scope.Objects {
			if o.GVK == claims.GroupVersionKind || o.GVK == namespaces.GroupVersionKind {
				reportRecreated(pass, pass.Cluster.Change(o))
			}
		}
	},
}

// loss completes "... deletes it, ...".
func loss(view *cluster.View, live *object.Object) string {
	claim, isClaim := live.Value.(*corev1.PersistentVolumeClaim)
	if !isClaim {
		return "with everything in it"
	}
	volume := cluster.Before[*corev1.PersistentVolume](view, "", claim.Spec.VolumeName)
	if volume.Present() && volume.Value.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
		return "and its volume is released: the data stays, but no new claim gets it"
	}
	return "with the data on its volume"
}

func reportRemoved(pass *check.Pass, live *object.Object) {
	kind, _ := object.Builtin(live.GVK)
	unit := pass.Cluster.Remover(kind, live)
	finding := check.Finding{
		Doubts:  check.NotFatal,
		Message: fmt.Sprintf("%s is no longer in the deploy, so %s deletes it, %s", live.Ref(), unit.Describe(), loss(pass.Cluster, live)),
		Help:    "if that is not meant, put it back, or first mark the live one:\n  " + unit.KeepAnnotation(),
	}
	if unit.MayKeep != "" {
		finding.Message = fmt.Sprintf("%s is no longer in the deploy, and may be deleted, %s", live.Ref(), loss(pass.Cluster, live))
		finding.Help = "if that is not meant, put it back"
	}
	pass.AtUnit(&finding)
	pass.Report(finding)
}

func reportHandedOver(pass *check.Pass, d *cluster.Deployed) {
	pass.Report(check.Finding{
		Doubts: check.NotFatal, Position: d.Written.Source.Locate(""),
		Message: fmt.Sprintf("%s is renamed or removed, so Flux may delete %s before its new owner takes it over, %s",
			d.Unit.Scope().Deployer.Ref(), d.Written.Ref(), loss(pass.Cluster, d.Written)),
		Help: "first deploy this annotation on it, in a change of its own:\n  " + d.Uninstaller.KeepAnnotation(),
	})
}

func reportRecreated(pass *check.Pass, change cluster.Change) {
	step := pass.Cluster.Unit().StepOf(change.Written)
	if step.Hook() && !step.RemadeEachDeploy() || !step.Hook() && change.Action != apply.Recreate {
		return
	}
	kind := change.Written.GVK.Kind
	finding := check.Finding{
		Doubts: check.NotFatal, Object: change.After,
		Message: fmt.Sprintf("%s deletes the live %s to make it anew, %s", change.Method.Tool, kind, loss(pass.Cluster, cmp.Or(change.Before, change.Written))),
		Help:    "undo the change that cannot be made in place, or stop forcing the update",
	}
	if step.Hook() {
		finding.Message = fmt.Sprintf("the %s is a hook, so each upgrade deletes it, %s", kind, loss(pass.Cluster, cmp.Or(change.Before, change.Written)))
		finding.Help = "make it an ordinary object, by removing its hook annotations. While it is being deleted, whatever needs it is refused"
	}
	pass.Report(finding)
}
