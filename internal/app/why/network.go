package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// services reports the Services that have no endpoints for a reason of their own.
// Where their pods fail, the pods' finding says so.
func (e *exam) services() []*symptom {
	q := e.query
	if q.Kind == kindNode || q.Kind == kindClaim || e.podsUnknown {
		return nil
	}
	index := indexLabels(e.all)
	var found []*symptom
	for _, service := range e.allServices() {
		named := q.Kind == kindService && q.Name == service.Name
		concerned := q.Name == "" || named || q.Kind != kindService && slices.ContainsFunc(e.subjects, func(s *subject) bool {
			return s.servedBy(service) || s.Name() == service.Name && s.Namespace() == service.Namespace
		})
		if !concerned || len(service.Spec.Selector) == 0 || service.Spec.Type == corev1.ServiceTypeExternalName {
			continue
		}
		if sym := e.service(service, index.candidates(service), named); sym != nil {
			sym.stage, sym.status, sym.cause, sym.object = stageNetwork, check.Unreachable, noEndpoints, object.Of(service)
			sym.since, found = service.CreationTimestamp.Time, append(found, sym)
		}
	}
	return found
}

func (e *exam) allServices() []*corev1.Service {
	listing := listInScope[*corev1.Service](e, object.KindOf[*corev1.Service]())
	if listing.Unknown != nil {
		e.gap("Services", check.Unreachable, listing.Unknown)
	}
	return listing.Items
}

// labelled finds subjects by namespace, key and value of their pods' labels.
type labelled map[[3]string][]*subject

func indexLabels(subjects []*subject) labelled {
	index := labelled{}
	for _, s := range subjects {
		add := func(set map[string]string) {
			for key, value := range set {
				if id := [3]string{s.Namespace(), key, value}; len(index[id]) == 0 || index[id][len(index[id])-1] != s {
					index[id] = append(index[id], s)
				}
			}
		}
		if template := workload.TemplateOf(s.Object); template != nil {
			add(template.Labels)
		}
		for _, p := range s.pods {
			add(p.Labels)
		}
	}
	return index
}

// candidates are the subjects with the rarest of the Service's labels.
func (index labelled) candidates(service *corev1.Service) []*subject {
	var lists [][]*subject
	for key, value := range service.Spec.Selector {
		lists = append(lists, index[[3]string{service.Namespace, key, value}])
	}
	return slices.MinFunc(lists, func(a, b []*subject) int { return len(a) - len(b) })
}

func (e *exam) service(service *corev1.Service, neighbours []*subject, named bool) *symptom {
	selector := labels.ValidatedSetSelector(service.Spec.Selector)
	var selected []*corev1.Pod
	var behind []*subject
	for _, s := range neighbours {
		if !s.servedBy(service) {
			continue
		}
		behind = append(behind, s)
		for _, p := range s.pods {
			if workload.Alive(p) && selector.Matches(labels.Set(p.Labels)) {
				selected = append(selected, p)
			}
		}
	}
	if !slices.ContainsFunc(selected, workload.Ready) && !service.Spec.PublishNotReadyAddresses {
		for _, s := range behind {
			s.darkens = append(s.darkens, service.Name)
		}
	}
	switch {
	case len(behind) == 0:
		// Charts and operators leave Services without pods on purpose, so it is an
		// error only if asked about, or if a rule finds the pods that were meant.
		sym := &symptom{
			severity: check.Warning, ruleField: "spec.selector", giveUpAfter: unlessItArrives, next: e.kubectl(service.Namespace, "get pods --show-labels"),
			message: "the Service has no endpoints: no pod has the labels " + labels.Set(service.Spec.Selector).String(),
			help:    "compare the selector with the labels of the pod template",
		}
		if named {
			sym.severity = check.Error
		}
		return sym
	case len(selected) == 0 && named && behind[0].progress.unfinished == "":
		return &symptom{severity: check.Error, message: fmt.Sprintf("the Service has no endpoints: %s runs no pod", behind[0].Ref()), help: "scale it up"}
	case len(selected) == 0:
		return nil
	}
	return missingPort(service, selected)
}

func missingPort(service *corev1.Service, pods []*corev1.Pod) *symptom {
	var sym *symptom
	missing := 0
	for i, port := range service.Spec.Ports {
		if port.TargetPort.Type == intstr.String && !slices.ContainsFunc(pods, func(p *corev1.Pod) bool { return declares(p, port) }) {
			missing++
			sym = &symptom{
				severity: check.Warning, giveUpAfter: unlessItArrives, ruleField: object.Path("spec.ports").Index(i).Child("targetPort"),
				message: fmt.Sprintf("port %d of the Service has no endpoints: its pods have no %s port named %q", port.Port, port.Protocol,
					port.TargetPort.StrVal),
				help: "give a containerPort that name, or use the number",
			}
		}
	}
	// A spare port, such as one for metrics that are switched off, harms nobody.
	if sym != nil && missing == len(service.Spec.Ports) {
		sym.severity = check.Error
	}
	return sym
}

func declares(p *corev1.Pod, port corev1.ServicePort) bool {
	return slices.ContainsFunc(slices.Concat(p.Spec.Containers, p.Spec.InitContainers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(own corev1.ContainerPort) bool {
			return own.Name == port.TargetPort.StrVal && own.Protocol == port.Protocol
		})
	})
}

// mayBeTraffic reports that dropped traffic could be behind the symptom.
func (sym *symptom) mayBeTraffic() bool {
	if sym.notTraffic {
		return false
	}
	return sym.pod != nil && !sym.explained && sym.giveUpAfter == 0 && (sym.stage == stageProbe || sym.cause == slowStart && sym.run != nil) ||
		sym.cause == containerExits && !sym.explained && sym.run.end.ExitCode > 0 && sym.run.end.ExitCode < 126
}

// traffic runs the network rules. They explain Services without endpoints, hint at
// why a program fails, and speak for themselves about an object that was asked about.
func (e *exam) traffic(symptoms []*symptom) []*symptom {
	namespaces, asked := map[string]bool{}, map[object.Ref]bool{}
	about := map[object.Ref][]*symptom{}
	for _, sym := range symptoms {
		if sym.cause == noEndpoints {
			namespaces[sym.object.Namespace()], about[sym.object.Ref()] = true, append(about[sym.object.Ref()], sym)
		} else if sym.mayBeTraffic() {
			namespaces[sym.subject.Namespace()], about[sym.subject.Ref()] = true, append(about[sym.subject.Ref()], sym)
		}
	}
	if q := e.query; q.Name != "" && q.Kind != kindNode && q.Kind != kindClaim {
		for _, s := range e.subjects {
			namespaces[s.Namespace()], asked[s.Ref()] = true, true
			asked[object.Ref{Kind: q.Kind, Namespace: s.Namespace(), Name: q.Name}] = true
		}
	}
	for _, f := range e.ask(e.Checker, e.deployed(namespaces), []check.Status{check.Unreachable}).Findings {
		if f.Severity == check.Unverified {
			continue
		}
		for _, sym := range about[f.Ref()] {
			if sym.cause != noEndpoints && !sym.explained {
				sym.help = lines(sym.help, "This may be why: "+f.Message+".")
			} else if f.Field.Within(sym.ruleField) {
				sym.cause, sym.explained, sym.help, sym.ruleField = cause(f.Rule), true, f.Help, f.Field
				if f.Field.Within("spec.selector") {
					sym.severity, sym.message = check.Error, "the Service has no endpoints, as "+f.Message
				}
			}
		}
		if asked[f.Ref()] && len(about[f.Ref()]) == 0 {
			symptoms = append(symptoms, &symptom{
				stage: stageNetwork, status: f.Predicts, cause: cause(f.Rule), severity: check.Warning, explained: true,
				object: f.Object, container: f.Container, ruleField: f.Field, message: f.Message, help: f.Help,
				next: e.kubectl(f.Object.Namespace(), "describe services,networkpolicies"),
			})
		}
	}
	return symptoms
}

// deployed gives the workloads and Services of some namespaces.
func (e *exam) deployed(namespaces map[string]bool) []*object.Object {
	if len(namespaces) == 0 {
		return nil
	}
	var objects []*object.Object
	for _, s := range e.all {
		if namespaces[s.Namespace()] && (workload.TemplateOf(s.Object) != nil || len(s.pods) > 0) {
			objects = append(objects, s.Object)
		}
	}
	for _, service := range e.allServices() {
		if namespaces[service.Namespace] {
			objects = append(objects, object.Of(service))
		}
	}
	return objects
}
