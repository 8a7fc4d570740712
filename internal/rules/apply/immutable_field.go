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
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/immutable"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var immutableField = &check.Rule{
	Name:     "immutable-field",
	Stage:    check.StageApply,
	Topic:    "immutable fields",
	Predicts: []check.Status{check.Rejected},
	Summary:  "The manifest changes a field of the live object that cannot be changed.",
	Doc: "These are a workload's selector, a StatefulSet's claim templates, `serviceName` and `podManagementPolicy`, a Job's template, nearly all of a Pod, a Service's `clusterIP`, " +
		"a claim's spec, a Secret's type, the data of an immutable Secret or ConfigMap, a binding's `roleRef`, and the core of a volume or class. " +
		"A claim can grow once it is bound, if its class allows that, and never shrink.\n\n" +
		"Defaults and what admission added are no change. Helm and Argo CD hooks, and objects that Argo CD or Flux is told to replace, are not compared. " +
		"It is a warning for a Job that deletes itself when it is done.\n\n" +
		"A snapshot has no commands, environment or values, so changes to those are unverified. With no cluster, nothing is compared.",
	YieldsTo: []string{validate.SelectorMismatch, validate.InvalidLabel, validate.InvalidValue, validate.MissingField},
	Check: func(pass *check.Pass) {
		if origin := pass.Cluster.Target.Origin; origin == cluster.None || origin == cluster.Profile {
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
	if !builtin || !immutable.Has(kind.Kind) || o.JSON == nil {
		return nil
	}
	notCompared := func(unknown *cluster.Unknown) []check.Finding {
		return []check.Finding{{Message: "it was not compared with the live " + kind.Kind, Unknown: unknown}}
	}
	live, unknown := facts.Cluster.Before(kind, o.Namespace(), o.Value.GetName())
	switch {
	case live == nil && unknown == nil, recreated(facts, o):
		return nil
	// Neither snapshots nor the reader's role cover bindings.
	case live == nil && strings.HasSuffix(kind.Kind, "RoleBinding"):
		return nil
	case live == nil:
		return notCompared(unknown)
	case live.Value.GetDeletionTimestamp() != nil:
		return nil
	}
	redacted := facts.Cluster.Target.Origin == cluster.Snapshot
	for _, change := range immutable.Changes(o, live, immutable.Options{Tracked: expected.Tracked(facts.Scope, o, live), Redacted: redacted}) {
		findings = append(findings, describeChange(o, live, change))
	}
	findings = append(findings, resize(facts.Cluster, o, live)...)
	switch {
	case len(findings) == 0 && redacted && hidesFixedContent(live):
		return notCompared(&cluster.Unknown{Cause: "a snapshot has no commands, environment or values", Remedy: "use --cluster"})
	case len(findings) == 0, serverAccepts(facts, o):
		return nil
	case (kind.Kind == "Job" || kind.Kind == "Pod") && facts.Scope.Release != nil && facts.Scope.Release.VariesOnUpgrade:
		for i := range findings {
			findings[i].Doubt(check.Inferred, "The chart was rendered as a first install. An upgrade may name the "+kind.Kind+" differently, or leave it out.")
		}
	case otherRelease(o, live):
		return notCompared(&cluster.Unknown{Cause: "the chart was rendered under another release name than the live one", Remedy: "name the release with --release"})
	}
	return findings
}

func hidesFixedContent(live *object.Object) bool {
	switch value := live.Value.(type) {
	case *corev1.Secret:
		return ptr.Deref(value.Immutable, false)
	case *corev1.ConfigMap:
		return ptr.Deref(value.Immutable, false)
	}
	return live.GVK.Kind == "Job" || live.GVK.Kind == "Pod"
}

func otherRelease(o, live *object.Object) bool {
	differs := func(label string) bool {
		written, current := o.Value.GetLabels()[label], live.Value.GetLabels()[label]
		return written != "" && current != "" && written != current
	}
	return (differs("app.kubernetes.io/instance") || differs("release")) && object.FromTemplate(o)
}

func describeChange(o, live *object.Object, change immutable.Change) check.Finding {
	kind := o.GVK.Kind
	finding := check.Finding{Field: change.Field, Message: fmt.Sprintf("%s of the live %s cannot be changed", change.Fixed, kind)}
	what := strings.TrimPrefix(strings.TrimPrefix(string(change.Field), string(change.Fixed)), ".")
	switch {
	case change.From != "":
		finding.Message += strings.Replace(fmt.Sprintf(": %s would go from %s to %s", what, change.From, change.To), ":  ", ": it ", 1)
	case what != "":
		finding.Message += ", and " + what + " differs"
	}
	remove := fmt.Sprintf("\n  kubectl delete %s %s", strings.ToLower(kind), o.Name())
	if o.Namespace() != "" {
		remove += " -n " + o.Namespace()
	}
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
		if change.Fixed == "type" {
			break
		}
		finding.Message, finding.Help = fmt.Sprintf("the live %s is immutable, and %s differs", kind, change.Field), "give the new content a new name, or delete the "+kind+" first:"+remove
		if object.FromTemplate(o) {
			finding.Doubt(check.Inferred, "A chart that looks up the live value gives no difference when Helm installs it.")
		}
	default:
		if kind == "StatefulSet" && change.Fixed != "spec.selector" {
			finding.Help = "undo the change, or delete the StatefulSet first, keeping its pods. Claims that exist stay as they are:" + remove + " --cascade=orphan"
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
	case claim.Status.Phase != corev1.ClaimBound:
		finding.Message, finding.Help = fmt.Sprintf("the live claim is not bound, so its size of %s cannot be changed", have), "delete the claim first: it holds no data yet"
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
			finding.Help = fmt.Sprintf("if its driver can expand volumes, set allowVolumeExpansion in the StorageClass %q. Otherwise %s", className, finding.Help)
		}
	}
	return []check.Finding{finding}
}
