// Package atomicfile replaces a file whole or not at all.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write keeps the mode, owner and access lists of a file that exists, and follows
// a link to it. It refuses one that the user may not write, even where it could replace it.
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

// ErrReadOnly is for a file that nobody may write. Root could, and should not.
var ErrReadOnly = errors.New("it is read-only")

// Writable says why the user may not change a file that exists, and changes nothing.
func Writable(file string) error {
	if info, err := os.Stat(file); err == nil && info.Mode().Perm()&0o222 == 0 {
		return ErrReadOnly
	}
	opened, err := os.OpenFile(file, os.O_WRONLY, 0) //nolint:gosec // The user names it.
	if err != nil {
		return err
	}
	return opened.Close()
}

func probe(file string) error {
	switch info, err := os.Stat(file); {
	case err != nil:
	case info.IsDir():
		return errors.New("it is a folder")
	case !info.Mode().IsRegular():
		return nil
	default:
		if err := Writable(file); err != nil {
			return err
		}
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
		if err := Writable(file); err != nil {
			return err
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
	alike := info == nil || copyAccess(temporary, file, info)
	if !alike {
		mode = 0o600
	}
	_, err = temporary.Write(data)
	switch err = errors.Join(err, temporary.Chmod(mode), temporary.Sync(), temporary.Close()); {
	case err != nil:
	case alike:
		err = os.Rename(temporary.Name(), file)
	default:
		// Only the file itself has its owner and access. The copy shows that there is room, and outlasts a failure.
		if err := overwrite(file, data); err != nil {
			return fmt.Errorf("%s; its new text is in %s", err.Error(), temporary.Name())
		}
	}
	_ = os.Remove(temporary.Name()) // It is gone if it was renamed.
	return err
}

// overwrite cuts the file short only afterwards, so that it is never empty.
func overwrite(name string, data []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY, 0) //nolint:gosec // The user names it.
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = errors.Join(file.Truncate(int64(len(data))), file.Sync())
	}
	return errors.Join(err, file.Close())
}
