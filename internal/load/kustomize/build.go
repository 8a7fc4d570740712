package kustomize

import (
	"bytes"
	"context"
	"maps"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Options says how to build a root.
type Options struct {
	manifest.Options
	// Workers may be nil.
	Workers *worker.Pool
	// RemoteBases lets kustomize fetch URLs and run git.
	RemoteBases bool
	// Fetch, if set, gets remote resources, bases and components in place of kustomize.
	// It gives the path of a file or folder in the tree's files, or else why there is none.
	Fetch func(ctx context.Context, url string, at object.Position) (path string, problem *object.Problem)
	// Inflate, if set, renders an entry of helmCharts. Any problem that it gives stops the build.
	Inflate func(context.Context, HelmChart) *manifest.File
	// Repository, if set, bounds the files that a kustomization may name outside
	// its own folder.
	Repository string
	// Ignored reports whether Git ignores a path, so that it may well exist
	// where the kustomization is really built.
	Ignored func(path string) bool
	// Shared reports whether another root uses a file.
	Shared func(path string) bool
	// Copy, if set, is a folder that stands for Original. A root that is the same in both is built only once.
	Copy, Original string
	// Override holds what Flux or Argo CD adds to the root.
	Override *Override
}

// HelmChart is an entry of a kustomization's helmCharts.
type HelmChart struct {
	// Dir is the kustomization's folder.
	Dir                  string
	Entry, Kustomization *yamltree.Node
	// Source locates paths in the kustomization, such as Field, which is the entry's.
	Source object.Source
	Field  object.Path
}

// Result is a built root.
type Result struct {
	manifest.File
	// Built is false if there are only problems.
	Built bool
	// Read lists the absolute paths that were read or looked for, even if the build failed.
	Read []string
}

// build is one run of kustomize.
type build struct {
	*Tree
	root    *Kustomization
	options Options
	// title is what messages call it.
	title string

	job job
	// visits holds the kustomizations that it reads, and top the first of them.
	visits             []*visit
	visited            map[*Kustomization]*visit
	top                *visit
	obstacles          []object.Problem
	read, fetchedFiles []string
	hasRendered        bool

	// origins holds the written objects of each kind that was asked for.
	origins memo.Map[string, *origins]
}

// Build renders a root.
func (t *Tree) Build(ctx context.Context, root *Kustomization, options Options) *Result {
	b := &build{Tree: t, root: root, options: options, title: t.name(root.Dir)}
	return b.run(ctx, nil)
}

// PostRender applies options.Override to rendered objects. What it leaves as it
// was is still traced to their sources.
func (t *Tree) PostRender(ctx context.Context, objects []*object.Object, options Options) *Result {
	if len(objects) == 0 {
		return &Result{Built: true}
	}
	nowhere, _ := filepath.Abs(string(filepath.Separator) + "post-renderer") // It only adds a drive.
	b := &build{Tree: t, root: t.Generate(nowhere, nil, options.Override.Source), options: options, title: "the post-rendered release"}
	return b.run(ctx, objects)
}

func (b *build) run(ctx context.Context, given []*object.Object) *Result {
	b.options.Rendered, b.visited = true, map[*Kustomization]*visit{}
	// In YAML, a variable may become a number.
	b.job = job{Paths: map[string]entry{}, Files: map[string]worker.Blob{}, AsYAML: len(b.options.Variables) > 0}
	b.gather(ctx, given)
	result := &Result{}
	if result.Problems = b.obstacles; len(b.obstacles) == 0 {
		b.execute(ctx, result)
	}
	// Sources keep the build, which must not keep all that its caller has.
	result.Read, b.job, b.options.Fetch, b.options.Inflate = b.read, job{}, nil, nil
	if override := b.options.Override; override != nil {
		b.options.Override = new(*override)
		b.options.Override.Amend = nil
	}
	return result
}

func (b *build) execute(ctx context.Context, result *Result) {
	built, err := b.runJob(ctx)
	// Each round adds a path, and the files are finite.
	for err == nil && len(built.Wanted) > 0 {
		for _, path := range built.Wanted {
			b.addPath(path)
		}
		built, err = b.runJob(ctx)
	}
	switch {
	case err != nil:
		result.Problems = []object.Problem{b.root.problem(object.NotRendered, "resources", b.unchecked()+err.Error(), b.pipeHelp(""))}
		return
	case built.Failure != "":
		result.Problems = b.explain(built.Failure)
		return
	case built.Restricted != "":
		result.Problems = []object.Problem{b.needsNoRestrictor(built.Restricted)}
	}
	b.job.returnLoans(&built)
	for _, data := range built.Resources {
		b.add(&result.File, data)
	}
	manifest.PlaceProblems(result.Objects)
	result.Built = true
}

func (b *build) add(file *manifest.File, data []byte) {
	decode := manifest.ReadEncoded
	if b.job.AsYAML {
		decode = manifest.Read
	}
	read := decode(b.name(b.root.File), data, b.options.Options)
	for _, o := range read.Objects {
		o.Source = newSource(b, o.Source)
		withhold(o)
	}
	for _, problem := range read.Problems {
		if documents := manifest.Documents("", data); len(documents) > 0 {
			problem.Position = newSource(b, documents[0]).Locate("")
		}
		file.Problems = append(file.Problems, problem)
	}
	file.Objects, file.Skipped = append(file.Objects, read.Objects...), file.Skipped+read.Skipped
}

// absentMark stands in for a generator's file. It serves as a line of an env
// file and as the content of any other.
const absentMark = "KCHECK_ABSENT"

// withhold marks a generated object whose content is absent or encrypted.
func withhold(o *object.Object) {
	note := func(key string, value []byte) {
		switch {
		case key == absentMark, key == "sops_mac", key == "sops_version":
			o.Withheld = object.KeysWithheld
		case bytes.HasPrefix(value, []byte(absentMark)), bytes.Contains(value, []byte("ENC[AES256_GCM,")), bytes.HasPrefix(value, []byte("\x00GITCRYPT")):
			o.Withheld = max(o.Withheld, object.ValuesWithheld)
		}
	}
	switch value := o.Value.(type) {
	case *corev1.Secret:
		for key, data := range value.Data {
			note(key, data)
		}
		delete(value.Data, absentMark)
	case *corev1.ConfigMap:
		for key, data := range value.Data {
			note(key, []byte(data))
		}
		if _, absent := value.Data[absentMark]; absent {
			value.Data = maps.Clone(value.Data) // Objects may share their maps.
			delete(value.Data, absentMark)
		}
	}
}
