package load

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/files/ignore"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// rendering is the work on one unit. It changes nothing but that unit.
type rendering struct {
	*loader
	*unit
	settings PathOptions
	// edit is what the deployer adds to the kustomization that is being built.
	edit recipe.Kustomize
	// fetched holds where the user asks for each thing that was fetched, by what positions call that.
	fetched map[string]object.Source
}

func (l *loader) startRendering(u *unit) *rendering {
	u.tried = true
	return &rendering{loader: l, unit: u, settings: l.settings(l.place(u)), fetched: map[string]object.Source{}}
}

func (l *loader) buildSeed(ctx context.Context, u *unit) {
	r := l.startRendering(u)
	if u.root.Component {
		u.Problems = []object.Problem{u.root.Unused()}
		return
	}
	// What no cluster of a GitOps repository deploys at present is still written for its tool.
	var override *kustomize.Override
	if l.surveyed.usesFlux || l.surveyed.declares(u) {
		override = &kustomize.Override{Unrestricted: true, Source: recipe.Field{}}
	}
	r.build(ctx, u.root, override)
	r.pointHome()
}

// render carries out a unit's recipe.
func (l *loader) render(ctx context.Context, u *unit) error {
	r, made := l.startRendering(u), u.recipe
	if made.Obstacle != nil {
		r.stop(made.Obstacle)
		return nil
	}
	namespace := cmp.Or(made.Namespace, r.settings.Namespace)
	for _, part := range made.Parts {
		if r.settings.Namespace = cmp.Or(part.Namespace, namespace); part.Tree.Declared != nil {
			r.fetched[part.Tree.Label] = part.Tree.Declared
		}
		if err := r.renderPart(ctx, part); err != nil {
			return err
		}
	}
	if r.settings.Namespace = namespace; len(made.Parts) > 1 {
		r.Objects = keepLast(r.Objects)
	}
	r.pointHome()
	r.rewrite()
	r.allowForGuesses()
	for _, text := range made.Implied {
		for _, o := range manifest.Read("", text, manifest.Options{Rendered: true}).Objects {
			o.Source, u.implied = &relocated{inner: recipe.Whole{Of: made.At}}, append(u.implied, o)
		}
	}
	return nil
}

func (r *rendering) stop(obstacle *recipe.Obstacle) {
	r.Problems = append(r.Problems, obstacle.Problem(r.recipe))
}

func (r *rendering) renderPart(ctx context.Context, part recipe.Part) error {
	switch {
	case part.Chart != nil:
		return r.renderRelease(ctx, part)
	case part.Kustomize != nil:
		if root := r.rootOf(part, r.recipe); root != nil {
			r.edit = *part.Kustomize
			r.build(ctx, root, overrideOf(part.Kustomize))
		} else {
			r.stop(recipe.Unverified(nil, "its kustomization file cannot be read as one", "see what kustomize build says of it"))
		}
		return nil
	}
	for _, text := range part.Texts {
		r.addText(text)
	}
	for _, path := range part.Files {
		data, err := r.files.ReadFile(path)
		if err != nil {
			r.stop(recipe.Unverified(nil, unreadable(r.names.name(path), err).Error(), "make it a file that kcheck may read"))
			continue
		}
		r.add(manifest.Read(r.names.name(path), data, r.settings.reading()))
		r.sources = append(r.sources, path)
	}
	return nil
}

func (r *rendering) addText(text recipe.Text) {
	options := r.settings.reading()
	options.Rendered = true
	file := manifest.Read("", text.YAML, options)
	for _, o := range file.Objects {
		o.Source = &relocated{inner: text.Source}
	}
	for i := range file.Problems {
		file.Problems[i].Position = text.Source.Locate("")
	}
	manifest.PlaceProblems(file.Objects)
	r.add(file)
}

// keepLast leaves one object of each name, as Argo CD does where its sources overlap.
func keepLast(objects []*object.Object) []*object.Object {
	last := map[identity]*object.Object{}
	for _, o := range objects {
		last[identify(o)] = o
	}
	return slices.DeleteFunc(objects, func(o *object.Object) bool { return o.Value.GetName() != "" && last[identify(o)] != o })
}

func (l *loader) rootOf(part recipe.Part, made *recipe.Recipe) *kustomize.Kustomization {
	if resources := part.Kustomize.Resources; resources != nil {
		return l.tree.Generate(part.Path, resources, made.At)
	}
	return l.tree.Load(part.Path)
}

func (l *loader) kustomizeInputs(part recipe.Part, made *recipe.Recipe) (inputs []string) {
	roots := []*kustomize.Kustomization{l.rootOf(part, made)}
	for _, component := range part.Kustomize.Fields.Texts("components") {
		roots = append(roots, l.tree.Load(filepath.Join(part.Path, component)))
	}
	for _, root := range roots {
		if root != nil {
			inputs = append(inputs, root.Files()...)
		}
	}
	return inputs
}

func overrideOf(edit *recipe.Kustomize) *kustomize.Override {
	return &kustomize.Override{Amend: edit.Amend, Fields: edit.Fields.Node, Source: edit.Fields, Unrestricted: edit.Unrestricted}
}

func (r *rendering) build(ctx context.Context, root *kustomize.Kustomization, override *kustomize.Override) {
	unitsUsing := r.unitsUsing // The objects keep this, and need not keep the loader.
	options := kustomize.Options{
		Options: r.settings.reading(), Workers: r.Workers, RemoteBases: r.RemoteBases, Override: override, Inflate: r.inflate,
		Repository: folder.Checkout(root.Dir), Ignored: ignore.ByGit, Shared: func(path string) bool { return unitsUsing[path] > 1 },
	}
	if r.Copy != nil {
		options.Copy, options.Original = r.Copy.At, r.Copy.Of
	}
	if top, _, fetched := remote.Split(root.Dir); fetched {
		options.Repository, options.Ignored = top, nil
	}
	if r.RemoteBases && r.Fetcher != nil {
		options.Fetch = r.fetchBase
	}
	result := r.tree.Build(ctx, root, options)
	r.alsoRead = append(r.alsoRead, result.Read...)
	if r.add(&result.File); result.Built {
		r.roots, r.sources = r.roots+1, append(r.sources, root.Files()...)
	} else if exists(root.File) {
		r.sources = append(r.sources, root.File)
	}
}

// allowForGuesses keeps what kcheck could not see from causing an error.
func (r *rendering) allowForGuesses() {
	made := r.recipe
	for i := range r.Problems {
		if problem := &r.Problems[i]; problem.Kind == object.RenderFailed && r.charts+r.roots == 0 && r.guessesFiles() {
			problem.Kind = object.NotRendered
		}
	}
	if r.stray {
		r.doubt = "None of this repository's clusters deploys it, so it was rendered without their patches and variables."
	}
	if len(r.Objects) == 0 {
		return
	}
	for _, unseen := range made.Unseen {
		problem := unseen.Problem(made)
		problem.Message = made.Ref.String() + " was checked only in part: " + unseen.Reason
		r.Problems, r.doubt = append(r.Problems, problem), suggest.Capitalised(unseen.Reason)+". That may change this."
	}
	for _, disputed := range made.Disputed {
		r.Problems, r.doubt = append(r.Problems, disputed.Problem(made)), disputed.Doubt
	}
	if made.Excuse == nil {
		return
	}
	for _, o := range r.Objects {
		for i := range o.Problems {
			o.Problems[i].Doubt = made.Excuse(o.Problems[i])
		}
	}
}

// guessesFiles reports a kustomization whose artifact may hold files that the repository does not.
func (r *rendering) guessesFiles() bool {
	return r.recipe.Guessed && slices.ContainsFunc(r.recipe.Parts, func(part recipe.Part) bool { return part.Kustomize != nil })
}
