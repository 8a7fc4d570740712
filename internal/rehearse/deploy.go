package rehearse

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rehearse/plan"
	"github.com/kcheck-dev/kcheck/internal/rehearse/stage"
	"github.com/kcheck-dev/kcheck/internal/rules/rehearsal"
	"github.com/kcheck-dev/kcheck/registry"
)

// deploy is the workloads of all units.
type deploy struct {
	*Rehearser
	members []*member
}

// member is one workload of a deploy.
type member struct {
	*pull.Pod
	deploy *deploy
	unit   *Unit
	facts  *check.Facts
	// failing means that it has an error already.
	failing bool
}

func newDeploy(ctx context.Context, r *Rehearser, units []Unit) *deploy {
	d := &deploy{Rehearser: r}
	for i := range units {
		unit := &units[i]
		failing := map[*object.Object]bool{}
		for _, f := range *unit.Findings {
			failing[f.Object] = failing[f.Object] || f.Severity == check.Error
		}
		facts := unit.Checker.Facts(ctx, unit.Scope)
		for _, pod := range pull.Of(facts) {
			d.members = append(d.members, &member{Pod: pod, deploy: d, unit: unit, facts: facts, failing: failing[pod.Workload.Object.AsWritten()]})
		}
	}
	return d
}

// written is the manifest. The workload itself is the object as the cluster will hold it.
func (m *member) written() *object.Object { return m.Workload.Object.AsWritten() }

// beside lists the workloads that go to the same cluster, those of its own unit first.
func (m *member) beside() []*member {
	var own, others []*member
	for _, other := range m.deploy.members {
		switch environment := m.unit.Scope.Environment; {
		case other.unit == m.unit:
			own = append(own, other)
		case environment != nil && other.unit.Scope.Environment == environment:
			others = append(others, other)
		}
	}
	return append(own, others...)
}

// behind finds a workload that a Service selects, or gives nil.
func (m *member) behind(service *corev1.Service) *member {
	if len(service.Spec.Selector) == 0 || service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	selector := labels.ValidatedSetSelector(service.Spec.Selector)
	selected := slices.DeleteFunc(m.beside(), func(other *member) bool {
		w := other.Workload
		return w.Namespace() != service.Namespace || plan.JobOf(w) != nil || !selector.Matches(labels.Set(plan.LabelsOf(w)))
	})
	// A loose selector may take in its own clients.
	if i := slices.IndexFunc(selected, func(other *member) bool { return declaresPortOf(other.Workload, service) }); i >= 0 {
		return selected[i]
	}
	if len(selected) == 1 {
		return selected[0]
	}
	return nil
}

func declaresPortOf(w *workload.Workload, service *corev1.Service) bool {
	return slices.ContainsFunc(w.Containers, func(c workload.Container) bool {
		return slices.ContainsFunc(c.Ports, func(declared corev1.ContainerPort) bool {
			return slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
				return int32(plan.TargetOf(&port, c.Ports)) == declared.ContainerPort
			})
		})
	})
}

// source is an image, and the login with which the engine can pull it.
type source struct {
	plan.Image
	// login is nil if the engine has it already.
	login *registry.Credential
	field object.Path
}

// sources are by the name of the container.
type sources map[string]source

func notRehearsed(w *workload.Workload, field object.Path, why *cluster.Unknown) check.Finding {
	return check.Finding{
		Rule: rehearsal.NotRehearsed.Name, Predicts: check.CrashLoopBackOff, Object: w.Object, Field: field,
		Message: w.Object.Ref().String() + " was not rehearsed", Help: why.Remedy, Unknown: why,
	}
}

// images decides what the engine will run for each container, or why the pod cannot be run. It pulls nothing.
func (m *member) images(ctx context.Context) (sources, *check.Finding) {
	w := m.Workload
	refuse := func(field object.Path, cause, remedy string) (sources, *check.Finding) {
		return nil, new(notRehearsed(w, field, &cluster.Unknown{Cause: cause, Remedy: remedy}))
	}
	if w.ImagesOnly || mutation.May(m.facts.Cluster, w, mutation.ChangeProcess) != "" {
		return refuse("", "only its operator knows the whole pod", "")
	}
	if w.Object.Partial || w.Object.Withheld != object.NothingWithheld || len(w.Pod.Spec.Containers) == 0 {
		return refuse("", "part of the pod is not known yet", "check the rendered manifests")
	}
	if obstacle := plan.ObstacleOf(w); obstacle != nil {
		return refuse(obstacle.Field, "a rehearsal is sealed, and the pod needs "+obstacle.Need, "")
	}
	found := sources{}
	for _, p := range m.Pulls {
		if c := p.Image.Container; c == nil || c.Role == workload.Ephemeral {
			continue
		}
		image, why := m.source(ctx, p)
		if why != nil {
			return refuse(p.Image.Path, why.Cause, why.Remedy)
		}
		image.field = p.Image.Path
		found[p.Image.ContainerName()] = image
	}
	return found, nil
}

func (m *member) source(ctx context.Context, p *pull.Pull) (source, *cluster.Unknown) {
	e := m.deploy.engine
	here := registry.Node{OS: "linux", Architecture: e.Architecture}
	foreign := &cluster.Unknown{
		Cause:  fmt.Sprintf("the container engine runs linux/%s, and the image or its nodes do not", e.Architecture),
		Remedy: "rehearse on a machine like the nodes",
	}
	if !p.Runs() {
		held := e.Image(ctx, p.Image.Name)
		switch {
		case held == nil && p.Placeholder == nil && m.facts.Registry == nil:
			return source{}, &cluster.Unknown{Cause: "the container engine lacks the image, and --offline pulls none", Remedy: "pull the image first"}
		case held == nil:
			return source{}, &cluster.Unknown{Cause: "the container engine lacks the image, and no registry gave it", Remedy: "build or pull the image first"}
		case held.Platform.OS != here.OS || held.Platform.Architecture != here.Architecture || !m.mayLandOn(here):
			return source{}, foreign
		}
		return source{Image: plan.Image{Name: held.ID, Config: held.Config}}, nil
	}
	if !m.mayLandOn(here) || p.Resolved.Artifact != "" {
		return source{}, foreign
	}
	variant, err := m.facts.Registry.Select(ctx, p.Resolved, here)
	if err != nil || variant.Platform.OS != here.OS || variant.Platform.Architecture != here.Architecture {
		return source{}, foreign
	}
	image := plan.Image{Name: fmt.Sprintf("%s@%s", p.Ref.Name(), variant.Digest), Config: variant.Config}
	if m.facts.Files != nil {
		image.Files = m.facts.Files.Open(variant)
	}
	return source{Image: image, login: &p.Resolved.Credential}, nil
}

// mayLandOn reports that nothing known keeps the pod from nodes of a platform.
func (m *member) mayLandOn(platform registry.Node) bool {
	known := slices.DeleteFunc(slices.Clone(m.Placement.Platforms), func(node registry.Node) bool { return node.Architecture == "" })
	if len(known) == 0 {
		known = m.facts.Settings.Platforms
	}
	same := func(node registry.Node) bool {
		return node.OS == platform.OS && node.Architecture == platform.Architecture
	}
	return m.Permits(platform) && (len(known) == 0 || slices.ContainsFunc(known, same))
}

// fetch has the engine pull what it lacks.
func (m *member) fetch(ctx context.Context, images sources) *check.Finding {
	for _, c := range m.Workload.Containers {
		image := images[c.Name]
		if image.login == nil {
			continue
		}
		if err := m.deploy.pulls.Get(image.Name, func() error { return m.deploy.engine.Pull(ctx, image.Name, *image.login) }); err != nil {
			why := &cluster.Unknown{
				Cause: "the container engine cannot pull the image: " + err.Error(), Remedy: "the engine has its own proxy, mirrors and CAs",
			}
			return new(notRehearsed(m.Workload, image.field, why))
		}
	}
	return nil
}

// plan plans the workload, or an edited copy of it.
func (m *member) plan(w *workload.Workload, images sources, setting plan.Setting) *plan.Pod {
	setting.Facts, setting.Images = m.facts, map[string]plan.Image{}
	for name, image := range images {
		setting.Images[name] = image.Image
	}
	return plan.Build(w, setting)
}

// fingerprint leaves out what differs from run to run.
func (m *member) fingerprint(images sources) string {
	return m.plan(m.Workload, images, plan.Setting{Addresses: &plan.Addresses{}, Address: stage.SubjectAddress}).Fingerprint()
}
