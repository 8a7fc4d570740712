package apply

import (
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/dryrun"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var immutableField = &check.Rule{
	Name:     "immutable-field",
	Stage:    check.StageApply,
	Topic:    "immutable fields",
	Predicts: []check.Status{check.Rejected},
	Summary:  "The manifest changes a field of the live object that cannot be changed.",
	Doc: "The fields that are fixed once an object exists are a workload's selector, a StatefulSet's claim templates, " +
		"`serviceName` and `podManagementPolicy`, a Job's template, nearly all of a Pod, a Service's `clusterIP`, a claim's spec, a Secret's type, " +
		"the data of an immutable Secret or ConfigMap, a binding's `roleRef`, and the core of a volume or class. A claim can grow once it is bound, " +
		"if its class allows that, and never shrink.\n\n" +
		"Values that the cluster filled in by itself do not count as a change. Hooks are not compared, " +
		"nor objects that Argo CD or Flux is told to recreate or to leave alone. It is a warning for a Job that deletes itself when it is done.\n\n" +
		"A snapshot lacks the values of Secrets, so a change to an immutable one is unverified. With no cluster, nothing is compared unless `--base` is given.",
	YieldsTo: []string{validate.SelectorMismatch, validate.InvalidLabel, validate.InvalidValue, validate.MissingField},
	Check: func(pass *check.Pass) {
		if !pass.Cluster.Target.ShowsDeployed() {
			return
		}
		objects := sent(pass.Facts)
		for i, findings := range eachObject(pass.Facts, objects, func(o *object.Object) []check.Finding { return forbiddenChanges(pass.Facts, o) }) {
			for _, finding := range findings {
				finding.Object = objects[i]
				pass.Report(finding)
			}
		}
	},
}

func forbiddenChanges(facts *check.Facts, o *object.Object) (findings []check.Finding) {
	kind, builtin := object.Builtin(o.GVK)
	if !builtin || !apply.HasImmutableFields(kind.Kind) || o.JSON == nil || o.LocalConfig() {
		return nil
	}
	notCompared := func(unknown *cluster.Unknown) []check.Finding {
		return []check.Finding{{Message: "it was not compared with the live " + kind.Kind, Unknown: unknown}}
	}
	change := facts.Cluster.Change(o)
	switch {
	case change.Unknown != nil && !change.Method.NeverRefused():
		return notCompared(change.Unknown)
	case change.Action != apply.Update || change.Method.RecreatesIfRefused || change.Foreign != nil && change.Foreign.Release != "":
		return nil
	case change.Before.Value.GetDeletionTimestamp() != nil:
		return nil
	}
	for _, difference := range change.Frozen {
		findings = append(findings, describeChange(o, change.Before, difference))
	}
	findings = append(findings, resize(facts.Cluster, o, change.Before)...)
	hidden := hiddenContent(change)
	switch {
	case len(findings) == 0 && hidden != nil:
		return notCompared(hidden)
	case len(findings) == 0, dryrun.Accepts(facts, o):
		return nil
	case otherRelease(o, change.Before):
		return notCompared(otherReleaseName)
	}
	varies := (kind.Kind == "Job" || kind.Kind == "Pod") && facts.Scope.Release != nil && facts.Scope.Release.VariesOnUpgrade
	for i := range findings {
		if varies {
			findings[i].Doubt(check.Inferred, "The chart was rendered as a first install. An upgrade may name the "+kind.Kind+" differently, or leave it out.")
		}
		if change.Doubt != "" {
			findings[i].Doubt(check.Inferred, change.Doubt)
		}
	}
	return findings
}

// hiddenContent says why some of the live object's fixed content cannot be seen, if so.
func hiddenContent(change cluster.Change) *cluster.Unknown {
	frozen := change.Before.GVK.Kind == "Job" || change.Before.GVK.Kind == "Pod"
	switch value := change.Before.Value.(type) {
	case *corev1.Secret:
		if ptr.Deref(value.Immutable, false) && change.Before.FromSnapshot {
			return &cluster.Unknown{Cause: "a snapshot has no values of Secrets", Remedy: "use --cluster"}
		}
	case *corev1.ConfigMap:
		frozen = ptr.Deref(value.Immutable, false)
	}
	if frozen && change.ReducedBefore() {
		return &cluster.Unknown{
			Cause: "the snapshot is an older one, with no commands, environment or values", Remedy: "take the snapshot again, or use --cluster",
		}
	}
	return nil
}

func otherRelease(o, live *object.Object) bool {
	differs := func(label string) bool {
		written, current := o.Value.GetLabels()[label], live.Value.GetLabels()[label]
		return written != "" && current != "" && written != current
	}
	return (differs("app.kubernetes.io/instance") || differs("release")) && object.FromTemplate(o)
}

func describeChange(o, live *object.Object, change apply.Difference) check.Finding {
	kind := o.GVK.Kind
	finding := check.Finding{Field: change.Field, Message: fmt.Sprintf("%s of the live %s cannot be changed", change.Within, kind)}
	what := strings.TrimPrefix(strings.TrimPrefix(string(change.Field), string(change.Within)), ".")
	switch {
	case change.From != "":
		finding.Message += strings.Replace(fmt.Sprintf(": %s would go from %s to %s", what, change.From, change.To), ":  ", ": it ", 1)
	case what != "":
		finding.Message += ", and " + what + " differs"
	}
	remove := "\n  " + kubectlOn("delete", o)
	finding.Help = "undo the change, or delete the " + kind + " first:" + remove
	switch value := live.Value.(type) {
	case *corev1.PersistentVolumeClaim, *corev1.PersistentVolume:
		finding.Help = "undo the change, or use another name and copy the data: deleting this one may delete its data"
	case *batchv1.Job:
		finding.Help = "give each run's Job a name of its own, make it a hook, or delete the old one first:" + remove
		if value.Spec.TTLSecondsAfterFinished != nil {
			finding.Doubt(check.NotYet, "The live Job deletes itself some time after it ends, and the apply works from then on.")
		}
	case *corev1.Secret, *corev1.ConfigMap:
		if change.Within == "type" {
			break
		}
		finding.Message, finding.Help = fmt.Sprintf("the live %s is immutable, and %s differs", kind, change.Field),
			"give the new content a new name, or delete the "+kind+" first:"+remove
		if object.FromTemplate(o) {
			finding.Doubt(check.Inferred, "A chart that looks up the live value gives no difference when Helm installs it.")
		}
	default:
		if kind == "StatefulSet" && change.Within != "spec.selector" {
			finding.Help = "undo the change, or delete the StatefulSet first, keeping its pods. Claims that exist stay as they are:" +
				remove + " --cascade=orphan"
		}
	}
	return finding
}

// resize judges a new size of a claim.
func resize(view *cluster.View, o, live *object.Object) []check.Finding {
	claim, ok := live.Value.(*corev1.PersistentVolumeClaim)
	if !ok {
		return nil
	}
	written, _ := o.Value.(*corev1.PersistentVolumeClaim)
	want, have := written.Spec.Resources.Requests.Storage(), claim.Spec.Resources.Requests.Storage()
	finding := check.Finding{Field: "spec.resources.requests[storage]", Help: fmt.Sprintf("keep %s, or make a new claim and copy the data", have)}
	switch className := volume.GetPersistentVolumeClaimClass(claim); {
	case want.IsZero() || want.Cmp(*have) == 0:
		return nil
	case claim.Status.Phase != corev1.ClaimBound && view.Target.IsReal():
		finding.Message, finding.Help = fmt.Sprintf("the live claim is not bound, so its size of %s cannot be changed", have),
			"delete the claim first: it holds no data yet"
	case want.Cmp(*have) < 0:
		finding.Message = fmt.Sprintf("the live claim cannot shrink from %s to %s", have, want)
		// Newer clusters let an expansion that has not happened be taken back.
		if capacity := claim.Status.Capacity.Storage(); !capacity.IsZero() && want.Cmp(*capacity) > 0 {
			return nil
		}
	default:
		class := cluster.Get[*storagev1.StorageClass](view, "", className)
		if class.Unknown != nil {
			return []check.Finding{{Field: finding.Field, Message: "whether the claim may grow was not looked up", Unknown: class.Unknown}}
		}
		finding.Message = fmt.Sprintf("the live claim cannot grow from %s to %s: it has no StorageClass that allows expansion", have, want)
		if class.Present() {
			if ptr.Deref(class.Value.AllowVolumeExpansion, false) {
				return nil
			}
			finding.Help = fmt.Sprintf("if its driver can expand volumes, set allowVolumeExpansion in the StorageClass %q. Otherwise %s",
				className, finding.Help)
		}
	}
	return []check.Finding{finding}
}
