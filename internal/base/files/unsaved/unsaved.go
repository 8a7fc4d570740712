// Package unsaved lets edited files be checked before they are written.
package unsaved

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
)

// Files holds texts that stand in for files on disk, by Key. It may be nil.
type Files map[string][]byte

// Key is the same for all the names that lead to a file.
func Key(path string) string {
	if _, err := os.Lstat(path); err != nil && filepath.IsAbs(path) && filepath.Dir(path) != path {
		return filepath.Join(Key(filepath.Dir(path)), filepath.Base(path)) // It has not been saved yet.
	}
	path = folder.RealPath(path)
	// The working directory may itself be reached through a link.
	if dir, err := filepath.Abs("."); err == nil && !filepath.IsAbs(path) {
		return filepath.Join(Key(dir), path)
	}
	return path
}

// Finder tells which paths lead to unsaved texts. Following links is slow, so it
// does that only for a file that has the size and time of one that is edited.
type Finder struct {
	files Files
	looks map[look]bool
	// newNames holds the base names of the texts that have no file yet.
	newNames map[string]bool
}

type look struct{ size, modified int64 }

func lookOf(info fs.FileInfo) look { return look{info.Size(), info.ModTime().UnixNano()} }

// Finder needs a way to look at the saved files.
func (f Files) Finder(stat func(path string) (fs.FileInfo, error)) *Finder {
	finder := &Finder{files: f, looks: map[look]bool{}, newNames: map[string]bool{}}
	for key := range f {
		if info, err := stat(key); err == nil {
			finder.looks[lookOf(info)] = true
		} else {
			finder.newNames[filepath.Base(key)] = true
		}
	}
	return finder
}

// Of gives the text for a path, which the caller must not change. The info is nil if no file is there.
func (f *Finder) Of(path string, info fs.FileInfo) ([]byte, bool) {
	if info == nil && f.newNames[filepath.Base(path)] || info != nil && f.looks[lookOf(info)] {
		text, found := f.files[Key(path)]
		return text, found
	}
	return nil, false
}

// HasNewFiles reports whether any text has no file yet.
func (f *Finder) HasNewFiles() bool { return len(f.newNames) > 0 }
