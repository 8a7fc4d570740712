package crd

import (
	"slices"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

// unmasker puts back those values of a snapshot's object that the manifest or the schema has
// too. It indexes the manifest's values by their field's name and their mask.
type unmasker map[[2]string]any

func newUnmasker(written Document) unmasker {
	u := unmasker{}
	u.collect("", written)
	return u
}

func (u unmasker) collect(name string, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			u.collect(name, item)
		}
	case Document:
		for key, child := range value {
			u.collect(key, child)
		}
	default:
		u[[2]string{name, mask.Value(value)}] = value
	}
}

// unmask changes the stored value in place. Masks are short, so the value that is written at the same place comes first.
func (u unmasker) unmask(name string, stored, written any, s *structural.Structural) any {
	switch stored := stored.(type) {
	case string:
		candidates := []any{written, u[[2]string{name, stored}]}
		if s != nil {
			for _, known := range append([]structural.JSON{s.Default}, constraints(s).Enum...) {
				candidates = append(candidates, known.Object)
			}
		}
		if i := slices.IndexFunc(candidates, func(candidate any) bool { return mask.Value(candidate) == stored }); i >= 0 && mask.Is(stored) {
			return candidates[i]
		}
	case []any:
		items, _ := written.([]any)
		if s != nil {
			s = s.Items
		}
		for i, item := range stored {
			var same any
			if i < len(items) {
				same = items[i]
			}
			stored[i] = u.unmask(name, item, same, s)
		}
	case Document:
		fields, _ := written.(Document)
		for key, child := range stored {
			stored[key] = u.unmask(key, child, fields[key], property(s, key))
		}
	}
	return stored
}
