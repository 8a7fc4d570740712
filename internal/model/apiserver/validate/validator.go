package validate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

type validator struct {
	Options
	object *object.Object
	// container is the one being looked at, if any.
	container string
	findings  []check.Finding
}

// fail records an error. The result is valid until the next one.
func (v *validator) fail(rule string, field object.Path, message, help string) *check.Finding {
	v.findings = append(v.findings, check.Finding{
		Rule: rule, Predicts: check.Rejected, Message: message, Help: help,
		Object: v.object, Field: field, Container: v.container,
	})
	return &v.findings[len(v.findings)-1]
}

// pending reports whether one of the values is not yet what will be applied.
func (v *validator) pending(values ...string) bool {
	return !v.PlaceholdersFilled && slices.ContainsFunc(values, Placeholder) || slices.ContainsFunc(values, mask.Is)
}

// before runs checks that Kubernetes dropped in a release. If the target's
// release is unknown, their findings are warnings.
func (v *validator) before(feature apis.Feature, checks func()) {
	if feature.In(v.Minor) {
		return
	}
	for _, f := range v.during(checks) {
		f.Help += fmt.Sprintf("\nKubernetes accepts this from 1.%d on.", feature)
		if v.Minor == 0 {
			f.Doubts |= check.DependsOnCluster
		}
	}
}

// since runs checks that Kubernetes added in a release. If the target's release is unknown, their findings are warnings.
func (v *validator) since(feature apis.Feature, checks func()) {
	if feature.NotIn(v.Minor) {
		return
	}
	for _, f := range v.during(checks) {
		if v.Minor == 0 {
			f.Doubt(check.DependsOnCluster, "An older cluster accepts it.")
		}
	}
}

// unlessDropped runs the checks of a field that releases before a feature drop unseen, or do not know.
func (v *validator) unlessDropped(feature apis.Feature, checks func()) {
	if !feature.NotIn(v.Minor) {
		checks()
	}
}

// atCreation runs checks that only the objects made by a controller undergo.
func (v *validator) atCreation(checks func()) {
	for _, f := range v.during(checks) {
		f.Predicts = check.FailedCreate
	}
}

// validatedSince runs checks of a template that older releases store unseen.
func (v *validator) validatedSince(feature apis.Feature, checks func()) {
	if feature.NotIn(v.Minor) {
		v.atCreation(checks)
	} else {
		checks()
	}
}

func (v *validator) during(checks func()) (added []*check.Finding) {
	first := len(v.findings)
	checks()
	for i := first; i < len(v.findings); i++ {
		added = append(added, &v.findings[i])
	}
	return added
}

// split gives a field's own name, and the last name in its parent's path.
func split(field object.Path) (owner, leaf string) {
	text := string(field)
	if strings.HasSuffix(text, "]") {
		return "", text[strings.LastIndex(text[:strings.LastIndex(text, "[")], ".")+1:]
	}
	parent := text[:max(0, strings.LastIndex(text, "."))]
	return parent[strings.LastIndex(parent, ".")+1:], text[strings.LastIndex(text, ".")+1:]
}

func leaf(field object.Path) string {
	_, name := split(field)
	return name
}

func (v *validator) missing(field object.Path, help string) *check.Finding {
	owner, name := split(field)
	if owner == "" || owner == "spec" && strings.Count(string(field), ".") == 1 {
		owner = "this " + v.object.GVK.Kind
	}
	return v.fail(MissingField, field, fmt.Sprintf("%s has no %s", owner, name), help)
}

// require reports whether a text field is set.
func (v *validator) require(parent object.Path, name, value string) bool {
	if value == "" {
		v.missing(parent.Child(name), fmt.Sprintf("give %q a value", name))
	}
	return value != ""
}

func (v *validator) conflict(field object.Path, message, help string) *check.Finding {
	return v.fail(ConflictingFields, field, message, help)
}

// oneOf reports whether a value is allowed, or is empty and so the default.
func oneOf[T ~string](v *validator, field object.Path, value T, allowed ...string) bool {
	if value == "" || slices.Contains(allowed, string(value)) {
		return true
	}
	if !v.pending(string(value)) {
		f := v.fail(InvalidValue, field, fmt.Sprintf("%s cannot be %q", leaf(field), value), "use "+alternatives(allowed))
		if near := suggest.Nearest(string(value), allowed); near != "" {
			f.Help, f.Fix = "did you mean "+near+"?", check.Guess(field, near)
			f.Fix.Safe = strings.EqualFold(near, string(value))
		} else if v.Minor > object.KnownMinor {
			f.Doubt(check.DependsOnCluster,
				fmt.Sprintf("The cluster is newer than Kubernetes 1.%d, the last that this kcheck knows, and may have that value.", object.KnownMinor))
		}
	}
	return false
}

func alternatives(words []string) string {
	if len(words) == 1 {
		return words[0]
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

type integer interface{ ~int32 | ~int64 }

// atLeast checks a number that may be unset.
func atLeast[T integer](v *validator, parent object.Path, name string, value *T, least T) {
	if value != nil && *value < least {
		v.fail(InvalidValue, parent.Child(name), fmt.Sprintf("%s cannot be %d", leaf(parent.Child(name)), *value), fmt.Sprintf("use %d or more", least))
	}
}

func between[T integer](v *validator, parent object.Path, name string, value *T, least, most T) {
	if value != nil && (*value < least || *value > most) {
		v.fail(InvalidValue, parent.Child(name), fmt.Sprintf("%s cannot be %d", leaf(parent.Child(name)), *value),
			fmt.Sprintf("use a number from %d to %d", least, most))
	}
}

// choice is one of the fields of which exactly one must be set.
type choice struct {
	name string
	set  bool
}

func (v *validator) exactlyOne(parent object.Path, choices ...choice) {
	first := ""
	for _, c := range choices {
		if c.set && first != "" {
			v.conflict(parent.Child(c.name), fmt.Sprintf("%s has both %s and %s", leaf(parent), first, c.name), "keep one of them")
			return
		} else if c.set {
			first = c.name
		}
	}
	if first == "" {
		names := make([]string, len(choices))
		for i, c := range choices {
			names[i] = c.name
		}
		v.fail(MissingField, parent, fmt.Sprintf("%s has no %s", leaf(parent), alternatives(names)), "add one, indented below it")
	}
}

// seen finds repeats in a list.
type seen[T comparable] map[T]struct{}

func (s seen[T]) again(item T) bool {
	_, known := s[item]
	s[item] = struct{}{}
	return known
}

func (v *validator) unique(names seen[string], parent object.Path, plural, name string) {
	if name != "" && names.again(name) {
		v.fail(DuplicateEntry, parent.Child("name"), fmt.Sprintf("two %s are named %q", plural, name), "rename or remove one")
	}
}
