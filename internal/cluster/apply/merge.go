package apply

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

// merger merges one manifest with its live object. If that comes from a snapshot,
// the manifest is masked in the same way first, so that like is compared with like.
type merger struct {
	kind   object.Kind
	change *Change
	unit   *Unit
	// wanted is written, as it takes part in the merge.
	written, wanted, live document
	// record is what the tool applied last time, if that is known.
	record document

	conflicts []Conflict
	estimated bool
}

func newMerger(kind object.Kind, c *Change, u *Unit) *merger {
	m := &merger{kind: kind, change: c, unit: u, written: writtenDocument(c.Written), live: toDocument(c.Before.Value)}
	m.live["apiVersion"], m.live["kind"] = kind.ToAPIVersionAndKind()
	m.record = parse([]byte(c.Before.Value.GetAnnotations()[corev1.LastAppliedConfigAnnotation]))
	if kind.Kind == "Secret" && c.Method.Tool == Flux && u.ByController() {
		foldStringData(m.written)
	}
	m.wanted = runtime.DeepCopyJSON(m.written)
	if m.valuesHidden() {
		for _, fields := range []document{m.wanted, m.live, m.record} {
			mask.Document(kind.Kind, fields)
		}
	}
	return m
}

func (m *merger) valuesHidden() bool {
	return m.change.Before.Masked || m.kind.Kind == "Secret" && max(m.change.Before.Withheld, m.change.Written.Withheld) != object.NothingWithheld
}

// foldStringData does as Flux does, so that it owns the keys, and can remove them.
func foldStringData(secret document) {
	texts, _ := secret["stringData"].(document)
	for key, value := range texts {
		if text, ok := value.(string); ok {
			_ = unstructured.SetNestedField(secret, base64.StdEncoding.EncodeToString([]byte(text)), "data", key) // A data that is no map fails later.
		}
	}
	delete(secret, "stringData")
}

// run gives what the API server is asked to store and, if the tool then sends something else, that too.
func (m *merger) run() (sent, after document, err error) {
	method, recorded := m.change.Method, len(m.change.Before.Value.GetManagedFields()) > 0
	switch {
	case method.Merging == Replace:
		return m.replaced(), nil, nil
	case method.Merging == ServerSide && recorded:
		return m.serverSide()
	case method.Merging == ThreeWay && method.Tool != Helm && (m.record != nil || recorded || method.Tool == Kubectl):
		sent, err = m.threeWay(m.record)
	default:
		// What a patch adds does not depend on the record, so a failure to add it is certain.
		if entryOf(m.change.Before.Value, method.Manager) != nil && repeatsAKey("", m.wanted) {
			if _, err = m.threeWay(nil); err != nil {
				return nil, nil, err
			}
		}
		m.estimated = true
		sent, err = m.threeWay(m.estimateRecord())
	}
	return sent, nil, err
}

func (m *merger) replaced() document {
	replaced := maps.Clone(m.wanted)
	if status, has := m.live["status"]; has {
		replaced["status"] = status
	}
	return replaced
}

// estimateRecord stands in for the last manifest. Helm keeps that in a Secret,
// which kcheck does not read, but managedFields tell what Helm has set.
func (m *merger) estimateRecord() document {
	if owned := m.ownedBy(m.change.Method.Manager); owned != nil {
		return m.withoutScale(m.withoutLookedUp(owned))
	}
	// With no record at all, a controller's template is taken to be all the tool's. Of
	// other objects nothing is, since the cluster and operators add much to them.
	if len(m.change.Before.Value.GetManagedFields()) > 0 || m.kind.Group != "apps" && m.kind.Kind != "CronJob" {
		return nil
	}
	return m.withoutScale(document{"spec": runtime.DeepCopyJSONValue(m.live["spec"])})
}

// withoutScale leaves the replicas to an autoscaler: a manager also owns the defaults of what it created.
func (m *merger) withoutScale(record document) document {
	unstructured.RemoveNestedField(record, "spec", "replicas")
	return record
}

// withoutLookedUp keeps the keys that a chart may read from the cluster and write again.
func (m *merger) withoutLookedUp(record document) document {
	if m.looksUp() {
		delete(record, "data")
	}
	return record
}

func (m *merger) looksUp() bool {
	release := m.unit.scope.Release
	return release != nil && release.LooksUp && (m.kind.Kind == "Secret" || m.kind.Kind == "ConfigMap")
}

// patchError means that the real tool fails too.
type patchError struct{ cause string }

func (e *patchError) Error() string { return e.cause }

func (m *merger) threeWay(record document) (merged document, err error) {
	defer survive(&err)
	live := maps.Clone(m.live)
	var texts [3][]byte
	for i, fields := range []document{record, m.wanted, live} {
		if fields != nil {
			texts[i], _ = json.Marshal(fields) // Each was JSON a moment ago.
		}
	}
	patch, err := strategicPatch(m.kind, texts[0], texts[1], texts[2])
	if err == nil {
		merged, err = strategicpatch.StrategicMergeMapPatch(runtime.DeepCopyJSON(live), parse(patch), m.kind.New())
	}
	// The library's own words quote the lists, with their values.
	exact := !m.estimated && (m.change.Before.Masked || m.change.Before.Withheld == object.NothingWithheld)
	if err != nil && exact && len(m.change.Written.Problems) == 0 && repeatsAKey("", m.wanted, record) {
		return nil, &patchError{"a list has, or had, two items with one name or port"}
	}
	return merged, err
}

func repeatsAKey(name string, values ...any) bool {
	for _, value := range values {
		switch value := value.(type) {
		case document:
			for key, child := range value {
				if repeatsAKey(key, child) {
					return true
				}
			}
		case []any:
			seen := map[any]bool{}
			for _, item := range value {
				if key := patchKey(name, item); key != nil && seen[key] || repeatsAKey(name, item) {
					return true
				}
				seen[patchKey(name, item)] = true
			}
		}
	}
	return false
}

// patchKey is the one field by which a patch tells the items of a list apart, if it is a scalar.
func patchKey(list string, item any) any {
	for _, key := range listKeys[list] {
		switch value := descend(item, key).(type) {
		case string, int64:
			return value
		}
	}
	return nil
}

func strategicPatch(kind object.Kind, record, wanted, live []byte) ([]byte, error) {
	shape, err := strategicpatch.NewPatchMetaFromStruct(kind.New())
	if err != nil {
		return nil, err
	}
	return strategicpatch.CreateThreeWayMergePatch(record, wanted, live, shape, true)
}

// Patch gives what `kubectl apply` sends to make a live object the wanted one.
func Patch(kind object.Kind, wanted []byte, live *object.Object) (_ types.PatchType, patch []byte, err error) {
	defer survive(&err)
	current, err := json.Marshal(live.Value)
	if err != nil {
		return "", nil, err
	}
	record := []byte(live.Value.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
	if kind.Type == nil {
		patch, err = jsonmergepatch.CreateThreeWayJSONMergePatch(record, wanted, current)
		return types.MergePatchType, patch, err
	}
	patch, err = strategicPatch(kind, record, wanted, current)
	return types.StrategicMergePatchType, patch, err
}

// survive is deferred around the merge library, which panics where a list's key
// is no scalar, as in `name: {a: b}`.
func survive(err *error) {
	if recover() != nil {
		*err = errors.New("the manifest cannot be merged with the live object")
	}
}
