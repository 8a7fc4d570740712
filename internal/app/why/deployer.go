package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const (
	kindHelmRelease   = "HelmRelease"
	kindKustomization = "Kustomization"
	kindApplication   = "Application"
)

// deployerVersions are the API versions of the objects that deploy others, the newest first.
var deployerVersions = map[string][]string{
	kindHelmRelease:   {"helm.toolkit.fluxcd.io/v2", "helm.toolkit.fluxcd.io/v2beta2", "helm.toolkit.fluxcd.io/v2beta1"},
	kindKustomization: {"kustomize.toolkit.fluxcd.io/v1", "kustomize.toolkit.fluxcd.io/v1beta2"},
	kindApplication:   {"argoproj.io/v1alpha1"},
}

// findDeployers reads the Flux or Argo CD object that the query names, and those that it deploys in turn.
// The exam then looks in the namespaces to which they deploy.
func (e *exam) findDeployers() error {
	const mostNamespaces = 8
	named, err := e.namedDeployers()
	if len(named) == 0 {
		return err
	}
	namespaces := map[string]bool{}
	e.deployers = named
	for i := 0; i < len(e.deployers); i++ {
		d := e.deployers[i]
		if d.remote {
			e.gap("the pods of "+d.ref.String(), check.Unhealthy, &cluster.Unknown{
				Cause: d.ref.String() + " deploys to another cluster", Remedy: "run the same command with that cluster's --context",
			})
			continue
		}
		for _, namespace := range d.namespaces() {
			namespaces[namespace] = true
		}
		for _, ref := range d.inventory {
			e.addDeployer(ref)
		}
	}
	e.namespaces = slices.Sorted(maps.Keys(namespaces))
	if len(e.namespaces) > mostNamespaces {
		e.namespaces = []string{""}
	}
	return nil
}

// namedDeployers is empty if the cluster has no such object, or does not show it.
func (e *exam) namedDeployers() ([]*deployer, error) {
	q := e.query
	kind, served := e.servedKind(q.Kind, deployerVersions[q.Kind])
	if !served {
		return nil, nil
	}
	if q.Namespace != "" {
		found, unknown := e.view.Get(kind, q.Namespace, q.Name)
		if found != nil {
			return []*deployer{readDeployer(found)}, nil
		}
		if unknown != nil {
			e.gap("the state of the "+q.Kind, check.RolloutStuck, unknown)
			return nil, nil
		}
	}
	// They are often kept in a namespace of their own, such as argocd.
	listing := cluster.ListKind[*unstructured.Unstructured](e.view, kind, "")
	if listing.Unknown != nil {
		e.gap("the state of the "+q.Kind, check.RolloutStuck, listing.Unknown)
	}
	var named []*deployer
	var elsewhere error
	for _, item := range listing.Items {
		d := readDeployer(object.Of(item))
		switch {
		case d.ref.Name != q.Name:
			e.otherDeployers = append(e.otherDeployers, source(d.ref))
		case q.Namespace == "" || !d.remote && slices.Contains(d.namespaces(), q.Namespace):
			named = append(named, d)
		default:
			elsewhere = fmt.Errorf("there is no %s in the namespace %s: add -n %s for the one there", source(d.ref), q.Namespace, d.ref.Namespace)
		}
	}
	return named, elsewhere
}

// addDeployer follows an entry of an inventory, if that is a deployer too.
func (e *exam) addDeployer(ref object.Ref) {
	kind, served := e.servedKind(ref.Kind, deployerVersions[ref.Kind])
	if !served || slices.ContainsFunc(e.deployers, func(d *deployer) bool { return d.ref == ref }) {
		return
	}
	found, unknown := e.view.Get(kind, ref.Namespace, ref.Name)
	if found != nil {
		e.deployers = append(e.deployers, readDeployer(found))
	} else if unknown != nil {
		e.gap("the pods of "+ref.String(), check.Unhealthy, unknown)
	}
}

func (e *exam) servedKind(name string, versions []string) (object.Kind, bool) {
	for _, version := range versions {
		kinds, _ := e.view.Served(schema.FromAPIVersionAndKind(version, name).GroupVersion())
		if i := slices.IndexFunc(kinds, func(kind object.Kind) bool { return kind.Kind == name }); i >= 0 {
			return kinds[i], true
		}
	}
	return object.Kind{}, false
}

// chooseDeployed takes the workloads of the deployers. With none at hand, it goes by the marks that the tool leaves.
func (e *exam) chooseDeployed() error {
	q := e.query
	for _, s := range e.all {
		marked := e.withMarks(s)
		deployed := slices.ContainsFunc(e.deployers, func(d *deployer) bool { return d.deploys(s.Ref(), marked) })
		if deployed || len(e.deployers) == 0 && (namesDeployer(marked, q.Kind, q.Name) || q.names(s.GVK.Kind, s.Name())) {
			e.subjects = append(e.subjects, s)
		}
	}
	if len(e.subjects)+len(e.deployers) == 0 {
		return e.notFound(e.otherDeployers)
	}
	return nil
}

// withMarks reads an operator's resource, of which a subject holds only the name.
func (e *exam) withMarks(s *subject) object.Value {
	if _, custom := s.Value.(*unstructured.Unstructured); !custom {
		return s.Value
	}
	kind, served := e.servedKind(s.GVK.Kind, []string{s.GVK.GroupVersion().String()})
	if !served {
		return s.Value
	}
	found, unknown := e.view.Get(kind, s.Namespace(), s.Name())
	if unknown != nil && !slices.ContainsFunc(e.deployers, func(d *deployer) bool { return len(d.inventory) > 0 }) {
		e.gap("the pods of operators' resources", check.Unhealthy, unknown)
	}
	return cmp.Or(found, s.Object).Value
}

// deployerSymptoms report what the tool itself says, unless a failing pod tells more.
func (e *exam) deployerSymptoms(others []*symptom) []*symptom {
	if slices.ContainsFunc(others, func(sym *symptom) bool { return sym.severity == check.Error }) {
		return nil
	}
	var found []*symptom
	for _, d := range e.deployers {
		if d.state == settled || d.state == working && !e.Overdue {
			continue
		}
		sym := &symptom{
			stage: stageCreate, status: check.RolloutStuck, cause: deployerFails, severity: check.Error, object: d.Object,
			help: "no failing pod explains this: run kcheck on the repository that it deploys",
		}
		switch d.state {
		case suspended:
			sym.severity, sym.message, sym.help = check.Warning, "it is suspended, so Flux deploys no change", "resume it with flux resume"
		case working:
			sym.message = "it has not finished deploying"
		default:
			sym.message = "it cannot deploy"
		}
		if d.report.Message != "" {
			sym.message, sym.evidence = sym.message+": "+d.gist(), []check.Evidence{d.report}
		}
		found = append(found, sym)
	}
	return found
}
