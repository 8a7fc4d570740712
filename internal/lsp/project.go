package lsp

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kcheck-dev/kcheck/internal/app/config"
	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/load"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
)

// Opener sets up the checks of a folder or file, as the command does. Its context lasts as long as the server.
type Opener func(ctx context.Context, root string, fetchLater remote.Later) (*Setup, error)

// Setup is a configuration, with the clients and targets that it asks for.
type Setup struct {
	// Files are those that it has read, such as the configuration and the baseline.
	Files []string
	// Load reads absolute paths, and gives a job for each scope. Each job has a checker of its own.
	Load  func(ctx context.Context, paths []string, drafts unsaved.Files, memory *load.Memory) (*Loaded, error)
	Close func()
}

// Loaded is input that is ready to be checked.
type Loaded struct {
	Jobs []run.Job
	// Filter drops the findings that the user has accepted.
	Filter func(*report.Report) error
}

const (
	// staleGrace lets a render that an edit has outdated finish, where that is quicker than starting its renderer again.
	staleGrace = 100 * time.Millisecond
	// headStart is how long a project's first check may take before the open files are checked by themselves.
	headStart = time.Second
	// setupLifetime is how long saves leave alone what was read from a live cluster, and the sources that were not fetched.
	setupLifetime = time.Minute
)

// outcome is what was found in a project.
type outcome struct {
	root     string
	findings []check.Finding
	// units have the checkers that wait for registries. One that does not render just now is as it was when it last did.
	units []run.Unit
	// failure is why the project could not be checked.
	failure error
}

// projects belongs to the goroutine that checks.
type projects struct {
	lasting context.Context
	open    Opener
	later   *later
	byRoot  map[string]*project
}

// project is a folder that is checked as a whole, or a file that lies in none.
type project struct {
	*projects
	root string
	// named are its open files, which are checked even where a walk of the folder would pass them by.
	named []string

	setup *Setup
	// setupStamp tells whether the setup's files have changed, and setupTime is when it was made.
	setupStamp string
	setupTime  time.Time
	saves      int

	loaded  *load.Memory
	checked *run.Memory
	latest  *outcome
	// slow means that its first check outlasted headStart, and whole that one has since come to its end.
	slow, whole bool
}

// rootOf gives the folder of the configuration nearest to a file, if that is in the workspace, and else the workspace's folder.
func rootOf(path string, folders []string) string {
	root := path
	for _, dir := range folders {
		if folder.Holds(dir, path) && (root == path || len(dir) > len(root)) {
			root = dir
		}
	}
	if file := config.Find(filepath.Dir(path)); file != "" && folder.Holds(root, file) {
		return filepath.Dir(file)
	}
	return root
}

// check calls show each time that there is news.
func (all *projects) check(r *round, show func([]*outcome)) {
	named := map[string][]string{}
	for _, d := range r.open {
		root := rootOf(d.path, r.folders)
		if all.byRoot[root] == nil {
			all.byRoot[root] = &project{projects: all, root: root, latest: &outcome{root: root}, saves: r.saves}
		}
		if extension := strings.ToLower(filepath.Ext(d.path)); extension == ".yaml" || extension == ".yml" || d.path == root {
			named[root] = append(named[root], d.path)
		}
	}
	arrived := all.later.takeArrivals()
	for root, p := range all.byRoot {
		inWorkspace := slices.ContainsFunc(r.folders, func(dir string) bool { return folder.Exists(root) && folder.Holds(dir, root) })
		if p.named = slices.Sorted(slices.Values(named[root])); !inWorkspace && len(p.named) == 0 {
			p.close()
			delete(all.byRoot, root)
		} else {
			p.takeNote(arrived, r.saves)
		}
	}
	showAll := func() {
		var outcomes []*outcome
		for _, root := range slices.Sorted(maps.Keys(all.byRoot)) {
			outcomes = append(outcomes, all.byRoot[root].latest)
		}
		show(outcomes)
	}
	for _, p := range all.byRoot {
		p.update(r.fresh, r.drafts(), showAll)
	}
	showAll()
}

func (all *projects) close() {
	for _, p := range all.byRoot {
		p.close()
	}
}

func (p *project) close() {
	if p.setup != nil {
		p.setup.Close()
		p.setup = nil
	}
}

// takeNote forgets what answers from the network, a save or another configuration have outdated.
func (p *project) takeNote(arrived arrivals, saves int) {
	saved := saves != p.saves
	if p.saves = saves; p.setup == nil {
		return
	}
	if arrived.sources {
		p.loaded.RetryUnrendered()
	}
	p.checked.Doubt(func(unit run.Unit) bool {
		return arrived.units[run.KeyOf(unit.Scope)] || saved && slices.ContainsFunc(unit.Findings, func(f check.Finding) bool { return isShown(&f) })
	})
	mayAge := func(unit run.Unit) bool {
		return unit.Checker.Target.Origin == cluster.Live || len(unit.Scope.Problems) > 0
	}
	switch {
	case p.stamp() != p.setupStamp:
		p.loaded = nil
		p.close()
	case saved && (p.latest.failure != nil || time.Since(p.setupTime) > setupLifetime && slices.ContainsFunc(p.latest.units, mayAge)):
		p.loaded.RetryUnrendered()
		p.close()
	}
}

func (p *project) stamp() string {
	var stamp strings.Builder
	for _, file := range append([]string{config.Find(p.root)}, p.setup.Files...) {
		if info, err := os.Stat(file); err == nil {
			stamp.WriteString(file + info.ModTime().String())
		}
	}
	return stamp.String()
}

func (p *project) prepare() (err error) {
	if p.setup != nil {
		return nil
	}
	if p.setup, err = p.open(p.lasting, p.root, p.later.fetch); err != nil {
		return err
	}
	if p.loaded == nil {
		p.loaded = new(load.Memory)
	}
	p.checked, p.setupStamp, p.setupTime = new(run.Memory), p.stamp(), time.Now()
	return nil
}

// update checks the project. While a large one has never been checked to its end, its open files go first.
func (p *project) update(ctx context.Context, drafts unsaved.Files, show func()) {
	if err := p.prepare(); err != nil {
		p.latest = &outcome{root: p.root, failure: err}
		return
	}
	paths := slices.Compact(append([]string{p.root}, p.named...))
	if !p.whole && !p.slow {
		hasty, cancel := context.WithTimeout(ctx, headStart)
		p.whole = p.checkPaths(hasty, paths, drafts, p.checked, show)
		p.slow = !p.whole && ctx.Err() == nil
		if cancel(); !p.slow {
			return
		}
	}
	if !p.whole && len(p.named) > 0 && p.checkPaths(ctx, p.named, drafts, new(run.Memory), show) {
		show()
	}
	p.whole = p.checkPaths(ctx, paths, drafts, p.checked, show) || p.whole
}

// checkPaths is false if it was abandoned. It shows what the changed units give before it goes on to those that they affect.
func (p *project) checkPaths(ctx context.Context, paths []string, drafts unsaved.Files, checked *run.Memory, show func()) (finished bool) {
	defer func() {
		if cause := recover(); cause != nil {
			p.latest, finished = &outcome{root: p.root, failure: brokeWith(cause)}, true
		}
	}()
	loading, abandon := context.WithCancel(p.lasting)
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(staleGrace, abandon) })()
	loaded, err := p.setup.Load(loading, paths, drafts, p.loaded)
	if ctx.Err() != nil {
		return false
	}
	if err != nil {
		p.latest = &outcome{root: p.root, failure: err}
		return true
	}
	hasty := make([]run.Job, len(loaded.Jobs))
	for i, job := range loaded.Jobs {
		hasty[i] = p.later.withoutWaiting(job)
	}
	for {
		result := checked.Check(p.lasting, ctx.Done(), hasty)
		if result == nil {
			return false
		}
		if p.record(loaded, result); !result.Unfinished {
			return true
		}
		show()
	}
}

func (p *project) record(loaded *Loaded, result *run.Outcome) {
	units := result.Units
	rendered := map[run.Key]run.Unit{}
	for _, unit := range p.latest.units {
		rendered[run.KeyOf(unit.Scope)] = unit
	}
	for i := range units {
		units[i].Job = loaded.Jobs[i]
		if earlier, known := rendered[run.KeyOf(units[i].Scope)]; known && len(units[i].Scope.Objects) == 0 {
			units[i] = earlier
		}
	}
	err := loaded.Filter(result.Report)
	p.latest = &outcome{root: p.root, findings: result.Report.Findings, units: units, failure: err}
}
