// Package unsaved lets edited files be checked before they are written.
package unsaved

import (
	"path/filepath"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
)

// Files holds texts that stand in for files on disk, by Key. It may be nil.
type Files map[string][]byte

// Key is the same for all the names that lead to a file.
func Key(path string) string {
	path = folder.RealPath(path)
	// The working directory may itself be reached through a link.
	if dir, err := filepath.Abs("."); err == nil && !filepath.IsAbs(path) {
		return filepath.Join(Key(dir), path)
	}
	return path
}

// Of gives the unsaved text of a file, if there is one. The caller must not change it.
func (f Files) Of(path string) ([]byte, bool) {
	if len(f) == 0 {
		return nil, false
	}
	data, ok := f[Key(path)]
	return data, ok
}
