// Package folder answers questions about where a path on this machine leads.
package folder

import (
	"os"
	"path/filepath"
)

// Exists reports whether the path leads to a folder.
func Exists(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// RealPath follows links. A path that leads nowhere stays as it is.
func RealPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// Holds reports whether a path is dir, or lies below it. It follows no links.
func Holds(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return dir != "" && err == nil && filepath.IsLocal(relative)
}

// Checkout gives the top of the Git checkout that holds an absolute folder, or "".
func Checkout(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// UpFrom lists a folder and those above it that may be of the same project.
func UpFrom(dir string) []string {
	const withoutGit = 6
	top := Checkout(dir)
	dirs := []string{dir}
	for dir != top && dir != filepath.Dir(dir) && (top != "" || len(dirs) < withoutGit) {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}
