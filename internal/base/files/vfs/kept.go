package vfs

import (
	"io/fs"
	"slices"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/cache"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
)

const (
	keptBytes = 128 << 20
	// entryBytes is roughly what an entry takes beside a file's content.
	entryBytes = 256
	// tick bounds how coarsely file systems tell the time.
	tick = 20 * time.Millisecond
)

// Kept holds the files and folders of the disk that a program reads again and again.
type Kept struct {
	contents *cache.Memory[string, content]
}

// content is a file's or a folder's.
type content struct {
	size     int64
	modified time.Time
	data     []byte
	entries  []fs.DirEntry
}

// NewKept holds nothing yet.
func NewKept() *Kept { return &Kept{contents: cache.NewMemory[string, content](keptBytes)} }

// Visit gives the disk for one piece of work. It asks once whether a path has changed, and reads only those that have.
func (k *Kept) Visit() FS { return &visit{Kept: k, started: time.Now()} }

// Settled reports whether any change after a moment is sure to give a file another time.
func Settled(info fs.FileInfo, moment time.Time) bool {
	return info.ModTime().Before(moment.Add(-tick))
}

type visit struct {
	*Kept
	started   time.Time
	infos     memo.Map[string, status]
	realPaths memo.Map[string, string]
}

type status struct {
	info fs.FileInfo
	err  error
}

func (v *visit) Stat(path string) (fs.FileInfo, error) {
	found := v.infos.Get(path, func() status {
		info, err := Disk.Stat(path)
		return status{info, err}
	})
	return found.info, found.err
}

func (v *visit) RealPath(path string) string {
	return v.realPaths.Get(path, func() string { return Disk.RealPath(path) })
}

func (v *visit) ReadFile(path string) ([]byte, error) {
	found, err := v.read(path, false, func(c *content) (err error) {
		c.data, err = Disk.ReadFile(path)
		return err
	})
	return found.data, err
}

func (v *visit) ReadDir(path string) ([]fs.DirEntry, error) {
	found, err := v.read(path, true, func(c *content) (err error) {
		c.entries, err = Disk.ReadDir(path)
		return err
	})
	return slices.Clone(found.entries), err
}

func (v *visit) read(path string, isDir bool, fill func(*content) error) (content, error) {
	var fresh content
	info, err := v.Stat(path)
	if err != nil || info.IsDir() != isDir {
		err = fill(&fresh) // The disk has the right words for it.
		return fresh, err
	}
	if kept, found := v.contents.Get(path); found && kept.size == info.Size() && kept.modified.Equal(info.ModTime()) {
		return kept, nil
	}
	fresh.size, fresh.modified = info.Size(), info.ModTime()
	if err = fill(&fresh); err == nil && Settled(info, v.started) {
		v.contents.Put(path, fresh, int64(len(fresh.data)+entryBytes*(1+len(fresh.entries))), 0)
	}
	return fresh, err
}
