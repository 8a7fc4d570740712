package cache

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMemoryEvictsAndExpires(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		store := NewMemory[string, int](10)
		held := func() (keys string) {
			for _, key := range []string{"a", "b", "c", "d"} {
				if _, ok := store.Get(key); ok {
					keys += key
				}
			}
			return keys
		}
		store.Put("a", 1, 4, 0)
		store.Put("b", 1, 4, 0)
		store.Get("a")
		store.Put("c", 1, 4, time.Minute)
		store.Put("d", 1, 11, 0)
		before := held()
		time.Sleep(2 * time.Minute)
		if after := held(); before != "ac" || after != "a" || store.weight != 4 {
			t.Errorf("held %q, then %q, weighing %d", before, after, store.weight)
		}
	})
}

func TestTheStoredFormat(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sum, err := hex.DecodeString("ce8afba3f180dd8fa021b256e4b73c5ade82db401906fdedd0ac08e1eb6b55df")
	check(t, err)
	check(t, os.Mkdir(filepath.Join(dir, "registry-v1"), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "registry-v1", "2c70e12b7a0646f92279f427c7b38e7334d8e5389cff167a1dc30e73f826b683"),
		append(sum, "value"...), 0o600))
	if got, _ := NewDisk(dir, 1<<20).Get("key"); string(got) != "value" {
		t.Errorf("got %q", got)
	}
}

func TestDiskHealsDamage(t *testing.T) {
	t.Parallel()
	disk, value := NewDisk(t.TempDir(), 1<<20), []byte("value")
	disk.Put("other", value)
	path := disk.path("key")
	for name, damage := range map[string]func() error{
		"emptied":   func() error { return os.Truncate(path, 0) },
		"truncated": func() error { return os.Truncate(path, 34) },
		"grown":     func() error { return os.Truncate(path, 2<<20) },
		"swapped":   func() error { return os.Rename(disk.path("other"), path) },
		"a folder":  func() error { _ = os.Remove(path); return os.Mkdir(path, 0o700) },
	} {
		disk.Put("key", value)
		check(t, damage())
		if got, ok := disk.Get("key"); ok {
			t.Errorf("%s: got %q", name, got)
		}
		disk.Put("key", value)
		if got, _ := disk.Get("key"); !bytes.Equal(got, value) {
			t.Errorf("%s: did not heal", name)
		}
	}
}

// Permissions do not bind root, so the failures are injected.
func TestDiskThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	for name, create := range map[string]func(dir, pattern string) (*os.File, error){
		"read-only": func(dir, _ string) (*os.File, error) { return os.OpenFile(dir, os.O_WRONLY, 0) }, // no folder opens for writing
		"full": func(dir, pattern string) (*os.File, error) {
			file, err := os.CreateTemp(dir, pattern)
			check(t, err)
			return file, file.Close() // so that the write fails
		},
	} {
		disk := NewDisk(t.TempDir(), 1<<20)
		disk.Put("old", []byte("value"))
		disk.create = create
		disk.Put("new", []byte("value"))
		_, old := disk.Get("old")
		_, added := disk.Get("new")
		left, _ := os.ReadDir(disk.dir)
		if !old || added || len(left) != 1 || !strings.Contains(fmt.Sprint(disk.Err()), "cannot write to the cache folder") {
			t.Errorf("%s: old %v, new %v, %d files, error %v", name, old, added, len(left), disk.Err())
		}
	}
}

func TestDiskKeepsWhatIsUsedWithinItsBound(t *testing.T) {
	t.Parallel()
	const limit = 32 * blockSize
	dir, long := t.TempDir(), time.Now().Add(-48*time.Hour)
	disk := NewDisk(dir, limit)
	disk.Put("used", nil)
	disk.Put("unused", nil)
	abandoned := filepath.Join(disk.dir, tempPrefix+"1")
	check(t, os.WriteFile(abandoned, nil, 0o600))
	for _, path := range []string{disk.path("used"), abandoned} {
		check(t, os.Chtimes(path, long, long))
	}
	check(t, os.Chtimes(disk.path("unused"), long, long.Add(time.Hour)))
	disk.Get("used")
	for n := range 100 {
		disk.Put(fmt.Sprint(n), nil)
		check(t, os.Chtimes(disk.path(fmt.Sprint(n)), long, long.Add(2*time.Hour)))
		if files, _ := os.ReadDir(disk.dir); len(files)*blockSize > limit {
			t.Fatalf("%d files", len(files))
		}
	}
	_, used := disk.Get("used")
	_, unused := disk.Get("unused")
	if _, err := os.Stat(abandoned); !used || unused || err == nil {
		t.Errorf("used %v, unused %v, abandoned %v", used, unused, err)
	}
}

func TestTwentyRunsShareAFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var group sync.WaitGroup
	for run := range uint64(20) {
		group.Go(func() {
			disk, random := NewDisk(dir, 40*blockSize), rand.New(rand.NewPCG(1, run))
			for range 40 {
				key := fmt.Sprint(random.IntN(30))
				want := bytes.Repeat([]byte(key), 3000)
				if got, ok := disk.Get(key); !ok {
					disk.Put(key, want)
				} else if !bytes.Equal(got, want) {
					t.Errorf("%s is damaged", key)
				}
			}
			if err := disk.Err(); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}
