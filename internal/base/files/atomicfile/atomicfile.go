// Package atomicfile replaces a file whole or not at all.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write keeps the mode and owner of a file that exists, and follows a link to it.
func Write(file string, data []byte) error { return explain(file, write(file, data)) }

// Probe says why a file should not or could not be written, and changes nothing.
func Probe(file string) error { return explain(file, probe(file)) }

func explain(file string, err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // Its path is the temporary file's.
	}
	return fmt.Errorf("cannot write %s: %w", file, err)
}

func probe(file string) error {
	switch info, err := os.Stat(file); {
	case err != nil:
	case info.IsDir():
		return errors.New("it is a folder")
	case !info.Mode().IsRegular():
		return nil
	case info.Mode().Perm()&0o222 == 0:
		return errors.New("it is read-only")
	default:
		if file, err = filepath.EvalSymlinks(file); err != nil {
			return err
		}
	}
	temporary, err := os.CreateTemp(filepath.Dir(file), ".kcheck-*.tmp")
	if err != nil {
		return err
	}
	return errors.Join(temporary.Close(), os.Remove(temporary.Name()))
}

func write(file string, data []byte) error {
	mode := fs.FileMode(0o644)
	info, err := os.Stat(file)
	if err == nil {
		if !info.Mode().IsRegular() {
			return os.WriteFile(file, data, mode) // Such as /dev/stdout, which must not be replaced.
		}
		mode = info.Mode().Perm()
		if file, err = filepath.EvalSymlinks(file); err != nil {
			return err
		}
	}
	temporary, err := os.CreateTemp(filepath.Dir(file), ".kcheck-*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	if info != nil {
		keepOwner(temporary, info)
	}
	_, err = temporary.Write(data)
	if err = errors.Join(err, temporary.Chmod(mode), temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), file)
}
