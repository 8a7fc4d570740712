package load

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/load/argo"
	"github.com/kcheck-dev/kcheck/internal/load/flux"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// readFiles leaves a unit empty if its file cannot be read.
func (l *loader) readFiles(ctx context.Context, paths []string, env *environment) ([]*unit, error) {
	units := make([]*unit, len(paths))
	for i, path := range paths {
		units[i] = &unit{kind: plainFile, path: path, name: l.name(path), env: env}
	}
	return units, each(ctx, units, runtime.GOMAXPROCS(0), l.readFile)
}

func (l *loader) readFile(u *unit) error {
	return l.remembering(context.Background(), u, func() error { return l.readFileAnew(u) })
}

func (l *loader) readFileAnew(u *unit) error {
	if u.name == stdinName {
		l.readPlain(u, l.piped)
		return nil
	}
	buffer, _ := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if err := l.read(buffer, u.path); err != nil && dangles(u.path) {
		u.File, u.tried = danglingUnit(u.path, u.name).File, true
		return nil
	} else if err != nil {
		return unreadable(u.name, err)
	}
	l.readPlain(u, buffer.Bytes())
	return nil
}

// readStdin reads it once, however many environments it goes to.
func (l *loader) readStdin(ctx context.Context) error {
	if l.Stdin == nil {
		return unreadable(stdinName, errors.ErrUnsupported)
	}
	if l.piped != nil {
		return nil
	}
	var buffer bytes.Buffer
	// A read of a terminal or pipe cannot be interrupted, so it is left behind.
	read := make(chan error, 1)
	go func() { read <- readBounded(&buffer, l.Stdin) }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-read:
		if l.piped = append([]byte{}, buffer.Bytes()...); err != nil {
			return unreadable(stdinName, err)
		}
	}
	return nil
}

func (l *loader) readPlain(u *unit, data []byte) {
	settings := l.settings(Place{Path: u.name, Environment: u.env.name})
	u.group, u.tried = settings.Group, true
	// Other JSON and YAML is common, often large, and not worth parsing.
	if len(data) > 1<<14 && bytes.IndexByte(data, 0) < 0 && !bytes.Contains(data, []byte("kind")) && !bytes.Contains(data, []byte("apiVersion")) {
		u.Skipped = 1
		return
	}
	u.File, u.marked = *manifest.Read(u.name, data, settings.reading()), l.markedText(data)
}

// setAsideUnused keeps a patch, or a resource that its kustomization does not use at
// present, from being checked without what would be added to it.
func (l *loader) setAsideUnused(u *unit, named bool) {
	dir := filepath.Dir(u.path)
	if len(u.Objects) == 0 || u.name == stdinName {
		return
	}
	nearKustomization := l.tree.Knows(dir) || l.tree.Knows(filepath.Dir(dir))
	if !nearKustomization && (named || !slices.ContainsFunc(u.Objects, lacksSelector) && !slices.ContainsFunc(u.Objects, lacksSource)) {
		return
	}
	name := strings.ToLower(filepath.Base(dir) + "/" + filepath.Base(u.path))
	calledPatch := strings.Contains(name, "patch") && !strings.Contains(name, "dispatch")
	problem := object.Problem{Kind: object.NotRendered}
	switch {
	case calledPatch, nearKustomization && slices.ContainsFunc(u.Objects, isFragment), !slices.ContainsFunc(u.Objects, isWhole):
		problem.Message, problem.Help = "this looks like a patch that no kustomization uses, so it was not checked", "list it under patches, or exclude it"
	case l.tree.CommentsOut(u.path):
		problem.Message, problem.Help = "its kustomization has commented this file out, so it was not checked", "list it again, or exclude it"
	default:
		return
	}
	problem.Position = u.Objects[0].Source.Locate("")
	u.Objects, u.Problems = nil, []object.Problem{problem}
}

func lacksSelector(o *object.Object) bool {
	return o.GVK.Group == "apps" && !bytes.Contains(o.JSON, []byte(`"selector":`))
}

// lacksSource reports a deployer that names nothing to deploy.
func lacksSource(o *object.Object) bool {
	if !flux.Deploys(o) && !argo.IsApplication(o) || o.GVK.Kind == "ResourceSet" {
		return false
	}
	spec := recipe.FieldsOf(o).Get("spec")
	has := func(key string) bool { return spec.Has(key) }
	return spec.Has() && !spec.Has("chart", "spec", "chart") &&
		!slices.ContainsFunc([]string{"sourceRef", "chartRef", "source", "sources", "sourceHydrator"}, has)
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

// isWhole is false for a workload with no selector, no labels on its pods and no image. A
// beginner may forget one of these, but only a patch lacks them all.
func isWhole(o *object.Object) bool {
	if !lacksSelector(o) {
		return !lacksSource(o)
	}
	return bytes.Contains(o.JSON, []byte(`"image":`)) || manifest.Written(o.Source).Get("spec", "template", "metadata", "labels") != nil
}
