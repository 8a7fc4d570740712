package load

import (
	"context"
	"path/filepath"
	"runtime"
	"slices"
)

// seeds are what lies in the named paths, and what elsewhere in their repository may deploy it.
type seeds struct {
	all       []*unit
	helmfiles []string
	survey    *survey
}

func (l *loader) sow(ctx context.Context, paths []string, work *plan) (*seeds, error) {
	s := &seeds{all: l.seedsOf(work), helmfiles: work.helmfiles}
	if work.stdin {
		if err := l.readStdin(ctx); err != nil {
			return nil, err
		}
		s.all = append(s.all, &unit{kind: plainFile, path: filepath.Join(l.workDir, stdinName), name: stdinName, env: l.unnamed})
	}
	// Plain files are read at once, which also shows those that declare something.
	plain := slices.DeleteFunc(slices.Clone(s.all), func(u *unit) bool { return u.kind != plainFile })
	if err := each(ctx, plain, runtime.GOMAXPROCS(0), l.readFile); err != nil {
		return nil, err
	}
	s.survey = l.survey(ctx, s.all)
	l.surveyed = s.survey
	around := l.lookAround(ctx, paths, work, s)
	for _, u := range s.all {
		u.selected, u.wholly = true, l.isNamed(u.path) || u.name == stdinName
	}
	s.all = append(s.all, around...)
	s.survey.findClaims(l)
	l.findClusterFolders(s)
	s.all = l.spread(s.all)
	if l.Changed != nil {
		l.narrow(s.all)
	}
	for _, u := range s.all {
		for _, file := range u.inputs {
			l.unitsUsing[file]++
		}
	}
	return s, ctx.Err()
}

func (l *loader) seedsOf(work *plan) []*unit {
	var all []*unit
	for _, path := range work.files {
		all = append(all, &unit{kind: plainFile, path: path, name: l.name(path), env: l.unnamed, inputs: []string{path}})
	}
	for _, job := range work.charts {
		all = append(all, l.chartSeed(job))
	}
	for _, root := range work.roots {
		inputs := slices.Compact(slices.Sorted(slices.Values(root.Files())))
		all = append(all, &unit{kind: rootUnit, path: root.Dir, name: l.name(root.Dir), env: l.unnamed, inputs: inputs, seed: seed{root: root}})
	}
	return all
}

func (l *loader) chartSeed(job chartJob) *unit {
	u := &unit{kind: chartUnit, path: job.path, name: l.name(job.path), env: l.unnamed, inputs: []string{job.path}, seed: seed{values: job.values}}
	if job.values != "" {
		u.name += " with " + filepath.Base(job.values)
	}
	return u
}

// followEntries renders the seeds from which deploys start, and all that follows from them.
func (l *loader) followEntries(ctx context.Context, s *seeds) error {
	// Plain files and the rest of a cluster's folder may hold what the entries refer to.
	entries := l.pick(s, func(u *unit) bool {
		wanted := s.survey.declares(u) || u.kind == plainFile && (u.selected || u.tried) || u.kind != chartUnit && u.env.folder != ""
		return wanted && (!s.survey.isClaimed(u) || len(s.survey.ownClaims(u)) > 0)
	})
	if err := l.renderSeeds(ctx, entries); err != nil {
		return err
	}
	l.fork(entries, s)
	l.admit(entries)
	// A seed that a later deployer turns out to cover is better not followed, so the surest come first.
	for _, u := range entries {
		l.follow(u, s.survey.ownDeployers(u)...)
	}
	for _, first := range []func(*unit) bool{
		func(*unit) bool { return false },
		func(u *unit) bool { return u.env.folder != "" || slices.ContainsFunc(u.Objects, generates) },
		func(*unit) bool { return true },
	} {
		for _, u := range entries {
			if first(u) && !l.covered[u.key()] {
				l.follow(u, u.Objects...)
			}
		}
		if err := l.settle(ctx, false); err != nil {
			return err
		}
	}
	return l.readHelmfiles(ctx, s.helmfiles)
}

// renderRest renders the seeds that no deployer covers. Each round may declare more deployers.
func (l *loader) renderRest(ctx context.Context, s *seeds) error {
	for i, round := range []func(*unit) bool{
		s.survey.declares, func(u *unit) bool { return u.kind != chartUnit }, func(*unit) bool { return true },
	} {
		left := l.pick(s, func(u *unit) bool {
			u.wanted = round(u) && !l.covered[u.key()] && l.wants(u)
			return u.wanted
		})
		if i == 2 {
			left = append(left, l.withOtherValues(left)...)
		}
		if err := l.renderSeeds(ctx, left); err != nil {
			return err
		}
		l.admit(left)
		for _, u := range left {
			l.follow(u, u.Objects...)
		}
		if err := l.settle(ctx, i > 0); err != nil {
			return err
		}
	}
	return nil
}

// pick takes some seeds out of those that are left.
func (l *loader) pick(s *seeds, wanted func(*unit) bool) (picked []*unit) {
	s.all = slices.DeleteFunc(s.all, func(u *unit) bool {
		if !wanted(u) {
			return false
		}
		picked = append(picked, u)
		return true
	})
	return picked
}

func (l *loader) renderSeeds(ctx context.Context, all []*unit) error {
	err := each(ctx, all, unitsAtOnce, func(u *unit) error {
		switch u.wanted = u.wanted || l.wants(u); {
		case u.tried:
			return nil
		case u.kind == rootUnit:
			return l.remembering(ctx, u, func() error {
				l.buildSeed(ctx, u)
				return nil
			})
		case u.kind == chartUnit:
			return l.remembering(ctx, u, func() error { return l.renderChartSeed(ctx, u) })
		}
		if err := l.readFile(u); u.wanted {
			return err
		}
		return nil // Nobody asked for it.
	})
	for _, u := range all {
		if u.kind == plainFile {
			l.noteSkaffold(u.Tools)
			l.setAsideUnused(u, l.named[u.path])
		}
	}
	return err
}

// admit makes rendered units part of their environments.
func (l *loader) admit(units []*unit) {
	for _, u := range units {
		l.units = append(l.units, u)
		l.index(u)
	}
}
