package load

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load/helm"
	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

type unitKind int

const (
	plainFile unitKind = iota
	rootUnit
	chartUnit
)

// unit is what came of one plain file, kustomize root or chart.
type unit struct {
	manifest.File
	kind       unitKind
	path, name string
	// group keeps plain files apart.
	group string
	// neighbour marks a plain file that is applied, but not checked.
	neighbour bool
	rendered  bool
	// sources lists the files that were rendered.
	sources []string
	// marked is the text of a plain file that holds the marker.
	marked string
	// deployer is what had this unit rendered, if not the user.
	deployer *deployer
	release  *object.Release
}

func (u *unit) hasContent() bool { return len(u.Objects)+len(u.Problems) > 0 }

// run carries out a plan, with the settings of a deployer if there is one.
func (l *loader) run(ctx context.Context, work *plan, by *deployer) ([]*unit, error) {
	units, err := l.readFiles(ctx, work.files, by)
	if err != nil {
		return nil, err
	}
	if work.stdin {
		u, err := l.readStdin(ctx)
		if err != nil {
			return nil, err
		}
		units = append(units, u)
	}
	for _, u := range units {
		l.noteSkaffold(u.Tools)
		l.setAsideUnused(u)
	}
	if len(work.roots)+len(work.charts) == 0 {
		return units, nil
	}
	rendered, err := inParallel(ctx, work.charts, func(job chartJob) (*unit, error) { return l.renderChart(ctx, job, by) })
	if err != nil {
		return nil, err
	}
	for _, root := range work.roots {
		for _, file := range slices.Compact(slices.Sorted(slices.Values(root.Files()))) {
			l.rootsUsing[file]++
		}
	}
	built, err := inParallel(ctx, work.roots, func(root *kustomize.Kustomization) (*unit, error) { return l.buildRoot(ctx, root, by), nil })
	return slices.Concat(units, rendered, built), cmp.Or(err, ctx.Err())
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (l *loader) readFiles(ctx context.Context, paths []string, by *deployer) ([]*unit, error) {
	return inParallel(ctx, paths, func(path string) (*unit, error) {
		buffer, _ := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(buffer)
		buffer.Reset()
		name := l.name(path)
		if err := l.read(buffer, path); err != nil && dangles(path) {
			return danglingUnit(path, name, by), nil
		} else if err != nil {
			return nil, unreadable(name, err)
		}
		return l.readPlain(path, name, buffer.Bytes(), by), nil
	})
}

func (l *loader) readStdin(ctx context.Context) (*unit, error) {
	if l.Stdin == nil {
		return nil, unreadable(stdinName, errors.ErrUnsupported)
	}
	var buffer bytes.Buffer
	// A read of a terminal or pipe cannot be interrupted, so it is left behind.
	read := make(chan error, 1)
	go func() { read <- readBounded(&buffer, l.Stdin) }()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-read:
		if err != nil {
			return nil, unreadable(stdinName, err)
		}
	}
	return l.readPlain(filepath.Join(l.workDir, stdinName), stdinName, buffer.Bytes(), nil), nil
}

func (l *loader) readPlain(path, name string, data []byte, by *deployer) *unit {
	settings := by.adjust(l.settings(name))
	u := &unit{kind: plainFile, path: path, name: name, group: settings.Group, deployer: by}
	// Other JSON and YAML is common, often large, and not worth parsing.
	if len(data) > 1<<14 && bytes.IndexByte(data, 0) < 0 && !bytes.Contains(data, []byte("kind")) && !bytes.Contains(data, []byte("apiVersion")) {
		u.Skipped = 1
		return u
	}
	reading := settings.reading()
	reading.Named = name == stdinName || l.given[path]
	u.File, u.marked = *manifest.Read(name, data, reading), l.markedText(data)
	if by != nil && by.forcesNamespace {
		for _, o := range u.Objects {
			if o.Namespace() != "" {
				o.Value.SetNamespace(by.namespace)
			}
		}
	}
	return u
}

// setAsideUnused keeps a patch or resource that its kustomization does not use
// at present from being checked without what kustomize would add to it.
func (l *loader) setAsideUnused(u *unit) {
	dir := filepath.Dir(u.path)
	if len(u.Objects) == 0 || u.name == stdinName || !l.tree.Knows(dir) && !l.tree.Knows(filepath.Dir(dir)) {
		return
	}
	named := strings.Contains(strings.ToLower(filepath.Base(dir)+"/"+filepath.Base(u.path)), "patch") && !strings.Contains(strings.ToLower(u.path), "dispatch")
	problem := object.Problem{Kind: object.NotRendered}
	switch {
	case named || slices.ContainsFunc(u.Objects, isFragment):
		problem.Message, problem.Help = "this looks like a patch that no kustomization uses, so it was not checked", "list it under patches, or exclude it"
	case l.tree.CommentsOut(u.path):
		problem.Message, problem.Help = "its kustomization has commented this file out, so it was not checked", "list it again, or exclude it"
	default:
		return
	}
	problem.Position = u.Objects[0].Source.Locate("")
	u.Objects, u.Problems = nil, []object.Problem{problem}
}

func isFragment(o *object.Object) bool {
	root := manifest.Written(o.Source)
	if o.GVK.Group == "apps" && root.Get("spec", "selector") == nil {
		return true
	}
	return root.Any(func(node *yamltree.Node) bool {
		return node.Key == "$patch" || node.Key == "containers" && o.GVK.Group == "batch" && node.Step("0").Get("image") == nil
	})
}

func (l *loader) buildRoot(ctx context.Context, root *kustomize.Kustomization, by *deployer) *unit {
	u := &unit{kind: rootUnit, path: root.Dir, name: by.label(l.name(root.Dir)), deployer: by}
	if root.Component {
		u.Problems = []object.Problem{root.Unused()}
		return u
	}
	options := kustomize.Options{
		Options:     by.adjust(l.settings(l.name(root.Dir))).reading(),
		Workers:     l.Workers,
		RemoteBases: l.RemoteBases,
		Repository:  folder.Checkout(root.Dir),
		Ignored:     gitIgnores,
		Shared:      func(path string) bool { return l.rootsUsing[path] > 1 },
	}
	if by != nil {
		options.Override = by.override(root.Dir)
	}
	result := l.tree.Build(ctx, root, options)
	if u.File, u.rendered, u.sources = result.File, result.Built, []string{root.File}; result.Built {
		u.sources = root.Files()
	}
	return u
}

func (l *loader) renderChart(ctx context.Context, job chartJob, by *deployer) (*unit, error) {
	name := l.name(job.path)
	u := &unit{kind: chartUnit, path: job.path, name: by.label(name), deployer: by}
	settings := by.adjust(l.settings(name))
	if job.values != "" {
		u.name += " with " + filepath.Base(job.values)
		if values := l.name(job.values); !slices.ContainsFunc(settings.Values, func(given string) bool { return l.resolve(given) == job.values }) {
			settings.Values = append(settings.Values, values)
		}
	}
	values, err := l.helmValues(settings)
	if err != nil {
		return nil, err
	}
	options := helm.Options{Options: settings.reading(), Release: settings.Release, Values: values, Name: l.name, FS: l.files, Workers: l.Workers}
	if by != nil {
		options.Values, options.Release = slices.Concat(by.values, values), cmp.Or(by.release, settings.Release)
		options.Deployed = true
	}
	if l.Capabilities != nil {
		target := l.Capabilities(name)
		options.KubeVersion, options.APIVersions = target.KubeVersion, target.APIVersions
	}
	result := helm.Render(ctx, job.path, options)
	u.File, u.rendered, u.sources, u.release = result.File, result.Rendered, result.Sources, result.Release
	return u, nil
}
