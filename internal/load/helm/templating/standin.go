package templating

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

// A label follows the text of a value. It is of letters and digits, which come
// through quote, lower and toYaml unharmed.
var labelPattern = pattern(`(?i)zq(\d+)zq`)

func label(id int) string { return fmt.Sprintf("zq%dzq", id) }

// labelledFalse prints with a label, and yet is false to a template, being empty.
// Its one hidden item is the label's number.
type labelledFalse []int

func (f labelledFalse) String() string {
	if cap(f) == 0 { // As after deepCopy.
		return "false"
	}
	return "false" + label(f[:1][0])
}

func (f labelledFalse) MarshalJSON() ([]byte, error) { return json.Marshal(f.String()) }

// standIns are values that act like their leaves, and can be told apart in output.
type standIns struct {
	of map[*leaf]any
	// labelled holds leaves by the number in their label.
	labelled []*leaf
	// A number must stay one, so it gets a nearby one that no other value has.
	byNumber map[string]*leaf
}

func newStandIns(leaves []*leaf, taken map[string][]*leaf) *standIns {
	s := &standIns{of: map[*leaf]any{}, byNumber: map[string]*leaf{}}
	steps := map[any]int{}
	for _, l := range leaves {
		if s.of[l] != nil {
			continue
		}
		switch value := l.value.(type) {
		case float64:
			s.renumber(l, steps, taken, func(step int) any { return value + float64(step) })
		case int64:
			s.renumber(l, steps, taken, func(step int) any { return value + int64(step) })
		default:
			if s.of[l] = fmt.Sprint(value) + label(len(s.labelled)); value == false {
				s.of[l] = labelledFalse{len(s.labelled)}[:0]
			}
			s.labelled = append(s.labelled, l)
		}
	}
	return s
}

// renumber goes on from the last step that an equal number took.
func (s *standIns) renumber(l *leaf, steps map[any]int, taken map[string][]*leaf, add func(step int) any) {
	inUse := func(text string) bool { return taken[text] != nil || s.byNumber[text] != nil }
	for tries := 0; tries <= len(taken)+len(s.byNumber); tries++ {
		steps[l.value]++
		if number := add(steps[l.value]); !slices.ContainsFunc(spellings(number), inUse) {
			s.of[l] = number
			for _, text := range spellings(number) {
				s.byNumber[text] = l
			}
			return
		}
	}
}

// in gives the leaves whose stand-ins a text holds.
func (s *standIns) in(text string) (found []*leaf) {
	for _, match := range labelPattern().FindAllStringSubmatch(text, -1) {
		if id, err := strconv.Atoi(match[1]); err == nil && id < len(s.labelled) {
			found = append(found, s.labelled[id])
		}
	}
	for piece := range piecesOf(unlabelled(text)) {
		if l := s.byNumber[piece]; l != nil {
			found = append(found, l)
		}
	}
	return found
}

func unlabelled(text string) string {
	if !strings.Contains(text, "zq") && !strings.Contains(text, "ZQ") {
		return text
	}
	return labelPattern().ReplaceAllString(text, "")
}

// original undoes labels.
func (s *standIns) original(value any) any {
	switch value := value.(type) {
	case labelledFalse:
		return false
	case string:
		plain := unlabelled(value)
		if plain == "true" && slices.ContainsFunc(s.in(value), func(l *leaf) bool { return l.value == true }) {
			return true
		}
		return plain
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = s.original(item)
		}
		return items
	default:
		return value
	}
}

// deciding lists the functions that test or parse a value, and so must not see its label.
var deciding = []string{
	"atoi", "contains", "deepEqual", "float64", "get", "has", "hasKey", "hasPrefix", "hasSuffix", "int", "int64", "kindIs", "kindOf",
	"mustHas", "mustRegexMatch", "regexMatch", "semver", "semverCompare", "typeIs", "typeOf",
}

var sprigFunctions = sync.OnceValue(sprig.TxtFuncMap)

// functions make a trial take the same turns as the real render.
func (s *standIns) functions() template.FuncMap {
	equals := func(a any, others ...any) bool {
		return slices.ContainsFunc(others, func(b any) bool { return reflect.DeepEqual(commonType(s.original(a)), commonType(s.original(b))) })
	}
	truncate, _ := sprigFunctions()["trunc"].(func(int, string) string)
	functions := template.FuncMap{
		"eq":       equals,
		"ne":       func(a, b any) bool { return !equals(a, b) },
		"fail":     func(string) string { return "" },
		"required": func(_ string, value any) any { return value },
		"ternary": func(yes, no, test any) any {
			if holds, _ := template.IsTrue(test); holds {
				return yes
			}
			return no
		},
		"trunc": func(length int, text string) string {
			if plain := unlabelled(text); truncate(length, plain) != plain {
				return truncate(length, plain)
			}
			return text
		},
	}
	for _, name := range deciding {
		function := reflect.ValueOf(sprigFunctions()[name])
		functions[name] = reflect.MakeFunc(function.Type(), func(arguments []reflect.Value) []reflect.Value {
			for i, argument := range arguments {
				if plain := reflect.ValueOf(s.original(argument.Interface())); plain.IsValid() && plain.Type().AssignableTo(argument.Type()) {
					arguments[i] = plain
				} else if argument.Kind() == reflect.String {
					arguments[i] = reflect.ValueOf(unlabelled(argument.String()))
				}
			}
			return function.Call(arguments)
		}).Interface()
	}
	maps.Copy(functions, quickKeys())
	return functions
}

// commonType gives one type for each kind that Go's templates compare.
func commonType(value any) any {
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return float64(v.Int())
	case v.CanUint():
		return float64(v.Uint())
	case v.Kind() == reflect.String:
		return v.String()
	default:
		return value
	}
}
