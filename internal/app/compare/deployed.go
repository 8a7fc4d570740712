package compare

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Tool is how the user says that the base was deployed. It is empty if they do not.
type Tool string

// Tools lists the choices.
func Tools() []string { return []string{"kubectl", "server-side", "helm3", "helm4", "flux", "argocd"} }

// deploy works out what the base has put into one cluster, and what the change takes away.
func (c *Comparison) deploy(members []int, tool Tool) {
	stays := c.planned(members)
	var all []*cluster.Deployed
	for _, i := range members {
		if p := c.pairs[i]; p.base != nil {
			p.deployed = c.deployUnit(p, tool, stays)
			all = append(all, p.deployed...)
		}
	}
	target := c.Head[members[0]].Checker.Target
	if target.IsReal() {
		return
	}
	target = target.WithEarlier(all)
	for _, i := range members {
		checker := *c.Head[i].Checker
		checker.Target, c.Head[i].Checker = target, &checker
	}
}

// planned reports whether the present revision has an object, or something that makes it.
func (c *Comparison) planned(members []int) func(*object.Object) bool {
	names := func(objects []*object.Object) map[name]bool {
		set := map[name]bool{}
		for _, o := range objects {
			set[nameOf(o)] = true
			for _, product := range expected.Produced(o) {
				set[nameOf(product)] = true
			}
		}
		return set
	}
	type key struct{}
	var own []*object.Object
	var around map[name]bool
	for _, i := range members {
		scope := c.pairs[i].head
		own = append(append(own, scope.Objects...), scope.Neighbours...)
		if len(around) == 0 {
			around = object.Shared(scope.Environment, key{}, names)
		}
	}
	written := names(own)
	return func(o *object.Object) bool { return written[nameOf(o)] || around[nameOf(o)] }
}

func refusedIn(results []check.Result) map[*object.Object]bool {
	refused := map[*object.Object]bool{}
	for _, result := range results {
		for _, f := range result.Findings {
			if f.Object != nil && f.Severity == check.Error && f.Predicts == check.Rejected {
				refused[f.Object.AsWritten()] = true
			}
		}
	}
	return refused
}

func (c *Comparison) deployUnit(p *pair, tool Tool, stays func(*object.Object) bool) (all []*cluster.Deployed) {
	unit, remover := apply.UnitOf(p.base), c.remover(p, tool, stays)
	for _, o := range p.base.Objects {
		if o.Value.GetName() == "" || o.Partial || len(o.Problems) > 0 || c.refused[o] || namedByRevision(o, p.base.Release) {
			continue
		}
		d := &cluster.Deployed{Written: o, Unit: unit, Dropped: len(p.head.Problems) == 0 && !unit.StepOf(o).Hook() && !stays(o)}
		d.Method, d.MethodGuessed = tool.method(unit, o)
		all = append(all, d)
		if remover == nil || unit.StepOf(o).Hook() || remover.Keeps(o) {
			continue
		}
		if d.Dropped {
			d.Remover = remover
		} else if p.vanished && remover.MayKeep == "" {
			d.Uninstaller = remover
		}
		for _, product := range slices.DeleteFunc(expected.Produced(o), stays) {
			ofOperator := *remover
			ofOperator.MayKeep = "The live one stays unless its operator deletes it, so this may show only on a new cluster."
			all = append(all, &cluster.Deployed{Written: product, Unit: unit, Dropped: true, Remover: &ofOperator})
		}
	}
	return all
}

// namedByRevision reports a Job that each upgrade names anew. Every render is of the first revision, so none shows the deployed one.
func namedByRevision(o *object.Object, release *object.Release) bool {
	return o.GVK.Kind == "Job" && release != nil && release.VariesOnUpgrade && (strings.HasSuffix(o.Name(), "-1") || strings.HasSuffix(o.Name(), "-r1"))
}

// remover gives the unit that deletes what the pair has lost, or nil if nothing does.
func (c *Comparison) remover(p *pair, tool Tool, stays func(*object.Object) bool) *apply.Unit {
	unit, was := apply.UnitOf(p.head), apply.UnitOf(p.base)
	switch {
	// What failed to render is not known to be gone.
	case len(p.head.Problems) > 0:
		return nil
	case p.vanished && was.ByController() && (!was.Prunes || stays(p.base.Deployer) || orphans(p.base.Deployer)):
		return nil
	case p.vanished && was.Tool != apply.AnyTool:
		was.Uninstalled = c.uninstalled(p.base)
		if !was.Uninstalled {
			was.MayKeep = "The live one stays until what deployed it is uninstalled."
		}
		return was
	case unit.Tool == apply.AnyTool && tool != "kubectl" && tool != "server-side":
		unit.MayKeep = "The live one stays unless your tool prunes it, so this may show only on a new cluster."
	case !unit.Prunes:
		return nil
	}
	return unit
}

func orphans(deployer *object.Object) bool {
	return bytes.Contains(deployer.JSON, []byte(`"deletionPolicy":"Orphan"`))
}

// uninstalled reports that Flux prunes a vanished unit's deployer, and so all that the unit holds.
// Argo CD does that only with a finalizer, Helm only when told, and nothing does if the whole cluster has left the repository.
func (c *Comparison) uninstalled(scope *object.Scope) bool {
	for range c.Base {
		parent := scope.Order.Parent
		above := apply.UnitOf(parent)
		if scope.Deployer == nil || apply.UnitOf(scope).Tool == apply.ArgoCD || orphans(scope.Deployer) {
			return false
		}
		if above.Tool != apply.Flux || !above.Prunes || above.Keeps(scope.Deployer) {
			return false
		}
		if !slices.ContainsFunc(c.pairs, func(p *pair) bool { return p.base == parent && p.vanished }) {
			return true
		}
		scope = parent
	}
	return false
}

// method prefers what the input says. Helm 4 applies server-side, but not to a release that Helm 3 installed.
func (t Tool) method(unit *apply.Unit, o *object.Object) (_ apply.Method, guessed bool) {
	method := unit.MethodFor(o, nil)
	switch {
	case method.Tool == apply.Helm && method.Merging == apply.ThreeWay && t != "helm3" && !unit.AppliesClientSide() && (unit.ByController() || t.isHelm()):
		method.Merging = apply.ServerSide
		return method, t != "helm4"
	case unit.ByController() || t.isHelm():
		return method, false
	}
	tools := map[Tool]apply.Tool{"kubectl": apply.Kubectl, "server-side": apply.Kubectl, "flux": apply.Flux, "argocd": apply.ArgoCD}
	return apply.UsualMethod(tools[t], t == "server-side"), false
}

// isHelm is true too where no tool was named.
func (t Tool) isHelm() bool { return t == "" || t == "helm3" || t == "helm4" }
