package load

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Memory keeps units from one Load to the next, so that only those are read and rendered again whose
// files or settings have changed. The others give the very same objects. It serves one Load at a time,
// and all must have the same working directory, capabilities and way of naming paths.
type Memory struct {
	mutex sync.Mutex
	units map[unitKey]*keptUnit
	files *vfs.Kept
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
	// digest is that of a file's draft, or of the names in a folder.
	digest uint64
}

func (m *Memory) disk() vfs.FS {
	if m == nil {
		return vfs.Disk
	}
	if m.files == nil {
		m.files = vfs.NewKept()
	}
	return m.files.Visit()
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

// stamper looks at the files of one Load.
type stamper struct {
	files   vfs.FS
	started time.Time
}

var stampSeed = maphash.MakeSeed()

// of is not settled for a file that may change again without getting another stamp.
func (s *stamper) of(path string) (mark stamp, settled bool) {
	switch info, err := s.files.Stat(path); {
	case err != nil:
		return stamp{}, true
	case info.IsDir():
		entries, _ := s.files.ReadDir(path)
		for _, entry := range entries {
			mark.digest ^= maphash.String(stampSeed, entry.Name())
		}
		return stamp{size: -1, digest: mark.digest}, true
	case info.ModTime().IsZero():
		draft, _ := s.files.ReadFile(path)
		return stamp{digest: maphash.Bytes(stampSeed, draft)}, true
	default:
		return stamp{size: info.Size(), modified: info.ModTime().UnixNano()}, vfs.Settled(info, s.started)
	}
}

func (s *stamper) hold(stamps map[string]stamp) bool {
	for path, earlier := range stamps {
		if now, _ := s.of(path); now != earlier {
			return false
		}
	}
	return true
}

func (s *stamper) all(paths []string) (stamps map[string]stamp, settled bool) {
	stamps = make(map[string]stamp, len(paths))
	for _, path := range paths {
		if stamps[path], settled = s.of(path); !settled {
			return nil, false
		}
	}
	return stamps, true
}
