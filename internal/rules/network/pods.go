package network

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/labelindex"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// pod is an end of a connection: a workload of the deploy, or a running pod.
type pod struct {
	object.Ref
	labels      labels.Set
	annotations map[string]string
	spec        *corev1.PodSpec
	// written is false for a running pod, whose ports may not be known.
	written bool
	// open means that an operator or an injector may add to it.
	open bool
}

// deploy indexes the pods that a scope makes.
type deploy struct {
	view       *cluster.View
	namespaces map[string]*namespace
	pods       map[*workload.Workload]*pod
	backends   memo.Map[*corev1.Service, []*pod]
	running    memo.Map[string, running]
	// around indexes the pods of the environment's units by namespace.
	around func() map[string]*labelindex.Items[*pod]
}

type namespace struct {
	all      []*pod
	byLabels labelindex.Items[*pod]
	// operated are the custom resources, whose operators may make pods.
	operated []*object.Object
}

type running struct {
	byLabels *labelindex.Items[*pod]
	unknown  *cluster.Unknown
}

var deploys = check.NewAnalysis(func(facts *check.Facts) *deploy {
	d := &deploy{view: facts.Cluster, namespaces: map[string]*namespace{}, pods: make(map[*workload.Workload]*pod, len(facts.Workloads))}
	d.around = func() map[string]*labelindex.Items[*pod] { return podsAround(facts) }
	add := func(w *workload.Workload) {
		if w == nil || w.ImagesOnly {
			return
		}
		p, n := podOf(w), d.in(w.Namespace())
		n.all, d.pods[w] = append(n.all, p), p
		n.byLabels.Add(p.labels, p)
	}
	for _, w := range facts.Workloads {
		add(w)
	}
	for _, o := range facts.Scope.Neighbours {
		add(workload.Build(facts.Cluster, o, facts.Settings.Shapes))
	}
	for _, objects := range [][]*object.Object{facts.Scope.Objects, facts.Scope.Neighbours} {
		for _, o := range objects {
			if _, custom := o.Value.(*unstructured.Unstructured); custom && !makesNoPods(o.GVK.Kind) {
				d.in(o.Namespace()).operated = append(d.in(o.Namespace()).operated, o)
			}
		}
	}
	return d
})

func podOf(w *workload.Workload) *pod {
	return &pod{
		Ref: w.Object.Ref(), labels: scheduler.PodLabels(w), annotations: w.Pod.Annotations, spec: &w.Pod.Spec,
		written: true, open: w.Custom || w.Object.Partial,
	}
}

func podsAround(facts *check.Facts) map[string]*labelindex.Items[*pod] {
	type key struct{ target *cluster.Target }
	return object.Shared(facts.Scope.Environment, key{facts.Cluster.Target}, func([]*object.Object) map[string]*labelindex.Items[*pod] {
		byNamespace := map[string]*labelindex.Items[*pod]{}
		for _, w := range facts.WorkloadsAround() {
			if w.ImagesOnly {
				continue
			}
			if byNamespace[w.Namespace()] == nil {
				byNamespace[w.Namespace()] = &labelindex.Items[*pod]{}
			}
			p := podOf(w)
			byNamespace[w.Namespace()].Add(p.labels, p)
		}
		return byNamespace
	})
}

// makesNoPods lists common companions of a plain Deployment, which often share its name.
func makesNoPods(kind string) bool {
	return slices.Contains([]string{
		"ServiceMonitor", "PodMonitor", "PrometheusRule", "Certificate", "Issuer", "ExternalSecret", "SealedSecret", "HTTPRoute",
		"GRPCRoute", "IngressRoute", "Route", "VirtualService", "DestinationRule", "ScaledObject", "VerticalPodAutoscaler",
	}, kind)
}

// in is for building the index only, as it adds the namespace.
func (d *deploy) in(name string) *namespace {
	if d.namespaces[name] == nil {
		d.namespaces[name] = &namespace{}
	}
	return d.namespaces[name]
}

// selected lists the deploy's pods that a Service sends traffic to.
func (d *deploy) selected(service *corev1.Service) []*pod {
	if !selects(service) {
		return nil
	}
	return d.backends.Get(service, func() (pods []*pod) {
		if n := d.namespaces[service.Namespace]; n != nil {
			pods = slices.Collect(n.byLabels.Matching(selectorOf(service)))
		}
		if len(pods) > 0 {
			return pods
		}
		if others := d.around()[service.Namespace]; others != nil {
			return slices.Collect(others.Matching(selectorOf(service)))
		}
		return nil
	})
}

// selectedNow lists the running pods that a Service sends traffic to.
func (d *deploy) selectedNow(service *corev1.Service) ([]*pod, *cluster.Unknown) {
	now := d.running.Get(service.Namespace, func() running {
		listing, index := cluster.List[*corev1.Pod](d.view.Unapplied(), service.Namespace), &labelindex.Items[*pod]{}
		for _, live := range listing.Items {
			index.Add(live.Labels, &pod{Ref: object.Ref{Kind: "Pod", Namespace: live.Namespace, Name: live.Name}, labels: live.Labels, spec: &live.Spec})
		}
		return running{index, listing.Unknown}
	})
	return slices.Collect(now.byLabels.Matching(selectorOf(service))), now.unknown
}

// behind prefers the deploy's pods, which replace the running ones.
func (d *deploy) behind(service *corev1.Service) []*pod {
	pods := d.selected(service)
	if len(pods) == 0 && selects(service) {
		pods, _ = d.selectedNow(service)
	}
	return pods
}

func selects(service *corev1.Service) bool {
	return len(service.Spec.Selector) > 0 && service.Spec.Type != corev1.ServiceTypeExternalName
}

// selectorOf leaves out the labels that single out one of a workload's pods.
func selectorOf(service *corev1.Service) labels.Selector {
	set := labels.Set(service.Spec.Selector)
	for key := range service.Spec.Selector {
		if scheduler.PerPodLabel(key) {
			set = maps.Clone(set)
			delete(set, key)
		}
	}
	return labels.SelectorFromValidatedSet(set)
}

func protocolOf(protocol corev1.Protocol) corev1.Protocol {
	return cmp.Or(protocol, corev1.ProtocolTCP)
}

// ports lists what the pod's containers and sidecars declare.
func (p *pod) ports() []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for _, containers := range [][]corev1.Container{p.spec.Containers, p.spec.InitContainers} {
		for i := range containers {
			ports = append(ports, containers[i].Ports...)
		}
	}
	return ports
}

// portNamed gives 0 if the pod declares no such port.
func (p *pod) portNamed(name string, protocol corev1.Protocol) int32 {
	for _, port := range p.ports() {
		if port.Name == name && protocolOf(port.Protocol) == protocol {
			return port.ContainerPort
		}
	}
	return 0
}

// endpoint is a port of a pod. Its number is 0 if that is not known.
type endpoint struct {
	*pod
	number   int32
	protocol corev1.Protocol
}

func (p *pod) target(port corev1.ServicePort) endpoint {
	at := endpoint{p, cmp.Or(port.TargetPort.IntVal, port.Port), protocolOf(port.Protocol)}
	if name := targetName(port); name != "" {
		at.number = p.portNamed(name, at.protocol)
	}
	return at
}

func targetName(port corev1.ServicePort) string {
	if port.TargetPort.Type == intstr.String {
		return port.TargetPort.StrVal
	}
	return ""
}
