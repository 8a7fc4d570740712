package manifest

import (
	"encoding/base64"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	kjson "sigs.k8s.io/json"

	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// decoder fills a Go value from a tree. It accepts what the API server's strict
// decoder accepts, but goes on past a fault, and knows where each one is.
type decoder struct {
	*reader
	object *object.Object
	// above leads from the document's root to the object's list, if any.
	above []*yamltree.Node
}

// frame is one step from the object down to the value being decoded.
type frame struct {
	node *yamltree.Node
	// shape is nil for a field that does not exist.
	shape *shape
	index int
}

func (d *decoder) decodeObject(node *yamltree.Node, target reflect.Value) {
	d.frames = d.frames[:0]
	d.decode(frame{node: node, shape: shapeOf(target.Type())}, target)
}

// decode leaves target empty, and returns false, if the value is unusable.
func (d *decoder) decode(at frame, target reflect.Value) bool {
	if at.node.Kind == yamltree.Null {
		return true
	}
	d.frames = append(d.frames, at)
	value := target
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(at.shape.goType))
		value = target.Elem()
	}
	ok := d.set(at.node, at.shape, value) || d.mend(at.node, at.shape, value)
	if !ok {
		target.SetZero()
	}
	d.frames = d.frames[:len(d.frames)-1]
	return ok
}

func (d *decoder) set(node *yamltree.Node, s *shape, target reflect.Value) bool {
	if d.encrypted && isEncrypted(node) {
		return false
	}
	switch s.form {
	case textForm:
		if node.Kind != yamltree.String || s.isEnum() && placeholder.Find(node.Value) != "" {
			return false
		}
		target.SetString(node.Value)
		return true
	case integerForm:
		number, err := strconv.ParseInt(node.Value, 10, s.goType.Bits())
		target.SetInt(number)
		return node.Kind == yamltree.Number && err == nil
	case boolForm:
		target.SetBool(node.Value == "true")
		return node.Kind == yamltree.Bool
	case structForm:
		return d.setStruct(node, s, target)
	case mapForm:
		return d.setSharedMap(node, s, target)
	case listForm:
		return node.Kind == yamltree.Sequence && d.setList(node.Items, s, target)
	case quantityForm:
		return setQuantity(node, target)
	case intOrTextForm:
		return setIntOrText(node, target)
	case bytesForm:
		if node.Kind == yamltree.String {
			data, err := base64.StdEncoding.DecodeString(node.Value)
			target.SetBytes(data)
			return err == nil
		}
	case customForm:
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(node.AppendJSON(nil), target.Addr().Interface()) == nil
}

func (d *decoder) setStruct(node *yamltree.Node, s *shape, target reflect.Value) bool {
	if node.Kind != yamltree.Mapping {
		return false
	}
	for i := range node.Items {
		entry := &node.Items[i]
		if known, ok := s.fields[entry.Key]; ok {
			d.decode(frame{node: entry, shape: known.shape}, target.FieldByIndex(known.index))
		} else if entry.Kind != yamltree.Null { // kubectl apply drops these unseen.
			d.frames = append(d.frames, frame{node: entry})
			d.unknownField(entry, s)
			d.frames = d.frames[:len(d.frames)-1]
		}
	}
	return true
}

// setSharedMap reuses an equal map that was decoded lately. Labels, selectors and
// resources repeat a great deal, and are a quarter of an object's memory.
func (d *decoder) setSharedMap(node *yamltree.Node, s *shape, target reflect.Value) bool {
	const longest, mostKept = 512, 256
	if d.inData() || d.encrypted || node.Key == "annotations" {
		return d.setMap(node, s, target)
	}
	d.json = node.AppendJSON(d.json[:0])
	if known, ok := d.maps[string(d.json)]; ok && known.Type() == s.goType {
		target.Set(known)
		return true
	}
	key, faults := string(d.json), len(d.object.Problems)
	ok := d.setMap(node, s, target)
	if ok && len(d.object.Problems) == faults && len(key) <= longest && !strings.Contains(key, ":null") {
		if d.maps == nil || len(d.maps) >= mostKept {
			d.maps = make(map[string]reflect.Value, mostKept)
		}
		d.maps[key] = reflect.ValueOf(target.Interface())
	}
	return ok
}

func (d *decoder) setMap(node *yamltree.Node, s *shape, target reflect.Value) bool {
	if node.Kind != yamltree.Mapping {
		return false
	}
	target.Set(reflect.MakeMapWithSize(s.goType, len(node.Items)))
	key, value := reflect.New(s.goType.Key()).Elem(), reflect.New(s.goType.Elem()).Elem()
	holdsData := s.elem.form == textForm || s.elem.form == bytesForm
	for i := range node.Items {
		entry := &node.Items[i]
		if entry.Kind == yamltree.Null && (!holdsData || !d.options.KeepNulls) {
			continue
		}
		value.SetZero()
		// A ConfigMap or Secret still has the key of a value that is unusable.
		if ok := d.decode(frame{node: entry, shape: s.elem}, value); ok || d.inData() {
			key.SetString(entry.Key)
			target.SetMapIndex(key, value)
		}
	}
	return true
}

// inData reports whether decoding is within a ConfigMap's or Secret's content.
func (d *decoder) inData() bool {
	return len(d.frames) > 1 && slices.Contains([]string{"data", "stringData", "binaryData"}, d.frames[1].node.Key)
}

func (d *decoder) setList(items []yamltree.Node, s *shape, target reflect.Value) bool {
	target.Set(reflect.MakeSlice(s.goType, len(items), len(items)))
	for i := range items {
		// An unusable item stays, empty, so that indexes match the manifest.
		d.decode(frame{node: &items[i], shape: s.elem, index: i}, target.Index(i))
	}
	return true
}

// Arithmetic on a quantity takes time and memory in step with its exponent.
var hugeExponent = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[eE][-+]?0*[1-9]\d{4}`) })

func setQuantity(node *yamltree.Node, target reflect.Value) bool {
	text := strings.Trim(node.Value, " ")
	if !node.IsScalar() || strings.ContainsAny(text, "eE") && hugeExponent().MatchString(text) {
		return false
	}
	quantity, err := resource.ParseQuantity(text)
	pointer, _ := reflect.TypeAssert[*resource.Quantity](target.Addr())
	*pointer = quantity
	return err == nil
}

func setIntOrText(node *yamltree.Node, target reflect.Value) bool {
	pointer, _ := reflect.TypeAssert[*intstr.IntOrString](target.Addr())
	if node.Kind == yamltree.String {
		*pointer = intstr.FromString(node.Value)
		return placeholder.Find(node.Value) == ""
	}
	number, err := strconv.ParseInt(node.Value, 10, 32)
	*pointer = intstr.FromInt32(int32(number))
	return err == nil
}

// path names the value that the first depth frames lead to.
func (d *decoder) path(depth int) object.Path {
	var path object.Path
	for i := 1; i < depth; i++ {
		switch at, parent := d.frames[i], d.frames[i-1].shape.form; parent { //nolint:exhaustive // Only these have children.
		case listForm:
			path = path.Index(at.index)
		case mapForm:
			path = path.Key(at.node.Key)
		default:
			path = path.Child(at.node.Key)
		}
	}
	return path
}

func (d *decoder) trail() []*yamltree.Node {
	trail := slices.Clone(d.above)
	for _, at := range d.frames {
		trail = append(trail, at.node)
	}
	return trail
}

// report adds a problem with the value being decoded, or with its key.
func (d *decoder) report(problem object.Problem, atKey bool) {
	problem.Field, problem.Position = d.path(len(d.frames)), d.place(d.trail(), atKey)
	d.object.Problems = append(d.object.Problems, problem)
}
