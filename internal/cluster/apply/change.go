// Package apply works out what a cluster holds once a tool has applied an object:
// kubectl, server-side apply, Helm, Flux or Argo CD. It does no I/O.
package apply

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/defaults"
)

// Action is what becomes of an object.
type Action int

// The actions.
const (
	Create Action = iota
	Update
	// Recreate deletes the live object, and makes the written one.
	Recreate
	// Skip leaves the cluster as it is.
	Skip
)

// Change is one object as it is written, as it is now, and as it will be.
type Change struct {
	Written *object.Object
	// Before is nil if the cluster has no such object, or if that is unknown.
	Before *object.Object
	// After is Written, unless that is merged or skipped. The items of its lists are in
	// the written order, before those that only the live object has, so that a path
	// into it leads back to the manifest. It is nil if an absent object is skipped.
	After *object.Object
	// Sent is what the API server validates. It differs from After where Flux tries
	// an object before it undoes the edits that were made by hand.
	Sent   *object.Object
	Action Action
	Method Method

	// Conflicts are the fields that server-side apply may not take from other managers.
	Conflicts []Conflict
	// Frozen are the differences that the API server lets nobody make.
	Frozen []Difference
	// Unmergeable is why the tool's patch cannot be applied at all, if so.
	Unmergeable string
	// Foreign is set if Helm refuses to take over the live object.
	Foreign *Foreign
	// Doubt, if not empty, says in a sentence why the tool may apply something else.
	Doubt string
	// Estimated means that the record of what the tool set last time is not at hand.
	Estimated bool

	// before and after are in the form in which they can be compared. kept lists what
	// After has and Written lacks.
	before, after document
	kept          []object.Path
}

// Compute works out the change. The minor is the x of Kubernetes 1.x, or 0 if unknown.
func (u *Unit) Compute(written, live *object.Object, minor int) *Change {
	c := &Change{Written: written, Before: live, After: written, Sent: written}
	if live != nil {
		c.Action = Update
	}
	switch {
	case written.Declared && live != nil:
		c.After = live
		return c
	case written.Producer != nil && live != nil:
		c.After = produced(written, live)
		return c
	case written.JSON == nil || written.Validated:
		return c // It is no manifest, but what the API server has made of one.
	}
	c.Method = u.MethodFor(written, live)
	switch {
	case c.Method.skips:
		c.Action, c.After = Skip, live
	case live == nil:
	case c.Method.recreates:
		c.Action = Recreate
	default:
		c.Foreign = u.foreign(c)
		c.merge(u, minor)
	}
	return c
}

func (c *Change) merge(u *Unit, minor int) {
	kind, builtin := object.Builtin(c.Written.GVK)
	if !builtin || c.Written.GVK != c.Before.GVK || c.Written.Partial {
		return
	}
	m := newMerger(kind, c, u)
	sent, after, err := m.run()
	if refusal, refused := errors.AsType[*patchError](err); refused && !c.Method.RecreatesIfRefused {
		c.Unmergeable = refusal.Error()
	}
	if err != nil {
		return // A manifest that does not decode is reported on its own.
	}
	c.Conflicts, c.Estimated = m.conflicts, m.estimated
	if !c.settle(m, sent, minor) {
		return
	}
	c.Sent, c.Frozen = c.After, c.frozen(m)
	if after != nil {
		c.settle(m, after, minor)
	}
	if u.ignoresDifferences(kind.Kind) {
		c.Doubt = u.Tool.String() + " is told to ignore some differences in this kind, and may leave the field as it is."
	}
	if c.Method.RecreatesIfRefused {
		c.Sent = c.Written
		if len(c.Frozen) > 0 {
			*c = Change{Written: c.Written, Before: c.Before, After: c.Written, Sent: c.Written, Action: Recreate, Method: c.Method}
		}
	}
}

// settle makes After of a merged document, as the API server does before it validates.
func (c *Change) settle(m *merger, merged document, minor int) bool {
	stored, before := m.kind.New(), m.kind.New()
	if fromDocument(merged, stored) != nil || fromDocument(m.live, before) != nil {
		return false
	}
	defaults.Set(stored, minor)
	defaults.Set(before, minor)
	if service, ok := stored.(*corev1.Service); ok {
		previous, _ := before.(*corev1.Service)
		carryOver(&previous.Spec, &service.Spec)
	}
	c.before, c.after = toDocument(before), toDocument(stored)

	order := aligner{}
	aligned, _ := order.align("", "", c.after, m.written).(document)
	value := m.kind.New()
	if fromDocument(aligned, value) != nil {
		return false
	}
	after := *c.Written
	after.Value, after.Written, c.kept = value, c.Written, order.kept
	value.SetNamespace(c.Written.Namespace())
	value.SetManagedFields(nil)
	c.restoreValues(&after)
	c.After = &after
	return true
}

// restoreValues puts back the values that a merge with a snapshot's object has masked.
func (c *Change) restoreValues(after *object.Object) {
	kept := 0
	switch value := after.Value.(type) {
	case *corev1.Secret:
		written, _ := c.Written.Value.(*corev1.Secret)
		live, _ := c.Before.Value.(*corev1.Secret)
		kept = restore(value.Data, written.Data, live.Data)
	case *corev1.ConfigMap:
		written, _ := c.Written.Value.(*corev1.ConfigMap)
		live, _ := c.Before.Value.(*corev1.ConfigMap)
		kept = restore(value.Data, written.Data, live.Data) + restore(value.BinaryData, written.BinaryData, live.BinaryData)
	}
	if kept > 0 {
		after.Withheld = max(c.Written.Withheld, c.Before.Withheld)
	}
}

func restore[V string | []byte](merged, written, live map[string]V) (kept int) {
	for key := range merged {
		value, isWritten := written[key]
		if !isWritten {
			value = live[key]
			kept++
		}
		merged[key] = value
	}
	return kept
}

// produced prefers a real Secret to the promise of one, and adds the keys
// that its producer is about to.
func produced(promise, live *object.Object) *object.Object {
	result := *live
	result.Producer = promise.Producer
	promised, _ := promise.Value.(*corev1.Secret)
	if current, ok := live.Value.(*corev1.Secret); ok && promised != nil {
		secret := *current
		secret.Data = maps.Clone(promised.Data)
		maps.Copy(secret.Data, current.Data)
		result.Value = &secret
		if len(secret.Data) > len(current.Data) {
			result.Withheld = max(result.Withheld, promise.Withheld)
		}
	}
	return &result
}

// Merged reports that After is the manifest merged with the live object.
func (c *Change) Merged() bool { return c.after != nil }

// Differs reports whether a merge changes anything within a field. It is false for other changes.
func (c *Change) Differs(field object.Path) bool {
	return c.Merged() && c.difference(field, func(object.Path) bool { return false }) != nil
}

// Unchanged reports that a merge changes nothing that a manifest can set.
func (c *Change) Unchanged() bool {
	keptByServer := func(field object.Path) bool {
		ofMetadata := field != "metadata" && field.Within("metadata") && !field.Within("metadata.labels") && !field.Within("metadata.annotations")
		return ofMetadata || field == "status" || strings.Contains(string(field), corev1.LastAppliedConfigAnnotation)
	}
	return c.Merged() && c.difference("", keptByServer) == nil
}

// KeptItem reports whether a field of After lies in an item of a list that only the live object has.
func (c *Change) KeptItem(field object.Path) bool {
	return slices.ContainsFunc(c.kept, func(kept object.Path) bool { return isItem(kept) && field.Within(kept) })
}

// BeyondWritten reports whether a path leads into, or past, the items of a list that only the live object has.
func (c *Change) BeyondWritten(field object.Path) bool {
	return slices.ContainsFunc(c.kept, func(kept object.Path) bool {
		if !isItem(kept) {
			return false
		}
		list, first := splitItem(kept)
		rest, within := strings.CutPrefix(string(field), string(list)+"[")
		number, _, _ := strings.Cut(rest, "]")
		index, _ := strconv.Atoi(number)
		return within && index >= first
	})
}

func isItem(field object.Path) bool {
	_, index := splitItem(field)
	return index >= 0
}

// splitItem gives the list and the index of a path that names an item, and -1 for any other.
func splitItem(field object.Path) (list object.Path, index int) {
	open := strings.LastIndexByte(string(field), '[')
	index, err := strconv.Atoi(strings.TrimSuffix(string(field[open+1:]), "]"))
	if err != nil || open < 0 {
		return field, -1
	}
	return field[:open], index
}
