package kustomize

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// visit is a kustomization as one build sees it, with what was fetched and rendered for it.
type visit struct {
	*Kustomization
	// dir is the real path, from which kustomize starts.
	dir      string
	includes []*visit
	// inputs are the files that hold its objects or generators, and rendered the objects that come from charts.
	inputs   []string
	rendered []*object.Object
	// amended holds its fields if kustomize is to see others than those written.
	amended map[string]any
	// fetched means that it lies in a remote base.
	fetched bool
}

func (v *visit) edited() map[string]any {
	if v.amended == nil {
		v.amended = v.fields.Map()
	}
	return v.amended
}

func (v *visit) add(field string, item any) {
	written, _ := v.edited()[field].([]any)
	v.amended[field] = append(written, item)
}

// gather puts into the job all that the root needs, and notes what keeps it from being built.
func (b *build) gather(ctx context.Context, given []*object.Object) {
	b.top = b.visit(ctx, b.root, false)
	if given != nil {
		b.addRendered(b.top, given)
	}
	if override := b.options.Override; override != nil {
		override.amend(b.top)
		b.job.Unrestricted = override.Unrestricted
		for _, item := range override.Fields.Children("components") {
			if component := b.Load(filepath.Join(b.root.Dir, item.Value)); component != nil {
				b.top.includes = append(b.top.includes, b.visit(ctx, component, false))
			}
			b.addPath(filepath.Join(b.top.dir, item.Value))
		}
		for _, item := range slices.Concat(override.Fields.Children("components"), override.Fields.Children("patches")) {
			if remotePattern().MatchString(item.Value+item.Text("path")) && !b.allowRemote() {
				b.obstacles = append(b.obstacles, object.Problem{
					Kind: object.NotRendered, Message: b.unchecked() + "it needs a remote resource",
					Help: "allow remote bases", Position: override.Source.Locate(""),
				})
			}
		}
	}
	for _, v := range b.visits {
		// If it is not valid as written, kustomize must say so.
		if v.amended != nil && (v.generated != nil || new(types.Kustomization).Unmarshal(b.file(v.File).content.Data) == nil) {
			text, _ := json.Marshal(v.amended) // It came from JSON.
			b.addText(filepath.Join(v.dir, filepath.Base(v.File)), text)
		}
	}
	b.job.Root = b.top.dir
}

func (b *build) allowRemote() bool {
	b.job.Remote = b.options.RemoteBases
	return b.job.Remote
}

func (b *build) visit(ctx context.Context, k *Kustomization, fetched bool) *visit {
	if known := b.visited[k]; known != nil {
		return known
	}
	v := &visit{Kustomization: k, dir: b.realPath(k.Dir), fetched: fetched}
	b.visited[k], b.visits = v, append(b.visits, v)
	b.job.Paths[v.dir] = entry{Real: v.dir, IsDir: true}
	for _, name := range FileNames {
		if k.generated != nil {
			b.job.Paths[filepath.Join(v.dir, name)] = entry{}
		} else {
			b.addPath(filepath.Join(v.dir, name))
		}
	}
	if k.generated != nil {
		b.addText(filepath.Join(v.dir, filepath.Base(k.File)), k.generated)
	}
	b.job.OwnSchema = b.job.OwnSchema || k.fields.Get("openapi") != nil
	b.job.Secret = b.job.Secret || len(k.fields.Children("secretGenerator")) > 0
	b.checkKustomization(k)
	needsRemote := false
	for _, used := range k.uses {
		switch {
		case used.path != "":
			b.use(ctx, v, used)
		case b.options.Fetch != nil && isWholeEntry(used.field):
			b.fetch(ctx, v, used)
		case !b.allowRemote() && !needsRemote:
			needsRemote = true
			b.stop(k.problem(object.NotRendered, used.field, b.unchecked()+"it needs a remote resource", "allow remote bases, or "+b.pipeHelp("")))
		}
	}
	b.inflate(ctx, v)
	return v
}

func (b *build) stop(problems ...object.Problem) { b.obstacles = append(b.obstacles, problems...) }

// isWholeEntry reports an item of a list of files or folders, such as resources[2].
func isWholeEntry(field object.Path) bool {
	return slices.ContainsFunc([]object.Path{"resources", "bases", "components"}, field.Within)
}

func (b *build) use(ctx context.Context, v *visit, used use) {
	path := used.path
	if !filepath.IsAbs(used.written) {
		path = filepath.Join(v.dir, used.written)
	}
	switch found := b.addPath(path); {
	case found.Real == "":
		b.stop(b.missing(v, used, path)...)
	case found.IsDir:
		b.include(ctx, v, used.path, v.fetched)
	case used.isResource() || used.field.Within("generators"):
		v.inputs = append(v.inputs, used.path)
		fallthrough
	case !strings.HasSuffix(used.field.Steps()[0], "Generator"):
		b.stop(b.file(found.Real).endless()...)
	}
}

func (b *build) include(ctx context.Context, v *visit, dir string, fetched bool) {
	if included := b.Load(dir); included != nil {
		v.includes = append(v.includes, b.visit(ctx, included, fetched))
	}
}

// fetch shows a remote resource to kustomize under a name in the kustomization's own folder.
func (b *build) fetch(ctx context.Context, v *visit, used use) {
	path, problem := b.options.Fetch(ctx, used.written, v.problem(object.NotRendered, used.field, "", "").Position)
	if problem != nil {
		b.stop(*problem)
		return
	}
	steps := used.field.Steps()
	name := ".kcheck-" + strings.Join(steps, "-")
	index, _ := strconv.Atoi(steps[1])
	if items, _ := v.edited()[steps[0]].([]any); index < len(items) {
		items[index] = name
	}
	if vfs.IsDir(b.fs, path) {
		b.job.Paths[filepath.Join(v.dir, name)] = b.addPath(path)
		b.include(ctx, v, path, true)
		return
	}
	b.read, b.fetchedFiles, v.inputs = append(b.read, path), append(b.fetchedFiles, path), append(v.inputs, path)
	b.stop(b.file(path).endless()...)
	b.addText(filepath.Join(v.dir, name), b.file(path).content.Data)
}

// inflate renders the kustomization's helmCharts, and gives kustomize the result as a resource.
func (b *build) inflate(ctx context.Context, v *visit) {
	charts := v.fields.Children("helmCharts")
	if len(charts) == 0 || b.options.Inflate == nil {
		return
	}
	for i, chart := range charts {
		file := b.options.Inflate(ctx, HelmChart{
			Dir: v.Dir, Entry: chart, Kustomization: v.fields, Source: v.source, Field: object.Path("helmCharts").Index(i),
		})
		b.stop(file.Problems...)
		b.addRendered(v, file.Objects)
	}
	delete(v.edited(), "helmCharts")
	delete(v.amended, "helmGlobals")
}

func (b *build) addRendered(v *visit, objects []*object.Object) {
	var text []byte
	for _, o := range objects {
		text = fmt.Appendf(text, "---\n%s\n", o.JSON)
	}
	name := fmt.Sprintf(".kcheck-rendered-%d.yaml", len(b.job.Files))
	v.add("resources", name)
	v.rendered, b.hasRendered = append(v.rendered, objects...), true
	b.addText(filepath.Join(v.dir, name), text)
}

// addText makes up a file.
func (b *build) addText(path string, text []byte) {
	b.job.Paths[path], b.job.Files[path] = entry{Real: path}, worker.NewBlob(text)
	b.job.Secret = b.job.Secret || manifest.HoldsSecretValues(text)
}

func (b *build) addPath(path string) entry {
	if known, ok := b.job.Paths[path]; ok {
		return known
	}
	found := b.entries.Get(path, func() entry {
		info, err := b.fs.Stat(path)
		if err != nil {
			return entry{}
		}
		return entry{Real: b.realPath(path), IsDir: info.IsDir()}
	})
	if found.Real != "" && !found.IsDir {
		f := b.file(found.Real)
		if f.err != nil {
			found.Failure = f.err.Error()
		}
		found.Outside = b.options.Repository != "" && !folder.Holds(b.realPath(b.options.Repository), found.Real) && !b.isFetched(found.Real)
		b.job.Files[found.Real], b.job.Secret = f.content, b.job.Secret || f.secret()
	}
	if b.job.Paths[path], b.read = found, append(b.read, path); found.Real != "" {
		b.job.Paths[found.Real] = found
	}
	return found
}

func (b *build) isFetched(path string) bool {
	return slices.Contains(b.fetchedFiles, path) || slices.ContainsFunc(b.visits, func(v *visit) bool {
		return v.fetched && (folder.Holds(v.dir, path) || folder.Holds(v.Dir, path))
	})
}

func (t *Tree) realPath(path string) string {
	return t.realPaths.Get(path, func() string { return t.fs.RealPath(path) })
}
