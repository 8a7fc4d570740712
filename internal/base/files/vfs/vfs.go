// Package vfs lets the renderers read from the disk, from unsaved text, or from
// anything else that looks like a tree of files.
package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
)

// MaxFileSize is the most that kcheck reads of one file, in bytes.
const MaxFileSize = 256 << 20

// ErrTooLarge and ErrIrregular refuse files that might never end.
var (
	ErrTooLarge  = fmt.Errorf("it is larger than %d MiB", MaxFileSize>>20)
	ErrIrregular = errors.New("it is not a regular file")
)

// FS is a tree of files under absolute paths of this machine's form. It is safe
// for concurrent use.
type FS interface {
	// ReadFile gives bytes that the caller must not change.
	ReadFile(path string) ([]byte, error)
	// Stat follows links.
	Stat(path string) (fs.FileInfo, error)
	// ReadDir sorts by name.
	ReadDir(path string) ([]fs.DirEntry, error)
	// RealPath follows links. A path that leads nowhere stays as it is.
	RealPath(path string) string
}

// Disk is this machine's files.
var Disk FS = disk{}

type disk struct{}

func (disk) Stat(path string) (fs.FileInfo, error)      { return os.Stat(path) }
func (disk) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }
func (disk) RealPath(path string) string                { return folder.RealPath(path) }

func (disk) ReadFile(path string) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case err != nil || info.IsDir():
	case !info.Mode().IsRegular():
		return nil, &fs.PathError{Op: "read", Path: path, Err: ErrIrregular}
	case info.Size() > MaxFileSize:
		return nil, &fs.PathError{Op: "read", Path: path, Err: ErrTooLarge}
	}
	return os.ReadFile(path) //nolint:gosec // Reading the user's files is the job.
}

// IsDir reports whether a path leads to a folder.
func IsDir(files FS, path string) bool {
	info, err := files.Stat(path)
	return err == nil && info.IsDir()
}

// Overlay lays texts over a tree. They may be new files, in folders that exist.
func Overlay(below FS, texts unsaved.Files) FS {
	if len(texts) == 0 {
		return below
	}
	return overlay{FS: below, texts: texts, finder: texts.Finder(below.Stat)}
}

type overlay struct {
	FS
	texts  unsaved.Files
	finder *unsaved.Finder
}

func (o overlay) text(path string) ([]byte, bool) {
	info, _ := o.FS.Stat(path)
	return o.finder.Of(path, info)
}

func (o overlay) ReadFile(path string) ([]byte, error) {
	if data, ok := o.text(path); ok {
		return data, nil
	}
	return o.FS.ReadFile(path)
}

func (o overlay) Stat(path string) (fs.FileInfo, error) {
	info, err := o.FS.Stat(path)
	if data, ok := o.finder.Of(path, info); ok {
		return textInfo{name: filepath.Base(path), size: int64(len(data))}, nil
	}
	return info, err
}

func (o overlay) ReadDir(path string) ([]fs.DirEntry, error) {
	entries, err := o.FS.ReadDir(path)
	if !o.finder.HasNewFiles() {
		return entries, err
	}
	dir := o.RealPath(path)
	for key, data := range o.texts {
		name := filepath.Base(key)
		at, listed := slices.BinarySearchFunc(entries, name, func(entry fs.DirEntry, name string) int { return strings.Compare(entry.Name(), name) })
		if filepath.Dir(key) == dir && !listed {
			entries = slices.Insert(entries, at, fs.FileInfoToDirEntry(textInfo{name: name, size: int64(len(data))}))
		}
	}
	return entries, err
}

type textInfo struct {
	name string
	size int64
}

func (i textInfo) Name() string     { return i.name }
func (i textInfo) Size() int64      { return i.size }
func (textInfo) Mode() fs.FileMode  { return 0o644 }
func (textInfo) ModTime() time.Time { return time.Time{} }
func (textInfo) IsDir() bool        { return false }
func (textInfo) Sys() any           { return nil }
