package kustomize

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// file is read once for all the roots that use it, and so is all that is derived from it.
type file struct {
	content   worker.Blob
	err       error
	documents func() []*manifest.Document
	secret    func() bool
	// endless finds aliases that kustomize would expand without end.
	endless func() []object.Problem
}

func (t *Tree) file(path string) *file {
	return t.files.Get(path, func() *file {
		data, err := t.fs.ReadFile(path)
		f := &file{content: worker.NewBlob(data), err: err, secret: sync.OnceValue(func() bool { return manifest.HoldsSecretValues(data) })}
		f.documents = sync.OnceValue(func() []*manifest.Document {
			if err != nil {
				return nil
			}
			return manifest.Documents(t.name(path), data)
		})
		f.endless = sync.OnceValue(f.findEndless)
		return f
	})
}

func (t *Tree) documents(path string) []*manifest.Document { return t.file(path).documents() }

func (f *file) findEndless() []object.Problem {
	has := func(text string) bool { return bytes.Contains(f.content.Data, []byte(text)) }
	if !slices.ContainsFunc([]string{": &", "- &", "[&", ", &", ",&"}, has) || !has("*") {
		return nil
	}
	for _, document := range f.documents() {
		// kustomize's parser is not kubectl's, so no other fault is sure to stop it.
		if fault, broken := document.Fault(); broken && (fault.Kind == object.NotRendered || strings.Contains(fault.Message, "itself")) {
			return []object.Problem{fault}
		}
	}
	return nil
}
