package manifest

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
)

// form is the way that a Go type is written in a manifest.
type form uint8

const (
	textForm form = iota
	integerForm
	boolForm
	bytesForm
	quantityForm
	intOrTextForm
	// customForm is any other type that decodes itself, such as a time.
	customForm
	listForm
	mapForm
	structForm
)

// shape is what decoding needs to know of a Go type, with pointers left out.
type shape struct {
	form   form
	goType reflect.Type
	elem   *shape
	fields map[string]field
	// names lists the fields in the order that they are declared.
	names []string
}

type field struct {
	*shape
	index []int
}

var (
	shapesOfKinds sync.Map // From reflect.Type to *shape.
	shapesMutex   sync.Mutex
	shapes        = map[reflect.Type]*shape{}
)

func shapeOf(goType reflect.Type) *shape {
	cached, _ := shapesOfKinds.Load(goType)
	if known, ok := cached.(*shape); ok {
		return known
	}
	shapesMutex.Lock()
	defer shapesMutex.Unlock()
	built := buildShape(goType)
	shapesOfKinds.Store(goType, built)
	return built
}

func buildShape(goType reflect.Type) *shape {
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if known, ok := shapes[goType]; ok {
		return known
	}
	s := &shape{goType: goType, form: formOf(goType)}
	shapes[goType] = s
	if s.form == structForm {
		s.fields = make(map[string]field, goType.NumField())
		s.addFields(goType, nil)
	}
	if s.form == listForm || s.form == mapForm {
		s.elem = buildShape(goType.Elem())
	}
	return s
}

func formOf(goType reflect.Type) form {
	switch kind := goType.Kind(); {
	case goType == reflect.TypeFor[resource.Quantity]():
		return quantityForm
	case goType == reflect.TypeFor[intstr.IntOrString]():
		return intOrTextForm
	case reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return customForm
	case kind == reflect.String:
		return textForm
	case kind == reflect.Bool:
		return boolForm
	case kind >= reflect.Int && kind <= reflect.Int64:
		return integerForm
	case kind == reflect.Slice && goType.Elem().Kind() == reflect.Uint8:
		return bytesForm
	case kind == reflect.Slice:
		return listForm
	case kind == reflect.Map:
		return mapForm
	case kind == reflect.Struct:
		return structForm
	default:
		return customForm
	}
}

func (s *shape) addFields(goType reflect.Type, prefix []int) {
	for i := range goType.NumField() {
		declared := goType.Field(i)
		index := append(slices.Clip(prefix), i)
		switch name, _, _ := strings.Cut(declared.Tag.Get("json"), ","); {
		case name == "" && declared.Anonymous:
			s.addFields(declared.Type, index)
		case name != "" && name != "-":
			s.fields[name] = field{shape: buildShape(declared.Type), index: index}
			s.names = append(s.names, name)
		}
	}
}

// fits reports whether a node could well be a value of this shape.
func (s *shape) fits(node *yamltree.Node) bool {
	switch s.form {
	case structForm:
		return node.Kind == yamltree.Mapping && (len(node.Items) == 0 || slices.ContainsFunc(node.Items, func(entry yamltree.Node) bool {
			_, known := s.fields[entry.Key]
			return known
		}))
	case mapForm:
		return node.Kind == yamltree.Mapping
	case listForm:
		return node.Kind == yamltree.Sequence && (len(node.Items) == 0 || s.elem.fits(&node.Items[0]))
	case boolForm:
		return node.Kind == yamltree.Bool
	case integerForm:
		return node.Kind == yamltree.Number
	default:
		return node.IsScalar()
	}
}

// isEnum tells a type such as PullPolicy from free text.
func (s *shape) isEnum() bool { return s.form == textForm && s.goType != reflect.TypeFor[string]() }
