package remote

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
)

const errNoArchive contentError = "its content is not a valid archive"

// unpack writes a tar archive's files into a new folder. Nothing in it leads out of the folder.
func unpack(from io.Reader, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return storeError{err}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return storeError{err}
	}
	defer func() { _ = root.Close() }()
	archive, room := tar.NewReader(from), int64(maxTreeBytes)
	links := map[string]string{}
	for count := 0; ; count++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			addLinks(root, links)
			return nil
		}
		if err != nil {
			return errNoArchive
		}
		name := filepath.Clean(filepath.FromSlash(header.Name))
		switch room -= header.Size; {
		case room < 0:
			return tooLarge("once unpacked, it", maxTreeBytes)
		case count >= maxTreeFiles:
			return contentError(fmt.Sprintf("it has more than the limit of %d files", maxTreeFiles))
		case !filepath.IsLocal(name):
			return contentError("its archive names a file outside itself")
		case header.Typeflag == tar.TypeSymlink:
			links[name] = filepath.FromSlash(header.Linkname)
		case header.Typeflag == tar.TypeReg:
			if err := writeFile(root, name, archive); err != nil {
				return err
			}
		}
	}
}

func writeFile(root *os.Root, name string, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return storeError{err}
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return storeError{err}
	}
	_, err = io.Copy(file, content)
	err = errors.Join(err, file.Close())
	if _, disk := errors.AsType[*fs.PathError](err); disk {
		return storeError{err}
	}
	if err != nil {
		return errNoArchive
	}
	return nil
}

// addLinks keeps those that lead to something inside. One link may lead through
// another, so that shows only once all are made.
func addLinks(root *os.Root, links map[string]string) {
	for name, target := range links {
		if filepath.IsLocal(filepath.Join(filepath.Dir(name), target)) && !filepath.IsAbs(target) && root.MkdirAll(filepath.Dir(name), 0o700) == nil {
			_ = root.Symlink(target, name) // Windows may refuse, and then what uses the link is reported.
		}
	}
	top := folder.RealPath(root.Name())
	for name := range links {
		if target, err := filepath.EvalSymlinks(filepath.Join(top, name)); err != nil || !folder.Holds(top, target) {
			_ = root.Remove(name) // It may never have been made.
		}
	}
}
