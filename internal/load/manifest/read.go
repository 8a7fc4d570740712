// Package manifest reads Kubernetes manifests as kubectl does, and remembers
// where each field was written.
package manifest

import (
	"reflect"
	"runtime"
	"slices"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Options says how to read a file.
type Options struct {
	// Namespace is given to namespaced objects that name none.
	Namespace string
	// Variables replaces ${NAME} and $NAME, for these names only.
	Variables map[string]string
	// KeepNulls reads "key:" in a map of strings as an empty string, as the API
	// server does. Otherwise the entry is dropped, as kubectl apply does first.
	KeepNulls bool
	// Rendered means that the text came out of kustomize or Helm, so it is
	// meant for a cluster and is no template.
	Rendered bool
	// Named means that the user named this file, and did not only name its folder.
	Named bool
}

// File is what one file holds.
type File struct {
	Objects []*object.Object
	// Problems are the faults that belong to no object.
	Problems []object.Problem
	// Skipped counts the documents that are other YAML.
	Skipped int
	// Tools holds the skipped documents that have an apiVersion and a kind,
	// such as a Kustomization or Skaffold's configuration.
	Tools []*Document

	// strays are faults only in a file that also holds Kubernetes objects.
	strays []object.Problem
	// holdsList means that a stray is a list of objects.
	holdsList bool
}

// Read decodes every document in data, which it does not keep. Objects may share
// their maps, even across calls: change only a deep copy.
func Read(name string, data []byte, options Options) *File {
	text, problem := decodeText(name, data)
	if problem != nil {
		if !resemblesManifest(text) {
			return &File{Skipped: 1}
		}
		return &File{Problems: []object.Problem{*problem}}
	}
	documents := split(name, text)
	for _, document := range documents {
		document.substitute(options.Variables)
	}
	file := readAll(documents, options)
	if !options.Rendered {
		if template := asTemplate(text, documents, file, options); template != nil {
			return template
		}
	}
	file.adoptStrays(options)
	return file
}

// ReadEncoded is a quicker Read for one object that a JSON encoder wrote. It fills in no variables.
func ReadEncoded(name string, data []byte, options Options) *File {
	text := string(data) + "\n"
	file := readSome([]*Document{{file: name, text: text, written: text, line: 1, column: 1, format: jsonFormat, encoded: true}}, options)
	file.adoptStrays(options)
	return file
}

func byPosition(a, b object.Problem) int { return a.Position.Line - b.Position.Line }

func readAll(documents []*Document, options Options) *File {
	const worthSharing = 64
	if len(documents) <= worthSharing {
		return readSome(documents, options)
	}
	shares := slices.Collect(slices.Chunk(documents, len(documents)/runtime.GOMAXPROCS(0)+1))
	parts := parallel.Map(shares, len(shares), func(share []*Document) *File { return readSome(share, options) })
	file := parts[0]
	for _, part := range parts[1:] {
		file.Objects = append(file.Objects, part.Objects...)
		file.Problems = append(file.Problems, part.Problems...)
		file.Tools = append(file.Tools, part.Tools...)
		file.strays = append(file.strays, part.strays...)
		file.Skipped, file.holdsList = file.Skipped+part.Skipped, file.holdsList || part.holdsList
	}
	return file
}

// scratch is the memory that one document needs and the next can reuse.
type scratch struct {
	parser yamltree.Parser
	json   []byte
	frames []frame
	// maps holds decoded maps by their JSON.
	maps map[string]reflect.Value
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func readSome(documents []*Document, options Options) *File {
	memory, _ := scratches.Get().(*scratch)
	defer scratches.Put(memory)
	file := &File{}
	for _, document := range documents {
		memory.parser.Recycle()
		tree, failure := document.parse(&memory.parser)
		r := reader{scratch: memory, options: options, file: file, view: &view{Document: document, Tree: tree}}
		before := *file
		if failure != nil {
			r.broken(failure)
		} else {
			r.document()
		}
		if file.Skipped > before.Skipped {
			if problem, disguised := r.unmask(); disguised {
				*file = before
				file.Problems = append(file.Problems, problem)
			}
		}
	}
	return file
}

// Documents splits a file that need not hold Kubernetes objects, such as a
// kustomization or Helm values.
func Documents(name string, data []byte) []*Document {
	text, problem := decodeText(name, data)
	if problem != nil {
		return nil
	}
	return split(name, text)
}
