package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// folder names the format: each file is the SHA-256 of its key and
	// content, and then the content.
	folder = "registry-v1"
	// blockSize is the least that a file takes up.
	blockSize  = 4096
	tempPrefix = "tmp-"
	// touchAfter spares a write on most reads; tempLifetime outlasts any write.
	touchAfter, tempLifetime = time.Hour, time.Hour
)

// Disk is a folder of immutable entries that many processes may share. No
// failure is fatal: a damaged entry is a miss, and one that cannot be written
// is dropped. A nil *Disk stores nothing.
type Disk struct {
	dir   string
	limit int64
	// create is replaced by tests, to fill the disk.
	create func(dir, pattern string) (*os.File, error)

	mu sync.Mutex
	// room is how much may be written before the folder is measured again.
	room int64
	err  error
}

// NewDisk returns a store below dir of about limit bytes, or nil if dir is empty.
func NewDisk(dir string, limit int64) *Disk {
	if dir == "" {
		return nil
	}
	return &Disk{dir: filepath.Join(dir, folder), limit: limit, create: os.CreateTemp}
}

// Get returns what was stored under the key, if it is intact.
func (d *Disk) Get(key string) ([]byte, bool) {
	if d == nil {
		return nil, false
	}
	path := d.path(key)
	info, err := os.Stat(path)
	if err != nil {
		return nil, false
	}
	var data []byte
	if info.Mode().IsRegular() && info.Size() <= d.limit {
		if data, err = os.ReadFile(path); err != nil {
			return nil, false
		}
	}
	if len(data) < sha256.Size || !bytes.Equal(data[:sha256.Size], checksum(key, data[sha256.Size:])) {
		_ = os.Remove(path) // a later Put replaces it in any case
		return nil, false
	}
	if now := time.Now(); now.Sub(info.ModTime()) > touchAfter {
		_ = os.Chtimes(path, now, now) // only the order of eviction depends on it
	}
	return data[sha256.Size:], true
}

// Put stores data under the key.
func (d *Disk) Put(key string, data []byte) {
	if d == nil || int64(len(data)) > d.limit/4 {
		return
	}
	d.reserve(footprint(int64(len(data) + sha256.Size)))
	if err := d.write(key, data); err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.err == nil {
			d.err = fmt.Errorf("cannot write to the cache folder %s: %w", filepath.Dir(d.dir), err)
		}
	}
}

// Err is the first failure to write, if any.
func (d *Disk) Err() error {
	if d == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.err
}

// write renames a whole file into place, so that no reader sees a part of one.
func (d *Disk) write(key string, data []byte) error {
	// Configs of private images are for this user only.
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return err
	}
	file, err := d.create(d.dir, tempPrefix)
	if err != nil {
		return err
	}
	if _, err = file.Write(checksum(key, data)); err == nil {
		_, err = file.Write(data)
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(file.Name(), d.path(key))
	}
	if err != nil {
		_ = os.Remove(file.Name()) // else a later sweep does
		if _, ok := d.Get(key); ok {
			return nil // Windows will not replace a file that another run is reading
		}
	}
	return err
}

func (d *Disk) reserve(size int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if size > d.room {
		// Look again well before the limit, since other runs write too.
		d.room = min(d.limit-d.sweep(d.limit*3/4-size), size+d.limit/16)
	}
	d.room -= size
}

// sweep removes abandoned temporary files, and then the least recently used
// entries until at most target bytes are left. It returns what is left.
func (d *Disk) sweep(target int64) int64 {
	listed, _ := os.ReadDir(d.dir) // an unreadable folder fails the write that follows
	var files []fs.FileInfo
	var total int64
	for _, item := range listed {
		info, err := item.Info()
		switch {
		case err != nil:
		case !strings.HasPrefix(item.Name(), tempPrefix):
			files = append(files, info)
			total += footprint(info.Size())
		case time.Since(info.ModTime()) > tempLifetime:
			_ = os.Remove(filepath.Join(d.dir, item.Name()))
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range files {
		if total <= target {
			break
		}
		_ = os.Remove(filepath.Join(d.dir, info.Name())) // another run may have been quicker
		total -= footprint(info.Size())
	}
	return total
}

// path hashes the key, which may come from a registry, into a safe file name.
func (d *Disk) path(key string) string {
	sum := sha256.Sum256([]byte(key))
	return filepath.Join(d.dir, hex.EncodeToString(sum[:]))
}

func checksum(key string, data []byte) []byte {
	hash := sha256.New()
	hash.Write([]byte(key + "\x00"))
	hash.Write(data)
	return hash.Sum(nil)
}

func footprint(size int64) int64 { return (size/blockSize + 1) * blockSize }
