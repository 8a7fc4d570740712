package report

import (
	"path/filepath"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// file is a place's file as a CI system knows it.
type file struct {
	// path has slashes, and counts from the top of the repository if it can.
	path string
	// tracked means that path is a file in the repository.
	tracked bool
}

// repository gives paths from the top of the checkout that holds them.
type repository struct {
	workspace, current string
	found              map[string]file
}

func newRepository(workspace string) *repository {
	r := &repository{current: realFolder("."), found: map[string]file{}}
	if workspace != "" {
		r.workspace = realFolder(workspace)
	}
	return r
}

func realFolder(dir string) string {
	dir, _ = filepath.Abs(dir) // Without a working directory, nothing was read.
	return folder.RealPath(dir)
}

func (r *repository) find(position object.Position) file {
	name := position.File
	if name == "" || strings.HasPrefix(name, "<") {
		return file{path: strings.Trim(name, "<>")}
	}
	found, ok := r.found[name]
	if !ok {
		found = r.resolve(name)
		found.tracked = found.tracked && !position.Unwritable
		r.found[name] = found
	}
	return found
}

func (r *repository) resolve(name string) file {
	dir := realFolder(filepath.Dir(name))
	absolute := filepath.Join(dir, filepath.Base(name))
	// A workspace that is a checkout wins over its submodules. One that is not
	// may have the checkout in a folder.
	tops := []string{CheckoutOf(dir), r.workspace, r.current}
	if r.workspace != "" && CheckoutOf(r.workspace) == r.workspace || !folder.Holds(r.workspace, tops[0]) && folder.Holds(r.workspace, dir) {
		tops[0], tops[1] = tops[1], tops[0]
	}
	for _, top := range tops {
		if folder.Holds(top, dir) {
			relative, _ := filepath.Rel(top, absolute)
			return file{path: filepath.ToSlash(relative), tracked: true}
		}
	}
	return file{path: filepath.ToSlash(absolute)}
}

// CheckoutOf gives the top of the Git checkout that holds a folder, or "".
func CheckoutOf(dir string) string { return folder.Checkout(realFolder(dir)) }
