package load

import (
	"context"
	"fmt"
	"hash/maphash"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Memory keeps units from one Load to the next, so that only those are read and rendered again whose
// files or settings have changed. The others give the very same objects. It serves one Load at a time,
// and all must have the same working directory, capabilities and way of naming paths.
type Memory struct {
	mutex sync.Mutex
	units map[unitKey]*keptUnit
	loads int
}

type unitKey struct {
	kind                    unitKind
	environment, name, path string
}

// keptUnit is a unit as it was just after it was read or rendered.
type keptUnit struct {
	unit     unit
	settings string
	// from holds the objects that it took settings from, whose lines its findings may name.
	from   []*object.Object
	stamps map[string]stamp
	// lastLoad is the number of the last Load that used it.
	lastLoad int
}

// stamp differs once a file or the list of a folder has changed. It is zero for a path that leads nowhere.
type stamp struct {
	size, modified int64
	// drafted is a digest of a file's draft, or of the names of those in a folder.
	drafted uint64
}

// RetryUnrendered forgets the units that lacked something other than their files, such as a chart that was not yet fetched.
func (m *Memory) RetryUnrendered() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	maps.DeleteFunc(m.units, func(_ unitKey, kept *keptUnit) bool {
		return kept.unit.kind != plainFile && slices.ContainsFunc(kept.unit.Problems, func(p object.Problem) bool {
			return p.Kind == object.NotRendered || p.Kind == object.SourceMissing
		})
	})
}

// sweep ends a Load, and forgets what several in a row had no use for.
func (m *Memory) sweep() {
	const patience = 8
	if m == nil {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.loads++
	maps.DeleteFunc(m.units, func(_ unitKey, kept *keptUnit) bool { return m.loads-kept.lastLoad > patience })
}

func (m *Memory) find(key unitKey) *keptUnit {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	kept := m.units[key]
	if kept != nil {
		kept.lastLoad = m.loads
	}
	return kept
}

func (m *Memory) keep(key unitKey, kept *keptUnit) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.units == nil {
		m.units = map[unitKey]*keptUnit{}
	}
	m.units[key], kept.lastLoad = kept, m.loads
}

// remembering does the work of reading or rendering a unit, unless the memory has its outcome.
func (l *loader) remembering(ctx context.Context, u *unit, work func() error) error {
	// A helmfile's templates may read anything, and an obstacle costs nothing.
	if l.Memory == nil || u.name == stdinName || u.kind == deployedUnit && (u.deployer == nil || u.recipe.Obstacle != nil) {
		return work()
	}
	key, given := unitKey{u.kind, u.env.name, u.name, u.path}, l.settings(l.place(u))
	settings, from := fmt.Sprint(given, u.inputs, u.guessedValues), slices.Clone(u.uses)
	if u.kind == deployedUnit {
		settings += fmt.Sprint(string(u.deployer.JSON), u.lacks, slices.Sorted(maps.Keys(u.env.apis)))
		// An ApplicationSet makes its Applications anew each time, so the parent's first object stands for the deployer's place.
		from = append(from, u.parent.Objects[:min(len(u.parent.Objects), 1)]...)
	}
	kept := l.Memory.find(key)
	if kept != nil && kept.settings == settings && slices.Equal(kept.from, from) && l.stamper.hold(kept.stamps) {
		u.takeOutcome(&kept.unit)
		return nil
	}
	if err := work(); err != nil || ctx.Err() != nil {
		return err
	}
	paths := slices.Concat([]string{u.path}, u.inputs, u.sources, u.alsoRead)
	for _, name := range append(given.Values, u.values) {
		if name != "" && u.kind != plainFile {
			paths = append(paths, l.resolve(name))
		}
	}
	if stamps, settled := l.stamper.all(paths); settled {
		kept = &keptUnit{settings: settings, from: from, stamps: stamps, unit: unit{kind: u.kind}}
		kept.unit.takeOutcome(u)
		l.Memory.keep(key, kept)
	}
	return nil
}

// takeOutcome copies all that reading or rendering sets.
func (u *unit) takeOutcome(other *unit) {
	u.File, u.tried, u.release, u.doubt = other.File, other.tried, other.release, other.doubt
	u.Objects, u.Problems = slices.Clone(other.Objects), slices.Clone(other.Problems)
	u.inputs, u.sources, u.implied = slices.Clip(other.inputs), slices.Clip(other.sources), slices.Clip(other.implied)
	u.roots, u.charts, u.inflated, u.group, u.marked = other.roots, other.charts, other.inflated, other.group, other.marked
}

// stamper looks at each path once in a Load.
type stamper struct {
	started time.Time
	drafts  unsaved.Files
	// drafted holds the files on disk that drafts stand in for, which is quicker than following each path's links.
	drafted func() map[string]fs.FileInfo
	stamps  memo.Map[string, stamp]
}

var stampSeed = maphash.MakeSeed()

func newStamper(drafts unsaved.Files) *stamper {
	return &stamper{started: time.Now(), drafts: drafts, drafted: sync.OnceValue(func() map[string]fs.FileInfo {
		infos := map[string]fs.FileInfo{}
		for key := range drafts {
			for _, path := range []string{key, filepath.Dir(key)} {
				if info, err := os.Stat(path); err == nil {
					infos[path] = info
				}
			}
		}
		return infos
	})}
}

func (s *stamper) of(path string) stamp {
	return s.stamps.Get(path, func() stamp {
		info, err := os.Stat(path)
		if err != nil {
			if text, found := s.drafts.Of(path); found {
				return stamp{drafted: maphash.Bytes(stampSeed, text)}
			}
			return stamp{}
		}
		mark := stamp{size: info.Size(), modified: info.ModTime().UnixNano()}
		for key, text := range s.drafts {
			switch infos := s.drafted(); {
			case os.SameFile(info, infos[key]):
				return stamp{drafted: maphash.Bytes(stampSeed, text)}
			case infos[key] == nil && os.SameFile(info, infos[filepath.Dir(key)]):
				mark.drafted ^= maphash.String(stampSeed, key)
			}
		}
		return mark
	})
}

func (s *stamper) hold(stamps map[string]stamp) bool {
	for path, earlier := range stamps {
		if s.of(path) != earlier {
			return false
		}
	}
	return true
}

// all is not settled if a file may have changed since this Load read it.
func (s *stamper) all(paths []string) (stamps map[string]stamp, settled bool) {
	// File systems tell the time in ticks.
	const tick = 20 * time.Millisecond
	stamps = make(map[string]stamp, len(paths))
	for _, path := range paths {
		if stamps[path] = s.of(path); stamps[path].modified > s.started.Add(-tick).UnixNano() {
			return nil, false
		}
	}
	return stamps, true
}
