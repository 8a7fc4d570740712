package crd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

// FaultType classifies a fault.
type FaultType int

// The types of fault.
const (
	// UnknownField is refused by a strict tool, and dropped by others.
	UnknownField FaultType = iota
	Missing
	WrongType
	InvalidValue
	// NoAlternative: the value fits none of an anyOf, or not exactly one of a oneOf.
	NoAlternative
	BrokenRule
	// Undecided: a rule does not compile here, or needs a value that is withheld.
	Undecided
)

// Fault is one reason why the API server refuses a resource.
type Fault struct {
	Type          FaultType
	Field         object.Path
	Message, Help string
	Fix           *check.Fix
	// Intended is where an unknown field probably belongs.
	Intended object.Path

	value any
	// inAlternative means that only one branch of an anyOf or oneOf asks for the field.
	inAlternative bool
}

// Involves reports whether some text of the offending value passes the test.
func (f *Fault) Involves(test func(string) bool) bool { return anyText(f.value, test) }

func (s *Schema) describe(at *place) string { return cmp.Or(string(at.path), "this "+s.Kind.Kind) }

var metadataFields = []string{"name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"}

func (s *Schema) unknownField(document Document, at *place) Fault {
	parent := at.parent
	fault := Fault{Type: UnknownField, Field: at.path, Help: "remove it", Message: fmt.Sprintf("%s has no field %q", s.describe(parent), at.name)}
	var known []string
	if parent.name == "metadata" && (parent.schema == nil || parent.parent.parent == nil) {
		known = metadataFields
	} else if parent.schema != nil {
		known = slices.Sorted(maps.Keys(parent.schema.Properties))
	}
	free := slices.DeleteFunc(slices.Clone(known), func(name string) bool { return parent.child(name).value != nil })
	if near := nearestField(at.name, free); near != "" {
		fault.Intended, fault.Help = parent.path.Child(near), "did you mean "+near+"?"
		fault.Fix = &check.Fix{Title: "rename it to " + near, Edits: []check.Edit{{Field: at.path, MoveTo: fault.Intended}}}
	} else if home := s.homeOf(document, at); home != nil {
		fault.Intended, fault.Help = home.path, "did you mean "+string(home.path)+"? Move it there, and indent it to match"
		fault.Fix = &check.Fix{Title: "move it to " + string(home.path), Edits: []check.Edit{{Field: at.path, MoveTo: home.path}}}
	} else if len(known) > 0 {
		fault.Help = "remove it. Fields here: " + suggest.List(known, 12)
	}
	return fault
}

func nearestField(name string, fields []string) string {
	joined := strings.NewReplacer("_", "", "-", "").Replace(name)
	if slices.Contains(fields, joined) {
		return joined
	}
	return suggest.Nearest(joined, fields)
}

// homeOf looks where a slip of indentation leads from: one level up, or into a written neighbour.
func (s *Schema) homeOf(document Document, at *place) *place {
	var parents []*place
	for up := at.parent.parent; up != nil && len(parents) == 0; up = up.parent {
		if _, isMap := up.value.(Document); isMap {
			parents = append(parents, up)
		}
	}
	neighbours, _ := at.parent.value.(Document)
	for _, name := range slices.Sorted(maps.Keys(neighbours)) {
		if name != "status" {
			parents = append(parents, at.parent.child(name))
		}
	}
	if at.parent.parent == nil && document["spec"] == nil {
		parents = append(parents, at.parent.child("spec"))
	}
	for _, parent := range parents {
		if parent.schema == nil {
			continue
		}
		if _, has := parent.schema.Properties[at.name]; has && parent.child(at.name).value == nil {
			return parent.child(at.name)
		}
	}
	return nil
}

// metadataFault words metadata that does not decode. The usual cause is a label without quotes.
func metadataFault(document Document, err error) Fault {
	metadata, _ := document["metadata"].(Document)
	for _, name := range []string{"labels", "annotations"} {
		entries, _ := metadata[name].(Document)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if _, isText := entries[key].(string); !isText && entries[key] != nil {
				at := &place{path: object.Path("metadata." + name).Key(key), name: key, value: entries[key]}
				return wrongType(at, "string")
			}
		}
	}
	return Fault{Type: WrongType, Field: "metadata", Message: "metadata is malformed: " + err.Error(), Help: "mend the field that it names"}
}

func (s *Schema) invalid(document Document, err *field.Error) Fault {
	at, detail := s.locate(document, err.Field), err.Detail
	if quoted, unquotable := strconv.QuotedPrefix(detail); unquotable == nil && at.parent == nil {
		path, _ := strconv.Unquote(quoted)
		return s.noAlternative(s.locate(document, path), detail[len(quoted):])
	}
	if _, rest, found := strings.Cut(detail, " in body "); found {
		detail = rest
	}
	fault := Fault{Type: InvalidValue, Field: at.path, value: at.value, Help: "change it to what the definition " + s.Definition.Name() + " allows"}
	name := cmp.Or(at.name, s.describe(at))
	switch wanted, isTyped := strings.CutPrefix(detail, "must be of type "); {
	case err.Type == field.ErrorTypeRequired && at.parent != nil:
		fault.Type, fault.Message = Missing, fmt.Sprintf("%s has no %s", s.describe(at.parent), at.name)
		fault.Help = fmt.Sprintf("add %q, which the definition %s requires", at.name, s.Definition.Name())
		fault.inAlternative = !slices.Contains(constraints(at.parent.schema).Required, at.name)
	case err.Type == field.ErrorTypeNotSupported:
		unsupported(&fault, at)
	case isTyped:
		wanted, _, _ = strings.Cut(wanted, ":")
		return wrongType(at, wanted)
	case err.Type == field.ErrorTypeDuplicate:
		fault.Message, fault.Help = name+" repeats an earlier item", "remove or change one of them"
		if at.parent != nil && at.parent.schema != nil && len(at.parent.schema.XListMapKeys) > 0 {
			fault.Message = fmt.Sprintf("%s has the same %s as an earlier item", name, strings.Join(at.parent.schema.XListMapKeys, " and "))
		}
	default:
		fault.Message = name + " " + suggest.Shortened(cmp.Or(detail, "is invalid"), 300)
	}
	return fault
}

func constraints(s *structural.Structural) *structural.ValueValidation {
	if s == nil || s.ValueValidation == nil {
		return &structural.ValueValidation{}
	}
	return s.ValueValidation
}

func (s *Schema) noAlternative(at *place, detail string) Fault {
	fault := Fault{
		Type: NoAlternative, Field: at.path, value: at.value, Message: s.describe(at) + " fits none of the forms that its definition allows",
		Help: "see its forms in the definition " + s.Definition.Name(),
	}
	if strings.Contains(detail, "valid alternatives") {
		fault.Message = s.describe(at) + " mixes forms of which its definition allows only one"
	}
	var choices []string
	for _, branch := range slices.Concat(constraints(at.schema).OneOf, constraints(at.schema).AnyOf) {
		if len(branch.Required) > 0 {
			choices = append(choices, strings.Join(branch.Required, " with "))
		}
	}
	if len(choices) > 1 {
		fault.Help = "give it one of these: " + suggest.List(choices, 12)
	}
	return fault
}

func unsupported(fault *Fault, at *place) {
	var allowed []string
	for _, value := range constraints(at.schema).Enum {
		allowed = append(allowed, fmt.Sprint(value.Object))
	}
	written := suggest.Shortened(fmt.Sprint(at.value), 80)
	fault.Message = fmt.Sprintf("%s cannot be %q", at.name, written)
	if near := suggest.Nearest(written, allowed); near != "" && at.schema.Type == "string" {
		fault.Help, fault.Fix = "did you mean "+near+"?", check.Guess(at.path, near)
		fault.Fix.Safe = strings.EqualFold(near, written)
	} else if len(allowed) > 0 {
		fault.Help = "use one of these: " + suggest.List(allowed, 12)
	}
}

var typeNames = map[string]string{
	"string": "text", "integer": "a whole number", "number": "a number", "boolean": "true or false", "array": "a list", "object": "a mapping",
	"integer,string": "a whole number or text", "int32": "a whole number of 32 bits", "int64": "a whole number",
}

func wrongType(at *place, wanted string) Fault {
	fault := Fault{Type: WrongType, Field: at.path, value: at.value, Help: "write it as " + typeNames[wanted]}
	if typeNames[wanted] == "" {
		fault.Type, fault.Message, fault.Help = InvalidValue, fmt.Sprintf("%s is not a valid %s", at.name, wanted), "write it in the format "+wanted
		return fault
	}
	fault.Message = fmt.Sprintf("%s must be %s", at.name, typeNames[wanted])
	switch value := at.value.(type) {
	case nil:
		fault.Help = "give it a value, or remove it: server-side apply takes an empty field for null"
	case string:
		_, notNumber := strconv.ParseInt(value, 10, 64)
		if wanted == "boolean" && (value == "true" || value == "false") || (wanted == "integer" || wanted == "number") && notNumber == nil {
			fault.Help = "remove its quotes"
			fault.Fix = &check.Fix{Title: "remove its quotes", Safe: true, Edits: []check.Edit{{Field: at.path, Value: value, Literal: true}}}
		}
	case bool, int64, float64:
		if strings.HasSuffix(wanted, "string") {
			fault.Help = "put it in quotes"
		}
	case Document:
		if wanted == "array" {
			fault.Help = `start each item with "- "`
		}
	}
	return fault
}

func (s *Schema) brokenRule(next, previous Document, err *field.Error) Fault {
	at := s.locate(next, err.Field)
	fault := Fault{
		Type: BrokenRule, Field: at.path, value: at.value,
		Message: fmt.Sprintf("%s breaks a rule of its definition: %s", s.describe(at), suggest.OneLine(cmp.Or(err.Detail, string(err.Type)), 300)),
		Help:    "change it to what the definition " + s.Definition.Name() + " allows",
	}
	if at.schema != nil && len(at.schema.XValidations) > 0 {
		fault.value = readByRules(at.schema, at.value)
		for _, rule := range at.schema.XValidations {
			if rule.Message != "" && strings.TrimSpace(rule.Message) == err.Detail {
				fault.Help = "the rule is: " + suggest.OneLine(rule.Rule, 300)
			}
		}
	}
	interrupted := strings.Contains(err.Detail, "operation interrupted")
	unusable := strings.HasPrefix(err.Detail, "rule compile error") || strings.HasPrefix(err.Detail, "rule compiler initialization error")
	if interrupted || unusable || readsOldText(at) && anyText(s.locate(previous, err.Field).value, mask.Is) {
		fault.Type = Undecided
	}
	return fault
}

// readsOldText reports that a rule here does more with the old value than to compare it.
func readsOldText(at *place) bool {
	if at.schema == nil {
		return false
	}
	for _, rule := range at.schema.XValidations {
		calls := func(name string) bool { return strings.Contains(rule.Rule, name) }
		if calls("oldSelf") && (at.schema.Type == "string" && strings.ContainsAny(rule.Rule, "<>'\"") || slices.ContainsFunc(textFunctions, calls)) {
			return true
		}
	}
	return false
}

var textFunctions = []string{"startsWith(", "endsWith(", "contains(", "matches(", "quantity(", "semver(", "duration(", "timestamp(", "split(", "cidr(", "int("}

// readByRules leaves out of a value the fields that no rule of its schema names.
func readByRules(s *structural.Structural, value any) any {
	fields, isMap := value.(Document)
	if !isMap || len(s.Properties) == 0 {
		return value
	}
	fields = maps.Clone(fields)
	maps.DeleteFunc(fields, func(name string, _ any) bool {
		return !slices.ContainsFunc(s.XValidations, func(rule apiextensionsv1.ValidationRule) bool { return strings.Contains(rule.Rule, name) })
	})
	return fields
}
