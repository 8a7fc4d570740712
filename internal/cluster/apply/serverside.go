package apply

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Conflict is a field that the manifest changes, and that another manager owns.
type Conflict struct {
	Field object.Path
	Owner Owner
}

// Owner is a field manager.
type Owner struct{ Manager, Subresource string }

// String names the manager, and the command that it stands for.
func (o Owner) String() string {
	switch command, byHand := strings.CutPrefix(o.Manager, "kubectl-"); {
	case o.Subresource == "scale" && o.Manager == kubectlManager:
		return "kubectl scale"
	case o.Subresource == "scale" && o.Manager == "kube-controller-manager":
		return "an autoscaler"
	case o.Manager == clientSideManager:
		return "kubectl apply"
	case byHand:
		return "kubectl " + command
	}
	return strconv.Quote(o.Manager)
}

// Reading the schemas takes a tenth of a second, so only an update that needs them does.
var typeConverter = sync.OnceValue(func() managedfields.TypeConverter {
	scheme := runtime.NewScheme()
	for _, kind := range object.Builtins() {
		scheme.AddKnownTypeWithName(kind.GroupVersionKind, kind.New())
	}
	return applyconfigurations.NewTypeConverter(scheme)
})

// oneVersion is a scheme for objects that stay in their JSON form, and in one API version.
type oneVersion struct{}

func (oneVersion) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (oneVersion) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}

func (oneVersion) ConvertFieldLabel(_ schema.GroupVersionKind, label, value string) (string, string, error) {
	return label, value, nil
}

func (oneVersion) Default(runtime.Object) {}

func (oneVersion) New(kind schema.GroupVersionKind) (runtime.Object, error) {
	empty := &unstructured.Unstructured{}
	empty.SetGroupVersionKind(kind)
	return empty, nil
}

func newFieldManager(kind object.Kind) (*managedfields.FieldManager, error) {
	return managedfields.NewDefaultFieldManager(typeConverter(), oneVersion{}, oneVersion{}, oneVersion{}, kind.GroupVersionKind, kind.GroupVersion(), "", nil)
}

// applyOnServer runs the API server's own code. It changes none of its arguments.
func applyOnServer(kind object.Kind, live document, entries []metav1.ManagedFieldsEntry, wanted document, manager string, force bool) (_ document, err error) {
	defer survive(&err)
	fields, err := newFieldManager(kind)
	if err != nil {
		return nil, err
	}
	current, applied := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(live)}, &unstructured.Unstructured{Object: runtime.DeepCopyJSON(wanted)}
	current.SetManagedFields(entries)
	delete(applied.Object, "status") // The API server ignores it.
	result, err := fields.Apply(current, applied, manager, force)
	if err != nil {
		return nil, err
	}
	merged, _ := result.(*unstructured.Unstructured)
	return merged.Object, nil
}

func (m *merger) serverSide() (sent, after document, err error) {
	method, entries := m.change.Method, m.change.Before.Value.GetManagedFields()
	if m.looksUp() {
		m.keepKeys()
	}
	own := takenOver(entries, method)
	if method.Tool == Flux && own != nil {
		// Flux takes the fields over only once a dry run has passed.
		if after, err = applyOnServer(m.kind, m.live, own, m.wanted, method.Manager, true); err != nil {
			return nil, nil, err
		}
	} else if own != nil {
		entries = own
	}
	sent, err = applyOnServer(m.kind, m.live, entries, m.wanted, method.Manager, method.ForcesConflicts)
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsConflict(err) {
		m.noteConflicts(refusal.Status().Details.Causes, entries)
		sent, err = applyOnServer(m.kind, m.live, entries, m.wanted, method.Manager, true)
	}
	return sent, after, err
}

// keepKeys takes the live keys to be written again, with their live values.
func (m *merger) keepKeys() {
	live, _ := m.live["data"].(document)
	for key, value := range live {
		_ = unstructured.SetNestedField(m.wanted, value, "data", key) // A data that is no map fails later.
	}
}

// takenOver gives the entries once the tool has made some others its own, or nil if there are none.
func takenOver(entries []metav1.ManagedFieldsEntry, method Method) []metav1.ManagedFieldsEntry {
	if method.takesOver == nil || !slices.ContainsFunc(entries, method.takesOver) {
		return nil
	}
	all, own := &fieldpath.Set{}, metav1.ManagedFieldsEntry{}
	others := slices.DeleteFunc(slices.Clone(entries), func(entry metav1.ManagedFieldsEntry) bool {
		applied := entry.Manager == method.Manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
		if applied || method.takesOver(entry) {
			all, own = all.Union(setOf(entry)), entry
			return true
		}
		return false
	})
	own.Manager, own.Operation, own.FieldsV1 = method.Manager, metav1.ManagedFieldsOperationApply, &metav1.FieldsV1{}
	text, _ := all.ToJSON() // A set always encodes.
	_ = own.FieldsV1.UnmarshalJSON(text)
	return append(others, own)
}

func setOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := &fieldpath.Set{}
	if entry.FieldsV1 != nil {
		text, _ := entry.FieldsV1.MarshalJSON() // It is kept as JSON.
		_ = set.FromJSON(bytes.NewReader(text)) // A damaged entry owns nothing.
	}
	return set
}

func (m *merger) noteConflicts(causes []metav1.StatusCause, entries []metav1.ManagedFieldsEntry) {
	private := object.RowOf(m.kind).Private
	for _, entry := range entries {
		for path := range setOf(entry).All() {
			if !slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool {
				return cause.Field == path.String() && strings.Contains(cause.Message, strconv.Quote(entry.Manager))
			}) {
				continue
			}
			field, value := resolve(m.written, path)
			// A snapshot lacks the private fields, so they only seem to change.
			hidden := m.change.Before.Masked && slices.ContainsFunc(private, func(part object.Path) bool { return withinPrivate(field, part) })
			known := slices.ContainsFunc(m.conflicts, func(other Conflict) bool { return other.Field == field })
			if !hidden && !known && placeholder.Find(fmt.Sprint(value)) == "" {
				m.conflicts = append(m.conflicts, Conflict{field, Owner{entry.Manager, entry.Subresource}})
			}
		}
	}
}

func withinPrivate(field, private object.Path) bool {
	start, _, _ := strings.Cut(string(private), "[]")
	return field.Within(object.Path(start))
}

// resolve finds a manager's field in a document, as far as that has it.
func resolve(fields document, path fieldpath.Path) (at object.Path, value any) {
	value, name := fields, ""
	for _, step := range path {
		if step.FieldName != nil {
			at, name, value = childPath(at, name, *step.FieldName), *step.FieldName, descend(value, *step.FieldName)
			continue
		}
		items, _ := value.([]any)
		wanted := document{}
		if step.Key != nil {
			for _, key := range *step.Key {
				wanted[key.Name] = key.Value.Unstructured()
			}
		}
		i := slices.IndexFunc(items, func(item any) bool { return step.Key != nil && identity(name, item) == identity(name, wanted) })
		if i < 0 {
			return at, nil
		}
		at, value = at.Index(i), items[i]
	}
	return at, value
}

// ownedBy gives the part of the live object that a manager has set, or nil.
func (m *merger) ownedBy(manager string) document {
	entry := entryOf(m.change.Before.Value, manager)
	if entry == nil {
		return nil
	}
	live, err := typeConverter().ObjectToTyped(&unstructured.Unstructured{Object: runtime.DeepCopyJSON(m.live)}, typed.AllowDuplicates)
	if err != nil {
		return nil
	}
	owned, _ := live.ExtractItems(setOf(*entry).Leaves(), typed.WithAppendKeyFields()).AsValue().Unstructured().(document)
	return owned
}

// Leftover is a part of After that the manifest lacks.
type Leftover struct {
	Field object.Path
	// Owner has no Manager if nobody owns it, as with a default, or if that is unknown.
	Owner Owner
}

// LeftoverNear finds what the live object adds nearest to a field, which is the likely
// reason why the merged object fails where the manifest alone does not. What another
// manager has set comes before defaults.
func (c *Change) LeftoverNear(field object.Path) (nearest Leftover, found bool) {
	best, after := 0, toDocument(c.Sent.Value)
	consider := func(candidate Leftover, bonus int) {
		shared, steps, others := 0, field.Steps(), candidate.Field.Steps()
		for shared < min(len(steps), len(others)) && steps[shared] == others[shared] {
			shared++
		}
		// It must lie in the same item or block, or in a sibling of that.
		if score := 2*shared + bonus; shared > 1 && shared >= len(steps)-2 && score > best {
			best, nearest = score, candidate
		}
	}
	for _, entry := range c.Before.Value.GetManagedFields() {
		for path := range setOf(entry).All() {
			at, value := resolve(after, path)
			if i := slices.IndexFunc(c.kept, at.Within); i >= 0 && value != nil && entry.Manager != c.Method.Manager {
				consider(Leftover{c.kept[i], Owner{entry.Manager, entry.Subresource}}, 3)
			}
		}
	}
	for _, kept := range slices.Sorted(slices.Values(c.kept)) {
		consider(Leftover{Field: kept}, 0)
	}
	return nearest, best > 0
}
