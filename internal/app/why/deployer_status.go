package why

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/lastwords"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// deployer is a HelmRelease or Kustomization of Flux, or an Application of Argo CD.
type deployer struct {
	*object.Object
	ref object.Ref
	// target is the namespace of what names none, and release the name of a Helm release.
	target, release string
	// remote means that it deploys to another cluster.
	remote bool
	// inventory is what its status lists. That may lag behind a deploy which has failed.
	inventory []object.Ref
	state     deployerState
	// report is the tool's own account of that state.
	report check.Evidence
}

type deployerState int

const (
	settled deployerState = iota
	working
	broken
	suspended
)

// deployerFields are those of all three kinds.
type deployerFields struct {
	Spec struct {
		TargetNamespace, ReleaseName string
		Suspend                      bool
		KubeConfig                   *struct{}
		Destination                  struct{ Namespace, Server, Name string }
	}
	Status struct {
		ObservedGeneration int64
		Conditions         []metav1.Condition
		History            []struct{ Name string }
		Inventory          struct{ Entries []struct{ ID string } }
		Resources          []object.Ref
		OperationState     struct {
			Phase, Message string
			FinishedAt     metav1.Time
			SyncResult     struct{ Resources []object.Ref }
		}
	}
}

func readDeployer(o *object.Object) *deployer {
	var fields deployerFields
	encoded, _ := json.Marshal(o.Value)
	_ = json.Unmarshal(encoded, &fields) // A field of another type stays empty.
	d := &deployer{Object: o, ref: o.Ref()}
	if o.GVK.Kind == kindApplication {
		d.readArgo(&fields)
	} else {
		d.readFlux(&fields)
	}
	d.report.Message = lastwords.NewMask(&corev1.Pod{}, nil).Hide(d.report.Message)
	return d
}

func (d *deployer) readFlux(fields *deployerFields) {
	spec, status := &fields.Spec, &fields.Status
	d.target, d.remote = cmp.Or(spec.TargetNamespace, d.ref.Namespace), spec.KubeConfig != nil
	if d.ref.Kind == kindHelmRelease {
		d.release = cmp.Or(spec.ReleaseName, strings.TrimPrefix(spec.TargetNamespace+"-"+d.ref.Name, "-"))
	}
	if len(status.History) > 0 {
		d.release = status.History[0].Name
	}
	for _, entry := range status.Inventory.Entries {
		if parts := strings.Split(entry.ID, "_"); len(parts) == 4 {
			d.inventory = append(d.inventory, object.Ref{Namespace: parts[0], Name: parts[1], Kind: parts[3]})
		}
	}
	ready := cmp.Or(meta.FindStatusCondition(status.Conditions, "Ready"), &metav1.Condition{})
	outdated := cmp.Or(ready.ObservedGeneration, status.ObservedGeneration) < d.Value.GetGeneration()
	switch {
	case spec.Suspend:
		d.state = suspended
		return
	case ready.Status == metav1.ConditionFalse && !outdated && ready.Reason != "DependencyNotReady":
		d.state = broken
	case ready.Status != metav1.ConditionTrue || outdated:
		d.state = working
	}
	if !outdated {
		d.report = fact(d.Value, ready.LastTransitionTime.Time, ready.Reason, ready.Message)
	}
}

func (d *deployer) readArgo(fields *deployerFields) {
	destination, operation := &fields.Spec.Destination, &fields.Status.OperationState
	d.target, d.inventory = destination.Namespace, slices.Concat(fields.Status.Resources, operation.SyncResult.Resources)
	d.remote = destination.Name != "in-cluster" && !strings.HasPrefix(destination.Server, "https://kubernetes.default.svc")
	d.report = fact(d.Value, operation.FinishedAt.Time, operation.Phase, operation.Message)
	switch operation.Phase {
	case "Failed", "Error":
		d.state = broken
	case "Running", "Terminating":
		d.state = working
	}
	for _, condition := range fields.Status.Conditions {
		if strings.HasSuffix(condition.Type, "Error") {
			d.state, d.report = broken, fact(d.Value, condition.LastTransitionTime.Time, condition.Type, condition.Message)
		}
	}
}

func (d *deployer) gist() string {
	const longest = 200
	return suggest.Shortened(gist(d.report.Message), longest)
}

func (d *deployer) namespaces() []string {
	names := []string{d.target}
	for _, ref := range d.inventory {
		names = append(names, ref.Namespace)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// fluxLabels are the prefixes of the labels that Flux puts on all that it deploys.
var fluxLabels = map[string]string{kindHelmRelease: "helm.toolkit.fluxcd.io/", kindKustomization: "kustomize.toolkit.fluxcd.io/"}

func (d *deployer) deploys(ref object.Ref, workload object.Value) bool {
	labels, prefix := workload.GetLabels(), fluxLabels[d.ref.Kind]
	switch {
	case d.remote:
		return false
	case slices.Contains(d.inventory, ref):
		return true
	case prefix != "" && labels[prefix+"name"] == d.ref.Name && labels[prefix+"namespace"] == d.ref.Namespace:
		return true
	}
	return d.release != "" && ref.Namespace == d.target && helmReleaseOf(workload) == d.release
}

func helmReleaseOf(workload object.Value) string {
	notes := workload.GetAnnotations()
	// Helm leaves no mark on a hook, so only the chart's own label tells.
	if notes["helm.sh/hook"] != "" {
		return workload.GetLabels()["app.kubernetes.io/instance"]
	}
	return notes["meta.helm.sh/release-name"]
}

// namesDeployer reports whether a workload bears the mark of a deployer, or of a release that Helm alone has installed.
func namesDeployer(workload object.Value, kind, name string) bool {
	labels := workload.GetLabels()
	if kind != kindApplication {
		return labels[fluxLabels[kind]+"name"] == name || kind == kindHelmRelease && helmReleaseOf(workload) == name
	}
	application, _, _ := strings.Cut(workload.GetAnnotations()["argocd.argoproj.io/tracking-id"], ":")
	application = cmp.Or(application, labels["argocd.argoproj.io/instance"], labels["app.kubernetes.io/instance"])
	// That of an Application outside Argo CD's own namespace is NAMESPACE_NAME.
	return application == name || strings.HasSuffix(application, "_"+name)
}
