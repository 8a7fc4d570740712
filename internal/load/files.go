package load

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
)

const (
	stdinName = "<stdin>"
	separator = string(filepath.Separator)
)

// names turns the user's paths into absolute ones, and back.
type names struct {
	workDir string
	// drafts is nil if there are none.
	drafts *unsaved.Finder
	copied *Copy
	// absolute lists the paths that were given so, and allAbsolute says that no
	// other was.
	absolute    []string
	allAbsolute bool
	// given holds the paths that the user named.
	given map[string]bool

	mutex  sync.Mutex
	values map[string][]byte
	// piped is standard input, once it is read.
	piped []byte
	// labels maps the entries of the cache of fetched sources to what positions call them.
	labels sync.Map
}

func newNames(paths []string, options Options) (*names, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("cannot find the working directory: %w", err)
	}
	// ".." leads to the real parent, not to that of a link.
	n := &names{workDir: folder.RealPath(dir), copied: options.Copy, values: map[string][]byte{}, given: map[string]bool{}}
	if len(options.Drafts) > 0 {
		n.drafts = options.Drafts.Finder(os.Stat)
	}
	for _, path := range paths {
		n.given[n.resolve(path)] = true
		if filepath.IsAbs(path) {
			n.absolute = append(n.absolute, filepath.Clean(path))
		}
	}
	n.allAbsolute = len(n.absolute) == len(paths)
	return n, nil
}

// resolve gives the place from which a path is read.
func (n *names) resolve(path string) string {
	if n.copied == nil {
		return n.absolutePath(path)
	}
	return moved(n.absolutePath(path), n.copied.Of, n.copied.At)
}

func moved(path, from, to string) string {
	if !within(path, from) {
		return path
	}
	return filepath.Join(to, path[len(from):])
}

func (n *names) absolutePath(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	if path != "" && (os.IsPathSeparator(path[0]) || filepath.VolumeName(path) != "") {
		if absolute, err := filepath.Abs(path); err == nil { // Windows' \dir and C:dir.
			return absolute
		}
	}
	return filepath.Join(n.workDir, path)
}

// name gives a path as the user would type it.
func (n *names) name(path string) string {
	if entry, rest, fetched := remote.Split(path); fetched {
		if label, known := n.labels.Load(entry); known {
			return fmt.Sprint(label, filepath.ToSlash(rest))
		}
	}
	if n.copied != nil {
		path = moved(path, n.copied.At, n.copied.Of)
	}
	if n.allAbsolute || slices.ContainsFunc(n.absolute, func(dir string) bool { return within(path, dir) }) {
		return path
	}
	if len(path) > len(n.workDir) && within(path, n.workDir) {
		return strings.TrimPrefix(path[len(n.workDir):], separator)
	}
	if relative, err := filepath.Rel(n.workDir, path); err == nil {
		return relative
	}
	return path
}

// valuesFile reads a file once, since it may be a pipe.
func (n *names) valuesFile(name string) ([]byte, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if text, known := n.values[name]; known {
		return text, nil
	}
	var text bytes.Buffer
	if err := n.read(&text, n.resolve(name)); err != nil {
		return nil, unreadable(name, err)
	}
	n.values[name] = text.Bytes()
	return text.Bytes(), nil
}

func unreadable(name string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot read %s: %w", name, err)
}

// read prefers a file's draft.
func (n *names) read(buffer *bytes.Buffer, path string) error {
	if n.drafts != nil {
		info, _ := os.Stat(path)
		if data, ok := n.drafts.Of(path, info); ok {
			buffer.Write(data)
			return nil
		}
	}
	return readInto(buffer, path)
}

func readInto(buffer *bytes.Buffer, path string) error {
	file, err := os.Open(path) //nolint:gosec // Reading the user's files is the job.
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil {
		buffer.Grow(int(min(info.Size(), manifest.MaxFileSize)) + bytes.MinRead)
	}
	return readBounded(buffer, file)
}

// readBounded reads enough for the manifest reader to see that it is too much.
func readBounded(buffer *bytes.Buffer, from io.Reader) error {
	_, err := buffer.ReadFrom(io.LimitReader(from, manifest.MaxFileSize+1))
	return err
}

// within reports whether a clean path is dir, or lies below it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || strings.HasPrefix(rest, separator) || strings.HasSuffix(dir, separator))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isManifestName(name string) bool {
	extension := filepath.Ext(name)
	return strings.EqualFold(extension, ".yaml") || strings.EqualFold(extension, ".yml") || strings.EqualFold(extension, ".json")
}
