package compare

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Effects lists what deploying the change does: the images that change, the workloads that restart, and what is deleted.
func (c *Comparison) Effects(base, head []check.Result) (effects []report.Effect) {
	for _, members := range c.worlds {
		was := map[name]*workload.Workload{}
		for _, i := range members {
			if p := c.pairs[i]; p.base != nil {
				for _, w := range base[p.baseIndex].Workloads {
					was[nameOf(w.Object)] = w
				}
			}
		}
		for _, i := range members {
			effects = append(effects, c.pairs[i].effects(was, head[i].Workloads)...)
		}
	}
	slices.SortStableFunc(effects, func(a, b report.Effect) int { return cmp.Compare(a.Environment, b.Environment) })
	return effects
}

func (p *pair) effects(was map[name]*workload.Workload, workloads []*workload.Workload) (effects []report.Effect) {
	here := report.Effect{Environment: KeyOf(p.head).Environment, Unit: p.head.Name}
	for _, w := range workloads {
		effect, old := here, was[nameOf(w.Object)]
		effect.Object, effect.Images = w.Object.Ref(), changedImages(old, w)
		switch {
		case old == nil:
			effect.Action = report.Creates
		case restarts(old, w):
			effect.Action = report.Restarts
		case len(effect.Images) > 0:
			effect.Action = report.Updates
		default:
			continue
		}
		effects = append(effects, effect)
	}
	// A generator's new name for the same ConfigMap or Secret deletes nothing that a reviewer would miss.
	generated := map[name]bool{}
	for _, o := range p.head.Objects {
		generated[stemOf(o)] = stemOf(o) != nameOf(o)
	}
	for _, d := range p.deployed {
		if d.Remover == nil || d.Written.Producer != nil || generated[stemOf(d.Written)] {
			continue
		}
		effect := here
		if effect.Object, effect.Action = d.Written.Ref(), report.Deletes; d.Remover.MayKeep != "" {
			effect.Action = report.Drops
		}
		effects = append(effects, effect)
	}
	return effects
}

func stemOf(o *object.Object) name {
	stem := nameOf(o)
	stem.Name = generatedSuffix().ReplaceAllString(stem.Name, "")
	return stem
}

func changedImages(old, w *workload.Workload) (changes []report.ImageChange) {
	var had []workload.Image
	if old != nil {
		had = old.Images
	}
	for _, image := range w.Images {
		change := report.ImageChange{Container: image.ContainerName(), To: image.Name}
		i := slices.IndexFunc(had, func(other workload.Image) bool {
			return other.ContainerName() == change.Container && (change.Container != "" || other.Path == image.Path)
		})
		if i >= 0 {
			change.From = had[i].Name
		}
		if change.From != change.To {
			changes = append(changes, change)
		}
	}
	return changes
}

// restarts reports a new template of a controller that then replaces its pods.
func restarts(old, w *workload.Workload) bool {
	before, after := workload.TemplateOf(old.Object.AsWritten()), workload.TemplateOf(w.Object.AsWritten())
	return w.Object.GVK.Group == "apps" && w.Object.GVK.Kind != "ReplicaSet" && !equality.Semantic.DeepEqual(before, after)
}
