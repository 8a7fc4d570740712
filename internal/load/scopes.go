package load

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/object"
)

type identity struct{ group, kind, namespace, name string }

func identify(o *object.Object) identity {
	return identity{o.GVK.Group, o.GVK.Kind, o.Namespace(), o.Value.GetName()}
}

// rivalries maps a file or folder to the disputes that it is a side in. The sides
// of a dispute lie in one folder, and define the same object: dev.yaml and
// prod.yaml, or dev/ and prod/.
type rivalries map[string][]int

func findRivalries(files []*unit) rivalries {
	type definition struct {
		file   *unit
		object *object.Object
	}
	first := make(map[identity]definition, len(files))
	definers, disputed := map[identity][]string{}, map[identity]bool{}
	for _, u := range files {
		for _, o := range u.Objects {
			id := identify(o)
			earlier, seen := first[id]
			if !seen {
				first[id] = definition{file: u, object: o}
			}
			// Applications that share a namespace often each define it.
			if !seen || earlier.file == u || id.name == "" || id.kind == "Namespace" || id.kind == "CustomResourceDefinition" {
				continue
			}
			if definers[id] == nil {
				definers[id] = []string{earlier.file.path}
			}
			definers[id] = append(definers[id], u.path)
			if runsPods(o) || !bytes.Equal(o.JSON, earlier.object.JSON) {
				disputed[id] = true
			}
		}
	}
	found, disputes := rivalries{}, 0
	for id := range disputed {
		for _, sides := range forks(definers[id]) {
			disputes++
			for side := range sides {
				found[side] = append(found[side], disputes)
			}
		}
	}
	return found
}

// forks gives the entries of each folder at which the paths part.
func forks(paths []string) map[string]map[string]bool {
	entries := map[string]map[string]bool{}
	for _, path := range paths {
		for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
			if entries[dir] == nil {
				entries[dir] = map[string]bool{}
			}
			entries[dir][path] = true
		}
	}
	maps.DeleteFunc(entries, func(_ string, sides map[string]bool) bool { return len(sides) < 2 })
	return entries
}

// variant is the files that take the same side in every dispute.
type variant struct {
	// side is the innermost file or folder in dispute that holds them, or "".
	side  string
	sides map[int]string
	files []*unit
}

func (r rivalries) variants(files []*unit) []*variant {
	var all []*variant
	bySide := map[string]*variant{}
	for _, u := range files {
		side := u.path
		for len(r) > 0 && r[side] == nil && side != filepath.Dir(side) {
			side = filepath.Dir(side)
		}
		if r[side] == nil {
			side = ""
		}
		if bySide[side] == nil {
			v := &variant{side: side, sides: map[int]string{}}
			for path := side; path != filepath.Dir(path); path = filepath.Dir(path) {
				for _, dispute := range r[path] {
					v.sides[dispute] = path
				}
			}
			bySide[side], all = v, append(all, v)
		}
		bySide[side].files = append(bySide[side].files, u)
	}
	return all
}

func (v *variant) opposes(other *variant) bool {
	for dispute, side := range v.sides {
		if theirs, takesPart := other.sides[dispute]; takesPart && theirs != side {
			return true
		}
	}
	return false
}

// separate gives each variant a scope, in which the files that it has no dispute
// with are neighbours.
func separate(files []*unit, name func(path string) string) []*object.Scope {
	rivals := findRivalries(files)
	variants := rivals.variants(files)
	related := func(*variant) []*variant { return variants }
	if len(variants) > mostVariants {
		variants = rivals.withHomes().variants(files)
		related = newCollection(variants).related
	}
	var scopes []*object.Scope
	for _, v := range variants {
		scope := &object.Scope{}
		var near []*unit
		for _, u := range v.files {
			if u.neighbour {
				near = append(near, u)
				continue
			}
			if scope.Path == "" {
				scope.Path, scope.ID = u.name, "files"
			}
			u.scope, scope.Files = scope, append(scope.Files, u.name)
			scope.Objects, scope.Problems = append(scope.Objects, u.Objects...), append(scope.Problems, u.Problems...)
		}
		if scope.Path == "" {
			continue
		}
		if v.side != "" {
			scope.ID += " " + filepath.ToSlash(name(v.side))
		}
		for _, other := range related(v) {
			if other != v && !v.opposes(other) {
				near = append(near, other.files...)
			}
		}
		for _, u := range near {
			scope.Neighbours = append(scope.Neighbours, u.Objects...)
		}
		scope.Neighbours = reconcile(scope.Objects, scope.Neighbours)
		scopes = append(scopes, scope)
	}
	return scopes
}

// reconcile leaves one neighbour for each object that the scope lacks. Where they
// differ, nobody knows which is applied, and so what it holds.
func reconcile(own, neighbours []*object.Object) []*object.Object {
	if len(neighbours) == 0 {
		return nil
	}
	const isOwn = -1
	places := make(map[identity]int, len(own)+len(neighbours))
	for _, o := range own {
		places[identify(o)] = isOwn
	}
	var kept []*object.Object
	for _, o := range neighbours {
		// Limits in a file that may never be applied must cause no error, but a
		// LimitRange's defaults may be what meets the scope's own quota.
		if isQuota(o) || o.GVK.Kind == "LimitRange" && !slices.ContainsFunc(own, isQuota) {
			continue
		}
		place, seen := places[identify(o)]
		if !seen {
			places[identify(o)], kept = len(kept), append(kept, o)
		} else if place != isOwn && !bytes.Equal(kept[place].JSON, o.JSON) {
			kept[place] = unsure(kept[place])
		}
	}
	return kept
}

func isQuota(o *object.Object) bool { return o.GVK.Kind == "ResourceQuota" }
