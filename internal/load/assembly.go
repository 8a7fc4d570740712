package load

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// assembly is the scopes of one environment.
type assembly struct {
	env *environment
	// all are applied, and wanted are checked too.
	all, wanted []*object.Scope
	variants    map[*object.Scope]bool
	implied     []*object.Object
	gaps        []object.Gap
}

func (l *loader) assemble(env *environment, units []*unit) *assembly {
	a := &assembly{env: env}
	plain := slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return u.kind != plainFile || !u.hasContent() })
	passedOver := l.addPlain(a, plain, units)
	rendered := slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return u.kind == plainFile })
	slices.SortStableFunc(rendered, func(a, b *unit) int { return strings.Compare(a.name, b.name) })
	bare := slices.Clone(a.all)
	for _, u := range rendered {
		if u.scope = l.scopeOf(u); u.kind != deployedUnit {
			bare = append(bare, u.scope)
		}
		if _, checked := u.counted(); !checked && u.kind == deployedUnit {
			a.gaps = append(a.gaps, object.Gap{Name: u.recipe.Ref.String(), Namespace: u.recipe.Namespace})
		}
		if a.all, a.implied = append(a.all, u.scope), append(a.implied, u.implied...); u.wanted && u.hasContent() {
			a.wanted = append(a.wanted, u.scope)
		}
	}
	a.variants = rivals(bare)
	for _, scope := range append(passedOver, sameOrigin(rendered)...) {
		a.variants[scope] = true
	}
	return a
}

// addPlain groups the plain files. It gives the scopes of those that lie in a deployer's folder, and that it does not apply.
func (l *loader) addPlain(a *assembly, plain, units []*unit) (passedOver []*object.Scope) {
	type key struct {
		group      string
		passedOver bool
	}
	deployed := map[string]bool{}
	for _, u := range units {
		if u.kind == deployedUnit && u.deployer != nil && slices.ContainsFunc(u.recipe.Parts, isLocal) {
			deployed[u.path] = true
		}
	}
	var order []key
	groups := map[key][]*unit{}
	for _, u := range plain {
		k := key{group: u.group}
		for dir := filepath.Dir(u.path); len(deployed) > 0 && dir != filepath.Dir(dir) && !k.passedOver; dir = filepath.Dir(dir) {
			k.passedOver = deployed[dir] && !slices.ContainsFunc(u.Objects, isDeployer)
		}
		if groups[k] == nil {
			order = append(order, k)
		}
		u.neighbour, groups[k] = u.neighbour || !u.wanted, append(groups[k], u)
	}
	for _, k := range order {
		scopes := separate(groups[k], l.name)
		for _, scope := range scopes {
			scope.Name, scope.ID = a.env.name, strings.TrimSpace(scope.ID+" "+k.group)
			if k.passedOver {
				scope.ID += " not applied"
			}
		}
		a.all, a.wanted = append(a.all, scopes...), append(a.wanted, scopes...)
		// Files that are not checked still count as applied, where they are known to be.
		for _, u := range groups[k] {
			if u.scope == nil && u.tried && (a.env.folder != "" || !a.env.guessed || slices.ContainsFunc(u.Objects, isDeployer)) {
				u.scope = &object.Scope{Path: u.name, Objects: u.Objects}
				a.all, scopes = append(a.all, u.scope), append(scopes, u.scope)
			}
		}
		if k.passedOver {
			passedOver = append(passedOver, scopes...)
		}
	}
	return passedOver
}

func (l *loader) scopeOf(u *unit) *object.Scope {
	scope := &object.Scope{
		ID: l.id(u), Name: u.name, Path: l.name(u.path), Origins: u.origins, Objects: u.Objects, Problems: u.Problems,
		Deployer: u.deployer, Release: u.release, Doubt: u.doubt,
	}
	if u.env.name != "" {
		scope.Name = u.env.name + ": " + u.name
	}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(u.inputs, u.sources)))) {
		scope.Files = append(scope.Files, l.name(file))
	}
	return scope
}

// sameOrigin finds the seeds that are variants of one thing: overlays of one base, and one chart with several values.
func sameOrigin(units []*unit) (variants []*object.Scope) {
	users := map[string][]*unit{}
	for _, u := range units {
		switch {
		case u.kind == chartUnit:
			users[u.path] = append(users[u.path], u)
		case u.kind == rootUnit && slices.ContainsFunc(u.Objects, runsPods):
			for _, k := range slices.DeleteFunc(u.root.Closure(), func(k *kustomize.Kustomization) bool { return k.Component }) {
				users[k.Dir] = append(users[k.Dir], u)
			}
		}
	}
	for _, all := range users {
		for _, u := range all {
			if len(all) > 1 {
				variants = append(variants, u.scope)
			}
		}
	}
	return variants
}

// share gives the wanted scopes, which now see each other. A forked environment also sees what is common to all.
func (a *assembly) share(common *assembly) []*object.Scope {
	scopes, variants := a.all, a.variants
	if a.env.forked && common != nil {
		scopes, variants = slices.Concat(common.all, a.all), maps.Clone(a.variants)
		maps.Copy(variants, common.variants)
	}
	applyCustomScopes(scopes, a.all)
	if len(scopes) < 2 && len(a.implied) == 0 && a.env.name == "" {
		return a.wanted
	}
	environment := &object.Environment{Name: a.env.name, Gaps: a.gaps}
	share(environment, scopes, variants, a.implied, a.env.guessed)
	for _, scope := range a.all {
		scope.Environment = environment
	}
	return a.wanted
}

// applyCustomScopes clears the namespace of the custom resources whose definition is at hand, and says that they have none.
func applyCustomScopes(defining, using []*object.Scope) {
	clusterWide := map[schema.GroupKind]bool{}
	for _, scope := range defining {
		for _, o := range slices.Concat(scope.Objects, scope.Neighbours) {
			if crd, ok := o.Value.(*unstructured.Unstructured); ok && o.GVK.Kind == "CustomResourceDefinition" {
				text := func(path ...string) string {
					value, _, _ := unstructured.NestedString(crd.Object, path...)
					return value
				}
				clusterWide[schema.GroupKind{Group: text("spec", "group"), Kind: text("spec", "names", "kind")}] = text("spec", "scope") == "Cluster"
			}
		}
	}
	for _, scope := range using {
		for _, o := range scope.Objects {
			// An object from the memory has none any more, and others may be reading it.
			if len(clusterWide) > 0 && clusterWide[o.GVK.GroupKind()] && o.Namespace() != "" {
				o.Value.SetNamespace("")
			}
		}
	}
}

// order tells each deployed unit's scope what comes before it.
func order(units []*unit) {
	type key struct {
		env *environment
		ref object.Ref
	}
	declaredIn := func(u *unit) *environment { return cmp.Or(u.parent, u).env }
	units = slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return u.kind != deployedUnit })
	byRef, waves := map[key]*object.Scope{}, map[*unit]map[int][]*object.Scope{}
	for _, u := range units {
		byRef[key{declaredIn(u), u.recipe.Ref}] = u.scope
		if u.parent != nil && u.parent.kind == deployedUnit && u.recipe.Ref.Kind == "Application" {
			if waves[u.parent] == nil {
				waves[u.parent] = map[int][]*object.Scope{}
			}
			waves[u.parent][u.recipe.Wave] = append(waves[u.parent][u.recipe.Wave], u.scope)
		}
	}
	for _, u := range units {
		own := &u.scope.Order
		if own.Waits = u.recipe.Waits; u.parent != nil && u.parent.kind == deployedUnit {
			own.Parent = u.parent.scope
			own.Parent.Order.Children = append(own.Parent.Order.Children, u.scope)
		}
		for _, ref := range u.recipe.After {
			if earlier := byRef[key{declaredIn(u), ref}]; earlier != nil {
				own.After = append(own.After, earlier)
			}
		}
	}
	for _, byWave := range waves {
		numbers := slices.Sorted(maps.Keys(byWave))
		for i, number := range numbers[1:] {
			for _, scope := range byWave[number] {
				scope.Order.After = byWave[numbers[i]]
			}
		}
	}
}
