package fix

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/atomicfile"
	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// The errors of this package complete "not made, as ...".
var (
	errNoFile   = errors.New("it is not in a file that can be edited")
	errReadOnly = errors.New("the file is read-only")
	errStale    = errors.New("the file has changed since kcheck read it")
)

// workspace holds the files that fixes concern. Each is read once.
type workspace struct {
	byKey  map[string]*file
	byName map[string]opened
	// writes means that files will be saved.
	writes bool
	// unsaved holds the texts that an editor has in place of files.
	unsaved unsaved.Files
}

type opened struct {
	*file
	err error
}

func newWorkspace() *workspace {
	return &workspace{byKey: map[string]*file{}, byName: map[string]opened{}}
}

// open gives the file of a position, if it may be edited.
func (w *workspace) open(position object.Position) (*file, error) {
	if err := editable(position); err != nil {
		return nil, err
	}
	known, ok := w.byName[position.File]
	if !ok {
		known.file, known.err = w.read(position.File)
		w.byName[position.File] = known
	}
	return known.file, known.err
}

func editable(position object.Position) error {
	switch {
	case position.Template:
		return fmt.Errorf("it belongs in the Helm template %s, which kcheck does not edit", position.File)
	case position.Unwritable, position.File == "", strings.HasPrefix(position.File, "<"):
		return errNoFile
	}
	return nil
}

func (w *workspace) read(name string) (*file, error) {
	f := &file{name: name, key: unsaved.Key(name)}
	if known := w.byKey[f.key]; known != nil {
		return known, nil
	}
	var err error
	if f.original, err = w.content(f.key); err != nil {
		return nil, err
	}
	if err := f.reset(); err != nil {
		return nil, err
	}
	w.byKey[f.key] = f
	return f, nil
}

func (w *workspace) content(key string) ([]byte, error) {
	if text, found := w.unsaved[key]; found {
		return text, nil
	}
	info, err := os.Stat(key)
	if err != nil || !info.Mode().IsRegular() {
		return nil, errNoFile
	}
	// Opening a file to write wakes whatever watches it, so a plain check does not.
	if info.Mode().Perm()&0o222 == 0 || w.writes && atomicfile.Writable(key) != nil {
		return nil, errReadOnly
	}
	text, err := os.ReadFile(key) //nolint:gosec // It is an input.
	if err != nil {
		return nil, errNoFile
	}
	return text, nil
}

func (w *workspace) reset() {
	for _, f := range w.byKey {
		_ = f.reset() // It worked when the file was read.
	}
}

// drafts gives the files that differ from what was read.
func (w *workspace) drafts() unsaved.Files {
	drafts := unsaved.Files{}
	for key, f := range w.byKey {
		if data := f.bytes(); !bytes.Equal(data, f.original) {
			drafts[key] = data
		}
	}
	return drafts
}

// save writes each changed file whole or not at all, and gives the failures by key.
func (w *workspace) save() map[string]error {
	drafts, failures := w.drafts(), map[string]error{}
	for _, key := range slices.Sorted(maps.Keys(drafts)) {
		f := w.byKey[key]
		if now, err := os.ReadFile(key); err != nil || !bytes.Equal(now, f.original) || unsaved.Key(f.name) != key {
			failures[key] = fmt.Errorf("%s has changed since kcheck read it", f.name)
		} else if err := atomicfile.Write(f.name, drafts[key]); err != nil {
			failures[key] = err
		}
	}
	return failures
}
