package load

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// environment is the units that go to one cluster, while they are being found.
type environment struct {
	name string
	// folder is the cluster's own folder, if it has one.
	folder string
	// guessed means that nothing says that its units go to one cluster. forked means
	// that it is one of several such, which share what lies in none of them.
	guessed, forked bool
	objects
}

type environments struct {
	unnamed *environment
	byName  map[string]*environment
	// byFolder holds the clusters' folders.
	byFolder          map[string]*environment
	hasClusterFolders bool
	// catchAll names the user's environments that hold all which is in no other.
	catchAll []string
	// homes gives the unit of each object that a deployer may refer to.
	homes map[*object.Object]*unit
	// sources holds Flux's sources of all environments by kind and name.
	sources map[object.Ref][]*object.Object
}

func newEnvironments() environments {
	return environments{
		unnamed: &environment{guessed: true}, byName: map[string]*environment{}, byFolder: map[string]*environment{},
		homes: map[*object.Object]*unit{}, sources: map[object.Ref][]*object.Object{},
	}
}

func (l *loader) environment(name string) *environment {
	if l.byName[name] == nil {
		l.byName[name] = &environment{name: name}
	}
	return l.byName[name]
}

// environmentAt names an environment after a file or folder, or after its whole path if that name is taken.
func (l *loader) environmentAt(path string) *environment {
	if l.byFolder[path] == nil {
		name := filepath.Base(path)
		if isManifestName(name) {
			name = strings.TrimSuffix(name, filepath.Ext(name))
		}
		if l.byName[name] != nil {
			name = filepath.ToSlash(l.name(path))
		}
		l.byFolder[path] = l.environment(name)
	}
	return l.byFolder[path]
}

// findClusterFolders knows one by the Flux Kustomization in it that deploys it, or by its place below "clusters".
func (l *loader) findClusterFolders(s *seeds) {
	var found []string
	for _, u := range s.all {
		if !s.survey.declares(u) {
			continue
		}
		own, dirs := s.survey.ownClaims(u), folder.UpFrom(u.dir())
		i := slices.IndexFunc(own, func(c *claim) bool { return c.kind == "Kustomization" && c.dir != dirs[len(dirs)-1] })
		if i >= 0 && within(u.path, own[i].dir) {
			found = append(found, own[i].dir)
		} else if i := slices.IndexFunc(dirs[1:], func(dir string) bool { return filepath.Base(dir) == "clusters" }); i >= 0 && !s.survey.isClaimed(u) {
			found = append(found, dirs[i])
		}
	}
	for _, dir := range slices.Sorted(slices.Values(found)) {
		l.environmentAt(dir).folder, l.hasClusterFolders = dir, true
	}
}

func (l *loader) environmentAbove(path string) *environment {
	for ; len(l.byFolder) > 0 && path != filepath.Dir(path); path = filepath.Dir(path) {
		if env := l.byFolder[path]; env != nil {
			return env
		}
	}
	return nil
}

// environmentsOf gives those to which a file or folder goes as it stands.
func (l *loader) environmentsOf(path string) (all []*environment) {
	for _, declared := range l.Environments {
		if declared.Holds != nil && declared.Holds(l.name(path)) {
			all = append(all, l.environment(declared.Name))
		}
	}
	if env := l.environmentAbove(path); len(all) == 0 && env != nil {
		return []*environment{env}
	}
	if len(all) == 0 {
		for _, name := range l.catchAll {
			all = append(all, l.environment(name))
		}
	}
	if len(all) == 0 {
		return []*environment{l.unnamed}
	}
	return all
}

// spread gives each seed once for each of its environments.
func (l *loader) spread(all []*unit) (spread []*unit) {
	for _, u := range all {
		for _, env := range l.environmentsOf(u.path) {
			copied := u
			if env != l.unnamed {
				copied = new(*u)
				// It is read again, with that environment's settings.
				copied.env, copied.tried, copied.Objects, copied.Problems, copied.Skipped = env, false, nil, nil, 0
			}
			spread = append(spread, copied)
		}
	}
	return spread
}

// fork parts the entries that define one object in different ways, as dev/ and prod/ do, into environments of their own.
func (l *loader) fork(entries []*unit, s *seeds) {
	rivals := slices.DeleteFunc(slices.Clone(entries), func(u *unit) bool { return u.env != l.unnamed || !slices.ContainsFunc(u.Objects, isDeployer) })
	forked := false
	for _, v := range findRivalries(rivals).variants(rivals) {
		if v.side != "" {
			env := l.environmentAt(v.side)
			env.guessed, env.forked, forked = true, true, true
		}
	}
	for _, u := range slices.Concat(entries, s.all) {
		if forked && u.env == l.unnamed {
			u.env = cmp.Or(l.environmentAbove(u.path), u.env)
		}
	}
}

// unfoundEnvironments names the user's environments that say neither what they hold, nor name one of the input's.
func (l *loader) unfoundEnvironments() (names []string) {
	for _, declared := range l.Environments {
		if declared.Holds == nil && l.byName[declared.Name] == nil {
			names = append(names, declared.Name)
		}
	}
	// A part of a repository may well lack an environment that the whole has.
	if len(names) == 0 || slices.ContainsFunc(l.Environments, func(e Environment) bool { return e.Holds == nil && l.byName[e.Name] != nil }) {
		return nil
	}
	return names
}

func (l *loader) picks(env *environment) bool {
	return len(l.Only) == 0 || slices.Contains(l.Only, cmp.Or(env.name, DefaultEnvironment))
}

// environmentError refuses a name of Options.Only.
type environmentError struct {
	Name  string
	Known []string
}

func (e *environmentError) Error() string {
	remedy := "the input has " + suggest.List(e.Known, 12)
	if near := suggest.Nearest(e.Name, e.Known); near != "" {
		remedy = "did you mean " + near + "?"
	}
	return fmt.Sprintf("there is no environment %q: %s", e.Name, remedy)
}

func (l *loader) checkOnly() error {
	// The other revision has the environment, and this one need not.
	if l.Also != nil {
		return nil
	}
	known := append(slices.Sorted(maps.Keys(l.byName)), DefaultEnvironment)
	for _, name := range l.Only {
		if !slices.Contains(known, name) && !slices.ContainsFunc(l.Environments, func(e Environment) bool { return e.Name == name }) {
			return &environmentError{Name: name, Known: known}
		}
	}
	return nil
}
