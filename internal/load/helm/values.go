package helm

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Values is one layer of values: Text, or else Set.
type Values struct {
	// Text is YAML or JSON, and File its name.
	Text []byte
	File string
	// Source, if set, locates the values in place of File.
	Source object.Source
	// Set has the form of Helm's --set, or of --set-string if AsString is true.
	Set      string
	AsString bool
}

// CheckSet reports whether text has the form of Helm's --set. Its error does
// not quote the text, which may hold a password.
func CheckSet(text string) error {
	if _, err := strvals.Parse(text); err != nil {
		return errBadSet
	}
	return nil
}

var errBadSet = errors.New("a Helm value to set must have the form key=value, such as image.tag=1.4.2")

// written is values whose lines are known.
type written struct {
	root *yamltree.Node
	// source is nil for values from the command line.
	source object.Source
	// prefix leads to the subchart that the values belong to.
	prefix   []string
	archived bool
}

func (r *release) defaultsOf(file chartFile, prefix []string) []written {
	var layers []written
	for _, document := range slices.Backward(manifest.Documents(r.nameOf(file), file.Data)) {
		layers = append(layers, written{root: document.Value(), source: document, prefix: prefix, archived: file.archived})
	}
	return layers
}

// givenValues merges the user's values, and notes where they are written.
func (r *release) givenValues() (map[string]any, *object.Problem) {
	merged := map[string]any{}
	for _, layer := range r.options.Values {
		if layer.Set != "" {
			parse := strvals.ParseInto
			if layer.AsString {
				parse = strvals.ParseIntoString
			}
			alone := map[string]any{}
			if parse(layer.Set, merged) != nil || parse(layer.Set, alone) != nil {
				return nil, r.chartProblem(object.NotRendered, "name", r.unchecked()+"a value to set does not fit the others", errBadSet.Error())
			}
			r.given = append(r.given, written{root: keysOf(alone), source: layer.Source})
			continue
		}
		documents := manifest.Documents(layer.File, layer.Text)
		values, err := loader.LoadValues(bytes.NewReader(layer.Text))
		if err != nil {
			return nil, badValues(layer, documents)
		}
		merged = loader.MergeMaps(merged, values)
		for _, document := range documents {
			entry := written{root: document.Value(), source: layer.Source}
			if layer.Source == nil {
				entry.source = document
			}
			r.given = append(r.given, entry)
		}
	}
	slices.Reverse(r.given)
	return merged, nil
}

// keysOf gives a tree with the same keys and indexes as a value.
func keysOf(value any) *yamltree.Node {
	node := &yamltree.Node{Kind: yamltree.String}
	eachChild(value, func(step string, child any) {
		item := keysOf(child)
		item.Key = step
		node.Kind, node.Items = yamltree.Mapping, append(node.Items, *item)
	})
	return node
}

func badValues(layer Values, documents []*manifest.Document) *object.Problem {
	problem := object.Problem{Kind: object.RenderFailed, Message: "Helm cannot read these values", Help: `write them as "key: value" lines`, Position: object.Position{File: layer.File, Line: 1, Column: 1}}
	for _, document := range documents {
		if fault, broken := document.Fault(); broken {
			problem = fault
			break
		}
	}
	if layer.Source != nil {
		problem.Position = layer.Source.Locate("")
	}
	problem.Position.Text = ""
	return &problem
}

func eachChild(value any, visit func(step string, child any)) {
	switch value := value.(type) {
	case common.Values:
		eachChild(map[string]any(value), visit)
	case map[string]any:
		for key, child := range value {
			visit(key, child)
		}
	case []any:
		for i, child := range value {
			visit(strconv.Itoa(i), child)
		}
	}
}

func copyValues(values any) map[string]any {
	copied, _ := copyWith(values, nil, nil).(map[string]any)
	return copied
}

// copyWith copies a value, and puts replacement at the end of steps, if any.
func copyWith(value any, steps []string, replacement any) any {
	below := func(step string, child any) any {
		switch {
		case len(steps) == 0 || steps[0] != step:
			return copyWith(child, nil, nil)
		case len(steps) == 1:
			return replacement
		default:
			return copyWith(child, steps[1:], replacement)
		}
	}
	switch value := value.(type) {
	case common.Values, map[string]any:
		copied := map[string]any{}
		eachChild(value, func(key string, child any) { copied[key] = below(key, child) })
		return copied
	case []any:
		copied := make([]any, 0, len(value))
		eachChild(value, func(index string, child any) { copied = append(copied, below(index, child)) })
		return copied
	default:
		return value
	}
}

// leaf is one scalar of the merged values.
type leaf struct {
	steps []string
	value any
	text  string
}

func leavesOf(value any, steps []string) (leaves []leaf) {
	switch value := value.(type) {
	case float64:
		return []leaf{{steps: steps, value: value, text: strconv.FormatFloat(value, 'f', -1, 64)}}
	case string, bool, int64:
		if value == "" {
			return nil
		}
		return []leaf{{steps: steps, value: value, text: fmt.Sprint(value)}}
	}
	eachChild(value, func(step string, child any) {
		leaves = append(leaves, leavesOf(child, append(slices.Clip(steps), step))...)
	})
	return leaves
}

// changed gives another value of the same type, which is valid in most places.
func (l leaf) changed() any {
	switch value := l.value.(type) {
	case bool:
		return !value
	case float64:
		return value + 1
	case int64:
		return value + 1
	default:
		return l.text + "x"
	}
}

var secretKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)pass|pwd|token|credential|private|auth$|dsn|secrets?$|(?:api|access|secret|license|\.)_?key$`)
})

// soundsSecret goes by the keys, for values that no rendered Secret holds.
func (l leaf) soundsSecret() bool {
	path := "." + strings.Join(l.steps[max(0, len(l.steps)-2):], ".")
	return secretKey().MatchString(path) || strings.Contains(strings.ToLower(path), ".secret") || strings.Contains(l.text, "://") && strings.Contains(l.text, "@")
}
