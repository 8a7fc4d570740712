package config

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const nameKeyNotFound = "key-not-found"

var keyNotFound = &check.Rule{
	Name:     nameKeyNotFound,
	Stage:    check.StageConfig,
	Traits:   check.BrokenByNeighbours,
	Topic:    topic,
	Predicts: []check.Status{check.CreateContainerConfigError, check.FailedMount, check.CrashLoopBackOff},
	Summary:  "A variable or volume needs a key that its Secret or ConfigMap does not have.",
	Doc: "The pod waits until the key appears, unless the reference is `optional`. " +
		"A key that is only in the cluster's copy of the object counts if it survives the deploy. " +
		"It does survive if someone other than your deploy tool added it. " +
		"A variable cannot read a ConfigMap's `binaryData`.\n\n" +
		"A `subPath` must name a key, or the `path` of one of the volume's `items`. If it does not, that is a warning: " +
		"the container gets an empty folder in place of the file.\n\n" +
		"It is unverified if a pod of the deploy has the right to change the object, or if an operator adds keys that no manifest states.",
	YieldsAtField: []string{"mount-type-mismatch"},
	Check:         reportVerdicts,
}

var additions = check.NewAnalysis(func(facts *check.Facts) expected.Additions {
	return expected.NewAdditions(facts.Scope, facts.Settings.Existing)
})

func (j *referenceWalk) key(ref reference, k key, found *object.Object, unknown *cluster.Unknown) {
	if len(k.items) > 0 {
		j.unlistedItem(ref, k)
		return
	}
	lingers := j.lingers(found, k.name)
	if lingers {
		found = found.Written
	}
	has, binary := hasKey(found, k.name)
	if has || binary && ref.container == nil || k.name == "" || found.Partial || needs.Placeholder(j.Facts, k.name) {
		return
	}
	later := additions.Of(j.Facts).To(found)
	keys := slices.Compact(slices.Sorted(slices.Values(append(object.KeysOf(found.Value), later.Keys...))))
	switch {
	case later.Declared, slices.Contains(later.Keys, k.name), slices.ContainsFunc(keys, func(name string) bool { return needs.Placeholder(j.Facts, name) }):
		return
	case later.Open || found.Withheld == object.KeysWithheld:
		j.add(nameKeyNotFound, ref, "", check.Finding{
			Field: k.field, Message: fmt.Sprintf("the keys of %s are not stated, so %q was not looked up", ref.Need, k.name),
			Unknown: &cluster.Unknown{
				Cause:  "some keys are only known later",
				Remedy: "if the key is added later, list the Secret or ConfigMap under " + j.Settings.Name(check.SettingExisting),
			},
		})
		return
	}
	finding := check.Finding{Field: k.field, Message: fmt.Sprintf("%s has no key %q", ref.Need, k.name)}
	switch near := nearestKey(k.name, keys); {
	case binary:
		finding.Message = fmt.Sprintf("%s has the key %q only in binaryData, which variables cannot read", ref.Need, k.name)
		finding.Help = "move it to data, or mount it as a file"
	case j.Cluster.Target.Confidential && ref.Kind.Kind == "Secret":
		// Whoever may create a workload need not be allowed to read Secrets.
		finding.Help = "add the key, or correct its name"
	case near != "":
		finding.Help, finding.Fix = fmt.Sprintf("did you mean %q?", near), check.Respell(k.field, k.name, near)
	case len(keys) > 0:
		finding.Help = "add the key, or use one that it has: " + suggest.List(keys, 8)
	default:
		finding.Help = "add it: there are no keys at all"
	}
	if before, _ := j.Cluster.Before(ref.Kind, ref.Namespace(), ref.Name); before != nil && !binary {
		if had, _ := hasKey(before, k.name); had {
			j.lostInUpdate(ref, found, &finding)
		}
	}
	if lingers {
		finding.Help = "put the key back, or use another"
		finding.Doubt(check.NotYet, "The live Secret may keep a key that was written as stringData, so this may show only on a new cluster.")
	}
	if producer := found.Producer; producer != nil {
		finding.Help += fmt.Sprintf("\nIts keys come from %s.", producer.Ref())
	}
	if k.subPath {
		finding.Doubts |= check.NotFatal
		finding.Predicts = check.CrashLoopBackOff
		finding.Message += ", so an empty folder is mounted in place of the file"
	} else if unknown != nil {
		finding.Doubts |= check.MayBeSupplied
		finding.Help += "\nThe cluster's copy may have it, but " + unknown.Cause + "."
	}
	if w := j.writer(ref, false); w != nil {
		j.mayBeWritten(&finding, w.Object)
	}
	j.add(nameKeyNotFound, ref, k.name, finding)
}

// lingers reports a key that the change removes from a Secret's stringData, and that the merge with the earlier revision keeps.
func (j *referenceWalk) lingers(found *object.Object, name string) bool {
	if j.Cluster.Target.IsReal() || found.Written == nil || !bytes.Contains(found.JSON, []byte(`"stringData"`)) {
		return false
	}
	merged, _ := hasKey(found, name)
	written, _ := hasKey(found.Written, name)
	return merged && !written
}

// lostInUpdate words the finding for a key that is there now.
func (j *referenceWalk) lostInUpdate(ref reference, found *object.Object, finding *check.Finding) {
	finding.Help = fmt.Sprintf("the live %s has the key, but this deploy removes it. Put it back, or use another key", found.GVK.Kind)
	if finding.Fix != nil {
		finding.Help += fmt.Sprintf(", such as %q", finding.Fix.Edits[0].Value)
	}
	unit := j.Cluster.Unit()
	if unit.StepOf(ref.Workload.Object).BeforeUpgrade() && !unit.StepOf(found).Hook() {
		finding.Doubt(check.NotYet, "This hook runs before that, so it fails from the next upgrade on.")
	}
}

// unlistedItem reports a subPath into a volume that has only the files under items.
func (j *referenceWalk) unlistedItem(ref reference, k key) {
	paths := make([]string, len(k.items))
	for i, item := range k.items {
		paths[i] = item.Path
	}
	if needs.Placeholder(j.Facts, k.name+" "+strings.Join(paths, " ")) {
		return
	}
	finding := check.Finding{
		Doubts: check.NotFatal, Predicts: check.CrashLoopBackOff, Field: k.field,
		Message: fmt.Sprintf("none of the volume's items has the path %q, so an empty folder is mounted in place of the file", k.name),
		Help:    "add it to items, or use a path that is there: " + suggest.List(paths, 8),
	}
	if i := slices.IndexFunc(k.items, func(item corev1.KeyToPath) bool { return item.Key == k.name }); i >= 0 {
		finding.Help, finding.Fix = fmt.Sprintf("subPath takes the item's path, not its key: write %q", paths[i]), check.Guess(k.field, paths[i])
	}
	j.add(nameKeyNotFound, ref, k.name, finding)
}

func hasKey(o *object.Object, name string) (has, binary bool) {
	switch value := o.Value.(type) {
	case *corev1.Secret:
		_, has = value.Data[name]
	case *corev1.ConfigMap:
		_, has = value.Data[name]
		_, binary = value.BinaryData[name]
	default:
		has = true // It is in an API version that is reported on its own.
	}
	return has, binary
}

// nearestKey also takes DB_HOST for db-host.
func nearestKey(name string, keys []string) string {
	bare := strings.NewReplacer("_", "", "-", "", ".", "")
	for _, candidate := range keys {
		if strings.EqualFold(bare.Replace(candidate), bare.Replace(name)) {
			return candidate
		}
	}
	return suggest.Nearest(name, keys)
}
