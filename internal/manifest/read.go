// Package manifest reads Kubernetes manifests as kubectl does, and remembers
// where each field was written.
package manifest

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"
	kyaml "sigs.k8s.io/yaml"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Options says how to read a file.
type Options struct {
	// Namespace is given to namespaced objects that name none.
	Namespace string
	// Variables replaces ${NAME} and $NAME, for these names only.
	Variables map[string]string
}

// File is what one file holds.
type File struct {
	Objects []*object.Object
	// Problems are the faults that belong to no object.
	Problems []object.Problem
	// Skipped counts the documents that are other YAML.
	Skipped int
}

// Read decodes every document in data.
func Read(name string, data []byte, options Options) *File {
	file, line := &File{}, 0
	for text := range bytes.SplitSeq(data, []byte("\n---")) {
		source := &source{name: name, line: line, lines: strings.Split(string(text), "\n")}
		line += len(source.lines)
		file.add(text, source, options)
	}
	return file
}

func (f *File) add(text []byte, source *source, options Options) {
	json, err := kyaml.YAMLToJSON(text)
	if err != nil || yaml.Unmarshal(text, &source.root) != nil {
		f.Problems = append(f.Problems, object.Problem{Message: "this document does not parse", Position: object.Position{File: source.name, Line: source.line + 1, Column: 1}})
		return
	}
	loose := &unstructured.Unstructured{}
	if loose.UnmarshalJSON(json) != nil {
		f.Skipped++
		return
	}
	o := &object.Object{GVK: loose.GroupVersionKind(), Value: loose, JSON: json, Source: source}
	kind, builtin := object.Builtin(o.GVK)
	if builtin {
		o.Value = kind.New()
		if kjson.UnmarshalCaseSensitivePreserveInts(json, o.Value) != nil {
			o.Partial = true
			o.Problems = append(o.Problems, object.Problem{Kind: object.WrongType, Message: "a value has the wrong type", Position: source.Locate("")})
		}
	}
	if builtin && !kind.Namespaced {
		o.Value.SetNamespace("")
	} else {
		o.Value.SetNamespace(cmp.Or(o.Namespace(), options.Namespace, "default"))
	}
	if secret, ok := o.Value.(*corev1.Secret); ok {
		source.lines = nil
		for key, value := range secret.StringData {
			if secret.Data == nil {
				secret.Data = map[string][]byte{}
			}
			secret.Data[key] = []byte(value)
		}
	}
	f.Objects = append(f.Objects, o)
}

type source struct {
	name  string
	line  int
	lines []string
	root  yaml.Node
}

func (s *source) Locate(path object.Path) object.Position {
	node := s.root.Content[0]
	at := node
	for _, step := range cmp.Or(path, "kind").Steps() {
		parent := node
		for i, child := range parent.Content {
			if parent.Kind == yaml.SequenceNode && step == strconv.Itoa(i) {
				node, at = child, child
			} else if parent.Kind == yaml.MappingNode && i%2 == 0 && child.Value == step {
				node, at = parent.Content[i+1], child
			}
		}
		if node == parent {
			break
		}
		if node.Kind == yaml.ScalarNode {
			at = node
		}
	}
	position := object.Position{File: s.name, Line: s.line + at.Line, Column: at.Column, EndColumn: at.Column + len(at.Value)}
	if at.Line <= len(s.lines) {
		position.Text = s.lines[at.Line-1]
	}
	return position
}
