package policy

import (
	"cmp"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

// document is the JSON form of an object. A *cluster.Unknown in it stands for a value that kcheck cannot know.
type document = map[string]any

const askServer = "run --server-dry-run as the user who deploys"

var (
	whoDeploys = &cluster.Unknown{Cause: "a policy asks who sends the request", Remedy: askServer}
	setLater   = &cluster.Unknown{Cause: "a policy reads a field that the cluster fills in", Remedy: askServer}
	withheld   = &cluster.Unknown{Cause: "a policy reads a value that is encrypted, or that the snapshot withholds", Remedy: "use --cluster"}
	unfilled   = &cluster.Unknown{Cause: "variables have no value yet", Remedy: "supply them with --var NAME=VALUE"}
)

// reader hands documents to one expression, and notes what it reads of them.
type reader struct {
	placeholdersFilled bool
	// unknown is the first value that was read, and is not known.
	unknown *cluster.Unknown
	// last is the field of the object that was read last. CEL stops at what
	// settles an expression, so that is the field to blame.
	last object.Path
}

// value converts a part of a document. Only the request's own object has a path.
func (r *reader) value(native any, at *object.Path) ref.Val {
	switch native := native.(type) {
	case *cluster.Unknown:
		r.unknown = cmp.Or(r.unknown, native)
		return types.NewErr("%s", native.Cause)
	case string:
		if mask.Is(native) || strings.HasPrefix(native, "ENC[") {
			return r.value(withheld, at)
		}
		if !r.placeholdersFilled && placeholder.Find(native) != "" {
			r.unknown = cmp.Or(r.unknown, unfilled)
		}
	case document:
		if native == nil {
			return types.NullValue
		}
		return mapValue{types.NewStringInterfaceMap(r, native), native, at, r}
	case []any:
		items := make([]ref.Val, len(native))
		for i, item := range native {
			items[i] = r.value(item, below(at, func(p object.Path) object.Path { return p.Index(i) }))
		}
		return types.NewRefValList(r, items)
	}
	return types.DefaultTypeAdapter.NativeToValue(native)
}

// NativeToValue implements types.Adapter.
func (r *reader) NativeToValue(native any) ref.Val { return r.value(native, nil) }

func below(at *object.Path, step func(object.Path) object.Path) *object.Path {
	if at == nil {
		return nil
	}
	return new(step(*at))
}

type mapValue struct {
	traits.Mapper
	fields document
	at     *object.Path
	reader *reader
}

func (m mapValue) Find(key ref.Val) (ref.Val, bool) {
	name, isText := key.Value().(string)
	if !isText {
		return m.Mapper.Find(key)
	}
	at := below(m.at, func(p object.Path) object.Path {
		if strings.ContainsAny(name, ".[") {
			return p.Key(name)
		}
		return p.Child(name)
	})
	// An expression names the kind to pick its objects, which is no fault of theirs.
	if at != nil && *at != "kind" && *at != "apiVersion" {
		m.reader.last = *at
	}
	if native, found := m.fields[name]; found {
		return m.reader.value(native, at), true
	}
	return nil, false
}

func (m mapValue) Get(key ref.Val) ref.Val {
	if value, found := m.Find(key); found {
		return value
	}
	return m.Mapper.Get(key)
}

func (m mapValue) IsZeroValue() bool { return len(m.fields) == 0 }
