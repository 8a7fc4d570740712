package load

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/base/files/ignore"
	"github.com/kcheck-dev/kcheck/internal/load/argo"
	"github.com/kcheck-dev/kcheck/internal/load/flux"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// The limits end deployers that declare each other without end.
const (
	mostDeployed = 20_000
	deepest      = 32
)

// deployment is the work of following deployers.
type deployment struct {
	waiting  []*request
	followed map[*object.Object]bool
	// made holds the deployed units by their environment and their deployer's text.
	made map[string]*unit
	// releases are those of helmfiles, which are yet to be rendered.
	releases []*unit
	surveyed *survey
}

// request is a deployer that is yet to be read.
type request struct {
	object *object.Object
	parent *unit
	// awaits is what it lacked when it was last tried.
	awaits []object.Ref
	after  []object.Ref
	// read is the files from which an ApplicationSet has made it.
	read []string
}

// These deploy too, by means that kcheck does not have.
var otherDeployers = []schema.GroupKind{{Group: "helm.cattle.io", Kind: "HelmChart"}, {Group: "helm.crossplane.io", Kind: "Release"}}

func isDeployer(o *object.Object) bool {
	return flux.Deploys(o) || argo.IsApplication(o) || generates(o)
}

func generates(o *object.Object) bool {
	return argo.IsSet(o) || slices.Contains(otherDeployers, o.GVK.GroupKind())
}

// follow notes the deployers among some objects of a unit.
func (l *loader) follow(parent *unit, objects ...*object.Object) {
	for _, o := range objects {
		if !isDeployer(o) || l.followed[o] || appliesItself(parent, o) {
			continue
		}
		next := &request{object: o, parent: parent}
		if l.followed[o] = true; flux.Deploys(o) {
			next.after = flux.DependsOn(o)
		}
		l.waiting = append(l.waiting, next)
	}
}

func appliesItself(parent *unit, o *object.Object) bool {
	for u := parent; u != nil; u = u.parent {
		if u.deployer != nil && u.deployer.Ref() == o.Ref() && u.env == parent.env && u.recipe.Cluster == "" {
			return true
		}
	}
	return false
}

// settle renders what the waiting deployers deploy, round by round. One that refers to something
// which is not there yet waits until no other can go. HelmReleases come last of all, since they
// declare little and refer to much.
func (l *loader) settle(ctx context.Context, releasesToo bool) error {
	for {
		round, eager := l.nextRound(func(r *request) bool { return r.object.GVK.Kind != "HelmRelease" })
		if len(round) == 0 && releasesToo {
			round, eager = l.nextRound(func(*request) bool { return true })
		}
		var units []*unit
		if len(round) == 0 && releasesToo {
			units, l.releases = l.releases, nil
		}
		if len(round)+len(units) == 0 {
			return nil
		}
		read, err := l.readAll(ctx, round, eager)
		if err == nil {
			err = l.deploy(ctx, append(units, read...))
		}
		if err != nil {
			return err
		}
	}
}

// nextRound takes the requests that may now have all they need. If there are none, it takes
// those that will not be helped by another that waits, and they must make do.
func (l *loader) nextRound(inStage func(*request) bool) (round []*request, eager bool) {
	take := func(wanted func(*request) bool) bool {
		l.waiting = slices.DeleteFunc(l.waiting, func(r *request) bool {
			taken := inStage(r) && wanted(r)
			if taken {
				round = append(round, r)
			}
			return taken
		})
		return len(round) > 0
	}
	arrived := func(r *request) bool {
		return !generates(r.object) && !slices.ContainsFunc(r.awaits, func(ref object.Ref) bool { return len(r.parent.env.byRef[ref]) == 0 })
	}
	if take(arrived) {
		return round, false
	}
	pending := map[object.Ref]bool{}
	for _, r := range l.waiting {
		pending[r.object.Ref()] = true
	}
	independent := func(r *request) bool {
		return !slices.ContainsFunc(r.after, func(ref object.Ref) bool { return pending[ref] })
	}
	_ = take(independent) || take(func(*request) bool { return true })
	return round, true
}

// readAll gives a unit for each request that has what it needs, and puts the others back.
func (l *loader) readAll(ctx context.Context, round []*request, eager bool) ([]*unit, error) {
	type outcome struct {
		*request
		units     []*unit
		generated []argo.Generated
		postponed bool
	}
	outcomes := make([]*outcome, 0, len(round))
	for _, r := range round {
		if !l.isDead(r.parent) || r.parent.kind != deployedUnit {
			outcomes = append(outcomes, &outcome{request: r})
		}
	}
	err := each(ctx, outcomes, unitsAtOnce, func(o *outcome) error {
		// One that has waited once already goes now, or the same lack would hold it up again.
		find := &finder{loader: l, parent: o.parent, namespace: o.object.Namespace(), eager: eager || o.awaits != nil}
		reader := l.reader(ctx, o.parent.dir(), l.place(o.parent))
		reader.Objects = find
		var recipes []*recipe.Recipe
		recipes, o.generated = readDeployer(reader, o.object)
		if o.postponed = !find.eager && len(find.awaits) > 0; o.postponed {
			o.awaits = find.awaits
			return nil
		}
		for _, made := range recipes {
			u := l.newDeployed(made, o.parent.dir(), slices.Concat(o.read, reader.Read))
			u.deployer, u.parent, u.uses, u.lacks = o.object, o.parent, find.uses, find.lacks
			o.units = append(o.units, u)
		}
		return nil
	})
	var units []*unit
	for _, o := range outcomes {
		if o.postponed {
			l.waiting = append(l.waiting, o.request)
		}
		for _, application := range o.generated {
			l.waiting = append(l.waiting, &request{object: application.Object, parent: o.parent, read: application.Read})
		}
		for _, u := range o.units {
			if l.adopt(u) {
				units = append(units, u)
			}
		}
	}
	return units, err
}

func readDeployer(reader *recipe.Reader, o *object.Object) (recipes []*recipe.Recipe, generated []argo.Generated) {
	stopped := func(obstacle *recipe.Obstacle) *recipe.Recipe {
		return &recipe.Recipe{Ref: o.Ref(), At: o.Source, Obstacle: obstacle}
	}
	switch {
	case flux.Deploys(o):
		return []*recipe.Recipe{flux.Read(reader, o)}, nil
	case argo.IsApplication(o):
		return []*recipe.Recipe{argo.Read(reader, o)}, nil
	case !argo.IsSet(o):
		other := stopped(recipe.Unverified(nil, "kcheck does not render a "+o.GVK.Kind, "render it with its own tool, and pipe the result to kcheck -"))
		other.Namespace = cmp.Or(recipe.FieldsOf(o).Text("spec", "targetNamespace"), o.Namespace())
		return []*recipe.Recipe{other}, nil
	}
	generated, obstacles := argo.Expand(reader, o)
	for _, obstacle := range obstacles {
		recipes = append(recipes, stopped(obstacle))
	}
	return recipes, generated
}

func (l *loader) reader(ctx context.Context, home string, place Place) *recipe.Reader {
	return &recipe.Reader{
		Context: ctx, FS: l.files, Name: l.name, Home: home, Fetcher: l.Fetcher, FetchesGit: l.RemoteBases,
		Variables: l.settings(place).Variables, Ignored: ignore.ByGit, Excluded: func(path string) bool {
			_, _, fetched := remote.Split(path)
			return !fetched && l.excluded(path)
		},
	}
}

// newDeployed works out what a recipe will read.
func (l *loader) newDeployed(made *recipe.Recipe, home string, read []string) *unit {
	u := &unit{kind: deployedUnit, name: made.Ref.String(), inputs: slices.Clone(read), deployed: deployed{recipe: made, home: home}}
	for _, part := range slices.Backward(made.Parts) {
		if part.Tree.Label != "" {
			if entry, _, fetched := remote.Split(part.Tree.Top); fetched {
				l.labels.Store(entry, part.Tree.Label)
			}
		}
		if !isLocal(part) {
			continue
		}
		u.path, u.name = part.Path, fmt.Sprintf("%s (%s)", l.name(part.Path), made.Ref)
		u.inputs = append(u.inputs, part.Files...)
		if part.Chart != nil {
			u.inputs = append(u.inputs, part.Path)
		}
		if part.Kustomize != nil {
			u.inputs = append(u.inputs, l.kustomizeInputs(part, made)...)
		}
	}
	return u
}

// adopt gives a unit its place, and is false if the same one is known already or is left out.
func (l *loader) adopt(u *unit) bool {
	parent, cluster := u.parent, u.recipe.Cluster
	u.env, u.origins = parent.env, append(slices.Clip(parent.origins), l.name(parent.path))
	if cluster != "" {
		// A folder's target holds for another cluster only if the folder is named after that.
		u.env = l.environment(cluster)
		u.origins = slices.DeleteFunc(slices.Clone(u.origins), func(path string) bool { return !strings.Contains(path, cluster) })
	}
	u.stray = parent.stray || parent.kind == rootUnit && parent.env.guessed && flux.Deploys(u.deployer) && l.hasClusterFolders
	key := fmt.Sprintf("%p %s %s %s", parent.env, u.recipe.Ref, u.deployer.JSON, cmp.Or(u.recipe.Obstacle, &recipe.Obstacle{}).Reason)
	for _, used := range u.uses {
		key += string(used.JSON)
	}
	if same := l.made[key]; same != nil {
		if same.parent.kind != deployedUnit && parent.kind == deployedUnit && !descends(parent, same) {
			same.parent = parent // The seed that it came from is covered.
		}
		return false
	}
	if u.path != "" && l.excluded(u.path) {
		return false
	}
	if len(l.made) >= mostDeployed || depth(u) > deepest {
		reason := fmt.Sprintf("the input has more than the limit of %d units, or of %d levels of them", mostDeployed, deepest)
		u.recipe.Parts, u.recipe.Obstacle = nil, recipe.Unverified(nil, reason, "check a part of the repository at a time")
	}
	l.made[key], u.path = u, cmp.Or(u.path, parent.path)
	return true
}

func descends(u, from *unit) bool { return u != nil && (u == from || descends(u.parent, from)) }

func depth(u *unit) int {
	if u == nil {
		return 0
	}
	return 1 + depth(u.parent)
}

// isDead reports a seed that a deployer has covered, and what only follows from one.
func (l *loader) isDead(u *unit) bool {
	if u.kind != deployedUnit {
		return l.covered[u.key()]
	}
	if u.parent == nil {
		return false
	}
	return l.isDead(u.parent) && !u.coversParent
}

// deploy renders units, and follows the deployers among their objects.
func (l *loader) deploy(ctx context.Context, units []*unit) error {
	for _, u := range units {
		l.choose(u)
		u.wanted = l.wants(u)
	}
	err := each(ctx, units, unitsAtOnce, func(u *unit) error {
		if u.wanted || l.mayDeclare(u) {
			return l.remembering(ctx, u, func() error { return l.render(ctx, u) })
		}
		return nil
	})
	for _, u := range units {
		for _, path := range u.inputs {
			if parent := u.parent; parent != nil && parent.kind != deployedUnit && path == parent.key() {
				u.coversParent = true
			}
			l.covered[path] = true
			l.unitsUsing[path]++
		}
		l.follow(u, u.Objects...)
	}
	l.admit(units)
	return err
}

// mayDeclare reports whether a unit that is not checked is needed all the same.
func (l *loader) mayDeclare(u *unit) bool {
	if u.deployer == nil || u.deployer.GVK.Kind == "HelmRelease" || u.recipe.Obstacle != nil {
		return false
	}
	return slices.ContainsFunc(u.recipe.Parts, func(part recipe.Part) bool {
		if part.Chart != nil && isLocal(part) {
			return l.chartDeclares(part.Path)
		}
		return part.Chart == nil && (l.picks(u.env) && flux.Deploys(u.deployer) || l.surveyed.declares(u))
	})
}

// chartDeclares looks for Applications among a chart's own templates.
func (l *loader) chartDeclares(dir string) bool {
	entries, _ := l.files.ReadDir(filepath.Join(dir, "templates"))
	for _, entry := range entries {
		if text, _ := l.files.ReadFile(filepath.Join(dir, "templates", entry.Name())); mentionsGitOps(text) {
			return true
		}
	}
	return false
}
