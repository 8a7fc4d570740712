package remote

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const (
	// storeFolder names the format. Each entry is named by a SHA-256: HASH.tgz is a chart with that digest,
	// HASH.yaml a file, HASH/ an unpacked artifact or commit, and HASH.json the entry that answers the question with that hash.
	storeFolder = "sources-v1"
	// unusedLifetime is how long an entry outlasts its last use.
	unusedLifetime = 30 * 24 * time.Hour
)

// store is a folder that many processes may share. Entries appear whole, by renaming.
type store struct {
	cache string
	// writable gives the cache, or a temporary folder if that cannot be written.
	writable  func() (string, error)
	temporary string
}

type storeError struct{ cause error }

func (s storeError) Error() string {
	if failure, ok := errors.AsType[*fs.PathError](s.cause); ok {
		return "the cache cannot be written: " + failure.Err.Error()
	}
	return "the cache cannot be written: " + s.cause.Error()
}

func newStore(cacheDir string) *store {
	s := &store{}
	if absolute, err := filepath.Abs(cacheDir); cacheDir != "" && err == nil {
		s.cache = filepath.Join(absolute, storeFolder)
	}
	s.writable = sync.OnceValues(func() (dir string, err error) {
		if s.cache != "" && os.MkdirAll(s.cache, 0o700) == nil {
			if probe, err := os.MkdirTemp(s.cache, "tmp-"); err == nil {
				s.sweep()
				return s.cache, os.Remove(probe)
			}
		}
		s.temporary, err = os.MkdirTemp("", "kcheck-")
		if dir = filepath.Join(s.temporary, storeFolder); err == nil {
			err = os.Mkdir(dir, 0o700)
		}
		return dir, err
	})
	return s
}

// Split parts a path inside something that was fetched into that thing's own path and the rest.
func Split(path string) (entry, rest string, fetched bool) {
	const separator = string(filepath.Separator)
	_, inside, fetched := strings.Cut(path, separator+storeFolder+separator)
	name, _, _ := strings.Cut(inside, separator)
	if !fetched || len(name) < 2*sha256.Size {
		return "", "", false
	}
	end := len(path) - len(inside) + len(name)
	return path[:end], path[end:], true
}

func (s *store) close() {
	if s.temporary != "" {
		_ = os.RemoveAll(s.temporary) // The system clears that folder too.
	}
}

func (s *store) sweep() {
	entries, _ := os.ReadDir(s.cache)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > unusedLifetime {
			_ = os.RemoveAll(filepath.Join(s.cache, entry.Name())) // The next sweep tries again.
		}
	}
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// held gives the path of an entry that is there and, if it is a chart, intact.
func (s *store) held(name string) (string, bool) {
	if s.cache == "" || name != filepath.Base(name) || !filepath.IsLocal(name) {
		return "", false
	}
	path := filepath.Join(s.cache, name)
	info, err := os.Stat(path)
	if err != nil {
		return "", false
	}
	if digest, isChart := strings.CutSuffix(name, ".tgz"); isChart {
		if data, err := os.ReadFile(path); err != nil || hashOf(data) != digest { //nolint:gosec // It lies in the cache.
			return "", false
		}
	}
	if now := time.Now(); now.Sub(info.ModTime()) > pinnedLifetime {
		_ = os.Chtimes(path, now, now) // Only its eviction depends on it.
	}
	return path, true
}

// add has fill make an entry at a scratch path, and then moves it into place.
func (s *store) add(name string, fill func(path string) error) (string, error) {
	dir, err := s.writable()
	if err != nil {
		return "", storeError{err}
	}
	scratch, err := os.MkdirTemp(dir, "tmp-")
	if err != nil {
		return "", storeError{err}
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	made, path := filepath.Join(scratch, name), filepath.Join(dir, name)
	if err := fill(made); err != nil {
		return "", err
	}
	if err := os.Rename(made, path); err != nil {
		if _, missing := os.Stat(path); missing != nil { // Or else another process was quicker.
			return "", storeError{err}
		}
	}
	return path, nil
}

func (s *store) addFile(name string, data []byte) (string, error) {
	return s.add(name, func(path string) error {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			return storeError{err}
		}
		return nil
	})
}

func (s *store) addChart(data []byte) (string, error) { return s.addFile(hashOf(data)+".tgz", data) }

// record is the answer to one question, such as a chart's name and a range of versions.
type record struct {
	Entry   string    `json:"entry"`
	Version string    `json:"version"`
	Asked   time.Time `json:"asked"`
}

func recordName(key string) string { return hashOf([]byte(key)) + ".json" }

func (s *store) recall(key string) (fetched Fetched, age time.Duration, found bool) {
	path, found := s.held(recordName(key))
	if !found {
		return fetched, 0, false
	}
	var kept record
	data, err := os.ReadFile(path) //nolint:gosec // It lies in the cache.
	if err != nil || json.Unmarshal(data, &kept) != nil {
		return fetched, 0, false
	}
	path, found = s.held(kept.Entry)
	return Fetched{Path: path, Version: kept.Version}, time.Since(kept.Asked).Abs(), found
}

func (s *store) remember(key string, fetched Fetched) {
	if data, err := json.Marshal(record{filepath.Base(fetched.Path), fetched.Version, time.Now().UTC()}); err == nil {
		_, _ = s.addFile(recordName(key), data) // Without it, the next run asks again.
	}
}

func (s *store) forget(key string) {
	if path, found := s.held(recordName(key)); found {
		_ = os.Remove(path) // If it stays, it is stale.
	}
}
