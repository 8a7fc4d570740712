package load

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Bounds that keep a run on one file quick, wherever the file lies.
const (
	mostNeighbours   = 100
	mostNearbyDirs   = 16
	largestNeighbour = 256 << 10
)

// readNeighbours reads the files that are probably applied with the checked
// ones: those that Git ignores, and those near a named file.
func (l *loader) readNeighbours(ctx context.Context, work *plan, units []*unit) ([]*unit, error) {
	if len(work.named)+len(work.ignored) == 0 {
		return nil, nil
	}
	taken, withObjects := map[string]bool{}, map[string]string{}
	named := map[string]bool{}
	for _, path := range work.named {
		named[path] = true
	}
	for _, u := range units {
		if taken[u.path] = true; named[u.path] && u.kind == plainFile && !l.covered[u.path] && len(u.Objects) > 0 && isFile(u.path) {
			withObjects[filepath.Dir(u.path)] = filepath.Base(u.path)
		}
	}
	var neighbours []*unit
	read := func(paths []string) []*unit {
		paths = slices.DeleteFunc(paths, func(path string) bool {
			info, err := os.Stat(path)
			unfit := err != nil || !info.Mode().IsRegular() || info.Size() > largestNeighbour
			return unfit || taken[path] || l.covered[path] || len(l.tree.Owners(path)) > 0 || l.excluded(path)
		})
		found, _ := l.readFiles(ctx, paths, l.unnamed) // Nobody asked for a file that cannot be read.
		return slices.DeleteFunc(found, func(u *unit) bool {
			if u != nil {
				taken[u.path], u.neighbour = true, true
				l.setAsideUnused(u, false)
			}
			return u == nil || len(u.Objects) == 0
		})
	}
	neighbours = read(work.ignored[:min(len(work.ignored), mostNeighbours)])
	dirs := slices.Sorted(maps.Keys(withObjects))
	for _, dir := range dirs {
		neighbours = append(neighbours, read(filesAround(dir, withObjects[dir], mostNeighbours))...)
	}
	for _, dir := range dirs {
		budget := mostNeighbours / 2
		for _, nearby := range l.nearbyDirs(dir) {
			paths := filesAround(nearby, "", mostNeighbours)
			if len(paths) > budget || withObjects[nearby] != "" || l.tree.Load(nearby) != nil {
				continue
			}
			// A folder with workloads of its own may be another environment.
			found := read(paths)
			if budget -= len(found); !slices.ContainsFunc(found, func(u *unit) bool { return slices.ContainsFunc(u.Objects, runsPods) }) {
				neighbours = append(neighbours, found...)
			}
		}
	}
	return neighbours, ctx.Err()
}

func runsPods(o *object.Object) bool {
	return o.GVK.Group == "apps" || o.GVK.Group == "batch" || o.GVK.Kind == "Pod" || o.GVK.Kind == "ReplicationController"
}

// filesAround gives a folder's manifests. Of too many, it gives those whose names
// promise most, and then those that sort next to the named one.
func filesAround(dir, name string, limit int) []string {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && isManifestName(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	if len(names) > limit {
		const nearest = 10
		at, _ := slices.BinarySearch(names, name)
		kept := slices.Clone(names[max(0, at-nearest):min(len(names), at+nearest)])
		for _, other := range names {
			if len(kept) < limit && namesSupport(other) {
				kept = append(kept, other)
			}
		}
		names = slices.Compact(slices.Sorted(slices.Values(kept)))
	}
	for i := range names {
		names[i] = filepath.Join(dir, names[i])
	}
	return names
}

func namesSupport(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"secret", "config", "account", "rbac", "pvc", "claim", "namespace", "storage", "common"}, func(word string) bool {
		return strings.Contains(name, word)
	})
}

// nearbyDirs gives the folders below dir, and within one project, its parent and
// siblings. Where they are many, they are separate applications.
func (l *loader) nearbyDirs(dir string) []string {
	below := func(dir string) (dirs []string) {
		entries, _ := os.ReadDir(dir)
		entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
			return !entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || slices.Contains(foreignDirs, entry.Name())
		})
		for _, entry := range entries {
			if len(entries) <= mostNearbyDirs || namesSupport(entry.Name()) {
				dirs = append(dirs, filepath.Join(dir, entry.Name()))
			}
		}
		return dirs
	}
	project := cmp.Or(folder.Checkout(dir), l.workDir)
	if !within(dir, project) {
		return nil
	}
	dirs := below(dir)
	if dir != project {
		dirs = slices.Concat(dirs, []string{filepath.Dir(dir)}, below(filepath.Dir(dir)))
	}
	return dirs
}
